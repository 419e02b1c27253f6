// Package manage keeps the sequences of some databases delegated, and their
// snowflake workers renewed.
//
// Each database has a watcher of its own, which decides when to run one of package
// delegate's jobs. Of the nodes that can reach a database, the one that started first
// looks after it, and the others stand by. That only saves connections and values:
// jobs are safe however many run at once.
package manage

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// roundInterval is how often the list and the other managers' reports are read.
const roundInterval = time.Second

// Config says what to manage.
type Config struct {
	URLs   []string
	File   string // has more URLs, one a line
	Filter delegate.Filter
	Range  int64 // 0 for the default
	Log    *slog.Logger
}

// Node is what a manager needs of the node that it runs on.
type Node struct {
	Sequences delegate.Store
	Cluster   *cluster.Node
	Store     store.Store // nil unless other nodes share it
	Renewer   worker.Renewer
	URL       string // for remedies
}

// Manager is safe for concurrent use.
type Manager struct {
	cfg     Config
	node    Node
	started int64
	wake    chan struct{}
	running sync.WaitGroup
	stop    context.CancelFunc

	// renames counts the looks that found a sequence new, gone, renamed or tied to another
	// column. Each can change which of seqwire's sequences the other databases share.
	renames atomic.Int64

	// Only the goroutine of the rounds uses these.
	urls, lastRead []string
	byTarget       map[target]*watcher
	servers        map[string]*server
	reportKey      string

	mu       sync.Mutex // never held while waiting, or while a watcher's is taken
	watchers []*watcher // replaced, never changed
	listErr  error
	claimed  map[string]bool // by the managers that started earlier; nil if there are none
	shared   map[sequence.Name]*sqlclient.Shared
	surveyed []findings.Finding
}

// target is a URL of the list, and one of the names that its pattern matches, if any.
type target struct{ url, name string }

// New checks the configuration. It connects to nothing.
func New(cfg Config) (*Manager, error) {
	if err := cfg.Filter.Check(); err != nil {
		return nil, err
	}
	urls, err := cfg.list(func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	if len(urls) == 0 {
		cfg.Log.Warn("--manage-file lists no database yet", "file", cfg.File)
	}
	return &Manager{
		cfg: cfg, urls: urls, wake: make(chan struct{}, 1), stop: func() {},
		servers: map[string]*server{}, shared: map[sequence.Name]*sqlclient.Shared{},
	}, nil
}

// Start sets the manager going. The caller must call Close.
func (m *Manager) Start(node Node) {
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.node, m.started = node, time.Now().UnixMicro()
	m.running.Go(func() {
		m.exchangeReports(ctx) // so that of two that start together, one sees the other in its first round
		for ok := true; ok; ok = sleep.UntilWoken(ctx, roundInterval, m.wake) == nil {
			m.round(ctx)
		}
	})
	m.running.Go(func() { m.runSurveys(ctx) })
}

// Close stops the work, and leaves the databases to other nodes. A move that was
// sent runs to its end in the database.
func (m *Manager) Close() {
	m.stop()
	m.running.Wait()
	if m.reportKey != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = storekit.Remove(ctx, m.node.Store, store.Record{Key: m.reportKey}) // or it lapses when the node has gone
	}
}

func (m *Manager) round(ctx context.Context) {
	defer panics.Catch(func() {})
	m.exchangeReports(ctx)
	urls, err := m.cfg.list(func(url string) bool { return m.byTarget[target{url: url}] != nil })
	if err == nil && slices.Equal(urls, m.lastRead) { // so that a file is not used while it is being written
		m.urls = urls
	}
	m.lastRead = urls
	if followErr := m.followList(ctx); followErr != nil {
		err = followErr
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if isNews(err, m.listErr) {
		m.cfg.Log.Warn("cannot use the list of databases; the one before stays in force", "error", err)
	}
	m.listErr = err
}

// isNews reports whether err is a failure that differs from the one before.
func isNews(err, before error) bool {
	return err != nil && (before == nil || before.Error() != err.Error())
}

// followList starts a watcher for each new database, and stops those that have left the list.
func (m *Manager) followList(ctx context.Context) (err error) {
	var watchers, fresh []*watcher
	byTarget, logins := map[target]*watcher{}, map[string]bool{}
	keep := func(t target) {
		w := m.byTarget[t]
		if w == nil {
			var openErr error
			if w, openErr = m.open(t); openErr != nil {
				err = openErr
				return
			}
			fresh = append(fresh, w)
		}
		byTarget[t], watchers = w, append(watchers, w)
	}
	for _, url := range m.urls {
		if t := (target{url: url}); byTarget[t] == nil {
			keep(t)
		}
	}
	for _, w := range watchers {
		logins[w.login+w.name] = true
	}
	for _, url := range m.urls { // a line of a database's own comes before any pattern
		lister := byTarget[target{url: url}]
		if lister == nil {
			continue
		}
		for _, name := range lister.state().matches {
			if !logins[lister.login+name] {
				logins[lister.login+name] = true
				keep(target{url, name})
			}
		}
	}
	for t, w := range m.byTarget {
		if byTarget[t] == nil {
			w.log.Info("a database has left the list, and is not managed")
			w.stop()
		}
	}
	for _, w := range fresh {
		w.label = labelOf(w, watchers)
	}
	m.byTarget = byTarget
	m.mu.Lock()
	m.watchers = watchers
	m.mu.Unlock()
	for _, w := range fresh {
		var own context.Context
		own, w.stop = context.WithCancel(ctx)
		m.running.Go(func() { w.run(own) })
	}
	return err
}

// labelOf tells apart the servers that a pooler or a tunnel puts at one address.
func labelOf(w *watcher, all []*watcher) string {
	label := w.address
	for n := 1; slices.ContainsFunc(all, func(o *watcher) bool { return o.label == label }); n++ {
		if label = w.login + w.name; n > 1 {
			label += fmt.Sprintf(" (%d)", n)
		}
	}
	return label
}

func (m *Manager) all() []*watcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.watchers
}
