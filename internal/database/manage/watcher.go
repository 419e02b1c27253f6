package manage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/semaphore"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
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
	return w, m.limit.Apply(db)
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
	err := inTurn(ctx, w.server.turns, lookTimeout, func(ctx context.Context) error {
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

// look reads the catalog and the positions, and brings what is tracked up to date.
func (w *watcher) look(ctx context.Context) error {
	began := time.Now()
	cat, err := w.db.Look(ctx)
	if err != nil {
		return err
	}
	wanted := w.wanted(cat)
	var oids []uint32
	for _, n := range wanted {
		if n.Mine && !n.Cycle {
			oids = append(oids, n.OID)
		}
	}
	positions, err := w.db.Glance(ctx, oids)
	if err != nil {
		return err
	}
	renames := w.manager.renames.Load()
	renamed := w.renamed(cat)
	directory := sync.OnceValues(func() (*delegate.Directory, error) { return w.readDirectory(ctx, cat) })
	all, byShared := make(map[uint32]*tracked, len(wanted)), map[sequence.Name][]*tracked{}
	for _, n := range wanted {
		t, err := w.follow(cat, n, renamed || renames != w.renames, directory)
		if err != nil {
			return err
		}
		all[n.OID], byShared[t.shared] = t, append(byShared[t.shared], t)
	}
	w.noteRestart(cat)
	claim := w.claim(cat.Identity)
	w.update(func(s *state) {
		if s.claim != claim || s.err != nil {
			s.claim, s.unclaimedSince = claim, time.Now()
		}
		if renamed { // under mu, so that whoever sees it read sees the count too
			w.manager.renames.Add(1)
			renames++
		}
		s.read, s.cat, s.seen, w.tracked, w.byShared = true, cat, began, all, byShared
		for _, n := range wanted {
			t := all[n.OID]
			glimpse, unlocked := positions[n.OID]
			if glimpse.Last != nil {
				n.Last, n.Called = *glimpse.Last, true
			}
			if unlocked && t.loads.detect(n, glimpse.Inserted, began) {
				t.stale = true
			}
			t.observe(n, began)
		}
	})
	w.renames = renames
	if cat.ReadOnly {
		return errReadOnly
	}
	return nil
}

// claim names a database, and what this manager does for it. A manager that logs in as
// another role, or picks other sequences, does other work.
func (w *watcher) claim(db holders.Database) string {
	who := fmt.Sprint(db.ID, " ", db.Started)
	if w.db.Every > 0 { // it starts afresh whenever a node wakes it
		who = w.url
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %t %q", who, w.user, w.db.Delegates, w.manager.cfg.Filter))
	return hex.EncodeToString(sum[:8])
}

// renamed reports whether the sequences' names or columns differ from the last look's.
func (w *watcher) renamed(cat *catalog.Catalog) bool {
	old := w.state().cat
	return old == nil || !slices.EqualFunc(old.Sequences, cat.Sequences, func(a, b catalog.Native) bool { return a.Name == b.Name && a.Feeds == b.Feeds })
}

func (w *watcher) readDirectory(ctx context.Context, cat *catalog.Catalog) (*delegate.Directory, error) {
	d, err := delegate.ReadDirectory(ctx, w.manager.node.Sequences)
	d.Link("", cat)
	for _, o := range w.manager.all() {
		if theirs := o.state().cat; o != w && theirs != nil && o.db.Delegates {
			d.Link("", theirs)
		}
	}
	return d, err
}

// noteRestart has the other databases of a server that has restarted looked at now.
func (w *watcher) noteRestart(cat *catalog.Catalog) {
	old, started := w.state().cat, cat.Identity.Started
	if old == nil || old.Identity.Started == started || w.server.started.Swap(started) == started {
		return
	}
	for _, o := range w.manager.all() {
		if o.server == w.server && o.db.Every == 0 {
			sleep.Wake(o.wake)
		}
	}
}

// follow returns what tracks a sequence. It starts afresh if the sequence, or the
// one that it shares, may be another than before. Only the goroutine that looks
// changes which sequences are tracked, and their names.
func (w *watcher) follow(cat *catalog.Catalog, n catalog.Native, inDoubt bool, directory func() (*delegate.Directory, error)) (*tracked, error) {
	w.mu.Lock()
	old := w.tracked[n.OID]
	same := old != nil && old.name == n.Name && w.now.cat.Identity.Is(cat.Identity) && !errors.Is(old.err, delegate.ErrUnlisted)
	w.mu.Unlock()
	if same && !inDoubt && (old.lookupAt.IsZero() || time.Now().Before(old.lookupAt)) {
		return old, nil
	}
	d, err := directory()
	if err != nil {
		return nil, err
	}
	fresh := track(d, cat, n)
	if same && fresh.shared == old.shared && (fresh.nameErr == nil) == (old.nameErr == nil) {
		if !old.lookupAt.IsZero() {
			old.doubt()
		}
		return old, nil
	}
	return fresh, nil
}

// wanted leaves out the sequences that are not to be delegated. One that was
// delegated and then made to cycle stays, to be shown as failing.
func (w *watcher) wanted(cat *catalog.Catalog) (wanted []catalog.Native) {
	skipped := map[uint32]string{}
	for _, n := range cat.Sequences {
		reason := delegate.Unfit(n)
		switch {
		case !w.db.Delegates || !w.manager.cfg.Filter.Allows(n.Name):
		case reason == "" || n.Cycle && w.tracked[n.OID] != nil:
			wanted = append(wanted, n)
		default:
			skipped[n.OID] = reason
			if w.skipped[n.OID] != reason {
				w.log.Info("skipped a sequence, as "+reason, "sequence", n.Name.String())
			}
		}
	}
	w.skipped = skipped
	return wanted
}
