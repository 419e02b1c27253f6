package manage

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/semaphore"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sleep"
)

const (
	// A database is looked at twice a second, or once if a look is costly, and
	// sooner when a range is about to be due.
	leastInterval, usualInterval, costlyInterval = 25 * time.Millisecond, 500 * time.Millisecond, time.Second

	patternInterval = 3 * time.Second // between two readings of a server's databases
	standbyInterval = time.Minute     // between two looks at a database that another node looks after

	// claimWait is the time that an earlier manager has to claim a database.
	claimWait = 6 * time.Second

	lookTimeout = 10 * time.Second
)

var (
	errNotTried = errors.New("it has not been reached yet")
	errHangs    = errors.New("the database does not answer in time")
	errReadOnly = errors.New("it is read-only")
)

// watcher looks after one database. If its name is a pattern, it only lists those that match.
type watcher struct {
	manager *Manager
	server  *server
	db      *catalog.Database
	log     *slog.Logger
	began   time.Time
	wake    chan struct{}
	stop    context.CancelFunc

	lists        bool // its name is a pattern
	name, user   string
	login        string // user@host:port/
	address, url string
	label        string // no other watcher has it

	jobs     sync.WaitGroup
	jobTurns *semaphore.Weighted

	// Only the goroutine that looks uses these.
	skipped map[uint32]string // why, so that it is logged once
	renames int64             // the manager's count when the names were last looked up
	hangs   bool              // the last look ran out of time

	mu       sync.Mutex // never held while waiting
	now      state
	tracked  map[uint32]*tracked
	byShared map[sequence.Name][]*tracked
}

// state is how a watcher stands.
type state struct {
	err, renewErr error
	read          bool             // some look has read it
	cat           *catalog.Catalog // of the latest that did
	seen          time.Time
	worker        worker.State
	matches       []string // of a pattern

	claim          string // names the database to other managers
	unclaimedSince time.Time
	active         bool // this node looks after it

	moves, rewinds int
}

func (w *watcher) state() state {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.now
}

func (w *watcher) update(change func(*state)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.now)
}

func (m *Manager) open(t target) (*watcher, error) {
	db, err := catalog.Open(t.url)
	if err == nil && t.name != "" {
		db, err = db.Instead(t.name)
	}
	if err != nil {
		return nil, err
	}
	cfg, host := db.Config(), db.Server()
	w := &watcher{
		manager: m, log: m.cfg.Log.With("database", db.Address), began: time.Now(), wake: make(chan struct{}, 1),
		name: cfg.Database, user: cfg.User, login: cfg.User + "@" + host + "/", address: db.Address, url: db.PublicURL,
		jobTurns: semaphore.NewWeighted(parallelJobs), now: state{err: errNotTried},
	}
	if w.lists = t.name == "" && isPattern(w.name); w.lists {
		if db, err = db.Instead(db.ListFrom); err != nil {
			return nil, err
		}
	}
	if m.servers[host] == nil {
		m.servers[host] = newServer()
	}
	w.db, w.server = db, m.servers[host]
	return w, w.server.limit.Apply(db)
}

func (w *watcher) run(ctx context.Context) {
	defer func() { go w.db.Close() }() // it waits for a database that does not answer
	defer w.jobs.Wait()
	if !w.lists && w.db.Every == 0 {
		w.server.databases.Add(1)
		defer w.server.databases.Add(-1)
	}
	for ctx.Err() == nil {
		var pause time.Duration
		switch {
		case w.lists:
			pause = w.listMatches(ctx)
		case w.manager.standsBy(w.state()):
			pause = w.standBy(ctx)
		default:
			pause = w.lookAfter(ctx)
		}
		_ = sleep.UntilWoken(ctx, pause, w.wake)
	}
}

// listMatches, standBy and lookAfter do one round of work, and return the pause before the next.
func (w *watcher) listMatches(ctx context.Context) time.Duration {
	w.noteOutcome(ctx, inTurn(ctx, w.server.standbyTurn, lookTimeout, func(ctx context.Context) error {
		defer w.db.Disconnect(ctx)
		names, err := w.db.Names(ctx, w.name)
		if err == nil {
			w.update(func(s *state) { s.matches = names })
			sleep.Wake(w.manager.wake)
		}
		return err
	}))
	if w.state().err != nil {
		return patternInterval
	}
	return cmp.Or(w.db.Every, patternInterval)
}

func (w *watcher) standBy(ctx context.Context) time.Duration {
	s := w.state()
	if s.active {
		w.log.Info("another node looks after a database; standing by")
		w.update(func(s *state) { s.active, s.renewErr, s.worker = false, nil, worker.State{} })
		w.jobs.Wait()
		w.db.Reconnect()
	}
	claimed := w.manager.isClaimed(s.claim)
	if claimed {
		w.update(func(s *state) { s.unclaimedSince = time.Now() })
	}
	// A claim also lapses when the database restarts, after which it has another.
	age := time.Since(s.seen)
	if s.err != nil || age > max(standbyInterval, w.db.Every) || !claimed && age > claimWait/2 && w.db.Every == 0 {
		w.noteOutcome(ctx, inTurn(ctx, w.server.standbyTurn, lookTimeout, func(ctx context.Context) error {
			defer w.db.Disconnect(ctx)
			return w.look(ctx)
		}))
	}
	return roundInterval
}

func (w *watcher) lookAfter(ctx context.Context) time.Duration {
	var took time.Duration
	turns := w.server.turns
	if w.hangs {
		turns = w.server.retryTurn
	}
	err := inTurn(ctx, turns, lookTimeout, func(ctx context.Context) error {
		began := time.Now()
		defer func() { took = time.Since(began) }()
		if err := w.renew(ctx); err != nil {
			return err
		}
		return w.look(ctx)
	})
	if !w.state().active {
		w.update(func(s *state) { s.active = true })
		w.log.Info("managing a database")
	}
	if w.hangs = errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err); w.hangs {
		err = errHangs
		w.cancelJobs()
	}
	if w.noteOutcome(ctx, err); err != nil {
		w.db.Reconnect()
		return max(costlyInterval, min(w.db.Every, standbyInterval))
	}
	usual := max(cmp.Or(w.db.Every, w.server.interval()), min(10*took, costlyInterval))
	pause := w.dispatch(ctx, usual)
	if held := w.state().worker; held.Used && !held.Callback {
		pause = min(pause, max(held.Left/2, usualInterval))
	}
	if w.db.Every > 0 { // an open connection would keep it from scaling to zero
		w.jobs.Wait()
		w.db.Reconnect()
	}
	return max(pause, leastInterval, took)
}

// renew fails only if the database cannot be reached.
func (w *watcher) renew(ctx context.Context) error {
	return w.db.WithConn(ctx, func(conn *pgx.Conn) error {
		held, err := w.manager.node.Renewer.Renew(ctx, conn, w.label)
		if conn.IsClosed() {
			return err
		}
		if isNews(err, w.state().renewErr) {
			w.log.Warn("cannot renew a database's snowflake worker", "error", err)
		}
		w.update(func(s *state) { s.worker, s.renewErr = held, err })
		return nil
	})
}

func (w *watcher) noteOutcome(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	before := w.state().err
	w.update(func(s *state) { s.err = err })
	switch {
	case isNews(err, before):
		w.log.Warn("cannot manage a database; its ranges stay as they are", "error", findings.Cause(err))
	case err == nil && before != nil && !errors.Is(before, errNotTried):
		w.log.Info("a database answers again")
	}
}
