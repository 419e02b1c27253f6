// Package manage keeps the sequences of some databases delegated.
//
// Each database has a worker of its own, which shares no lock or connection with
// the others while it waits. A worker only decides when to run one of package
// delegate's jobs, so several nodes may manage one database.
package manage

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// firstLookWait is how long the first ranges wait for a look at every database.
const firstLookWait = time.Second

// Config says what to manage.
type Config struct {
	URLs   []string
	Filter delegate.Filter
	Range  int64 // 0 for the default
	Log    *slog.Logger
}

// Manager is safe for concurrent use.
type Manager struct {
	cfg     Config
	seqwire delegate.Store
	workers []*worker

	looked  sync.WaitGroup // until each worker has tried its first look
	running sync.WaitGroup
	stop    context.CancelFunc
}

// New checks the configuration. It connects to nothing. The caller must call Close.
func New(cfg Config) (*Manager, error) {
	if err := cfg.Filter.Check(); err != nil {
		return nil, err
	}
	m := &Manager{cfg: cfg, stop: func() {}}
	listed := map[string]bool{}
	for _, url := range cfg.URLs {
		db, err := catalog.Open(url)
		if err == nil {
			m.workers = append(m.workers, newWorker(m, db))
			if listed[db.Address] {
				err = fmt.Errorf("%s is listed twice", db.Address)
			}
			listed[db.Address] = true
		}
		if err != nil {
			m.Close()
			return nil, fmt.Errorf("--manage: %w", err)
		}
	}
	return m, nil
}

// Start sets the workers going.
func (m *Manager) Start(store delegate.Store) {
	m.seqwire = store
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	opening, opened := context.WithTimeout(ctx, firstLookWait)
	m.looked.Add(len(m.workers))
	m.running.Go(func() {
		m.looked.Wait()
		opened()
	})
	for _, w := range m.workers {
		m.running.Go(func() { w.run(ctx, opening.Done()) })
	}
}

// Close stops the workers. A move that was sent runs to its end in the database.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
	for _, w := range m.workers {
		go w.db.Close() // it waits for a database that does not answer
	}
}

// Database is how a managed database stands.
type Database struct {
	Address string
	Err     error // why it cannot be managed just now; the rest is then as last seen
	Moves   int
	Ranges  []Range
}

// Range is how one of its sequences stands.
type Range struct {
	Sequence sqlclient.Name
	Bounds   holders.Range
	Size     int64 // of its latest block, in values; 0 if it has no range
	Left     uint64
	Rate     float64 // values a second, over the last minutes
	Err      error   // why it lacks a range that it needs
}

// Share returns the part of the range that is left, up to 1.
func (r Range) Share() float64 { return min(1, float64(r.Left)/float64(max(1, r.Size))) }

// SecondsLeft returns how long the range lasts, which is +Inf if nothing draws from it.
func (r Range) SecondsLeft() float64 {
	if r.Left == 0 {
		return 0
	}
	return float64(r.Left) / r.Rate
}

// Databases waits for no database. A nil Manager has none.
func (m *Manager) Databases() (all []Database) {
	if m == nil {
		return nil
	}
	for _, w := range m.workers {
		all = append(all, w.status())
	}
	return all
}
