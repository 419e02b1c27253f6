package manage

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/panics"
)

const (
	// A database is looked at twice a second, or once if a look is costly, and
	// sooner when a range is about to be due.
	leastInterval, usualInterval, greatestInterval = 25 * time.Millisecond, 500 * time.Millisecond, time.Second

	lookTimeout = 10 * time.Second
	jobTimeout  = 10 * time.Minute // a first job may scan a table for its keys

	// A sequence that needs nothing is compared with the store and with its keys
	// this often, a few at each look.
	recheckAfter    = 30 * time.Second
	rechecksPerLook = 5

	retryAfter = 2 * time.Second // a job that failed

	// parallelJobs leaves connections for the looks.
	parallelJobs = catalog.MaxConnections - 2
)

var errReadOnly = errors.New("it is read-only")

// worker manages one database.
type worker struct {
	manager *Manager
	db      *catalog.Database
	log     *slog.Logger
	turns   chan struct{} // holds a token for each job that is running
	wake    chan struct{}
	changed bool // the latest look found other definitions; only the goroutine that looks uses it

	mu       sync.Mutex // never held while waiting
	cat      *catalog.Catalog
	err      error
	moves    int
	tracked  map[uint32]*tracked
	byShared map[sqlclient.Name][]*tracked
	skipped  map[uint32]string // why, so that it is logged once
}

func newWorker(m *Manager, db *catalog.Database) *worker {
	return &worker{
		manager: m, db: db, log: m.cfg.Log.With("database", db.Address),
		turns: make(chan struct{}, parallelJobs), wake: make(chan struct{}, 1), err: errors.New("it has not been reached yet"),
	}
}

func (w *worker) run(ctx context.Context, opened <-chan struct{}) {
	for first := true; ctx.Err() == nil; first = false {
		began := time.Now()
		err := w.look(ctx)
		took := time.Since(began)
		if ctx.Err() == nil {
			w.setErr(err)
		}
		if first {
			w.manager.looked.Done()
			<-opened
		}
		pause := greatestInterval
		if err == nil {
			pause = min(max(usualInterval, 10*took), greatestInterval, max(w.dispatch(ctx), leastInterval, took))
		} else {
			w.db.Reconnect()
		}
		bell.Sleep(ctx, pause, w.wake)
	}
}

func (w *worker) setErr(err error) {
	w.mu.Lock()
	old := w.err
	w.err = err
	w.mu.Unlock()
	switch {
	case err != nil && (old == nil || old.Error() != err.Error()):
		w.log.Warn("cannot manage a database; its ranges stay as they are", "error", err)
	case err == nil && old != nil:
		w.log.Info("managing a database")
	}
}

// look reads the catalog and the positions, and brings what is tracked up to date.
func (w *worker) look(ctx context.Context) (err error) {
	defer panics.Catch(func() { err = errPanicked })
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	began := time.Now()
	cat, err := w.db.Look(ctx)
	if err != nil {
		return err
	}
	if cat.ReadOnly {
		return errReadOnly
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

	directory := sync.OnceValues(func() (*delegate.Directory, error) { return delegate.ReadDirectory(ctx, w.manager.seqwire) })
	all, byShared := make(map[uint32]*tracked, len(wanted)), map[sqlclient.Name][]*tracked{}
	for _, n := range wanted {
		t, err := w.follow(cat, n, directory)
		if err != nil {
			return err
		}
		all[n.OID], byShared[t.shared] = t, append(byShared[t.shared], t)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed = w.cat == nil || !slices.Equal(w.cat.Sequences, cat.Sequences)
	w.cat, w.tracked, w.byShared = cat, all, byShared
	for _, n := range wanted {
		last, called := positions[n.OID]
		if called {
			n.Last, n.Called = last, true
		}
		all[n.OID].observe(n, began)
	}
	return nil
}

// follow returns what tracks a sequence. It starts afresh if the sequence, or the
// one that it shares, may be another than before. Only the goroutine that looks
// changes which sequences are tracked, and their names.
func (w *worker) follow(cat *catalog.Catalog, n catalog.Native, directory func() (*delegate.Directory, error)) (*tracked, error) {
	w.mu.Lock()
	old := w.tracked[n.OID]
	same := old != nil && old.name == n.Name && w.cat.Identity.Is(cat.Identity) && !errors.Is(old.err, delegate.ErrUnlisted)
	w.mu.Unlock()
	if same && (old.lookupAt.IsZero() || time.Now().Before(old.lookupAt)) {
		return old, nil
	}
	d, err := directory()
	if err != nil {
		return nil, err
	}
	fresh := track(d, cat, n)
	if same && fresh.shared == old.shared && (fresh.nameErr == nil) == (old.nameErr == nil) {
		old.doubt()
		return old, nil
	}
	return fresh, nil
}

// wanted leaves out the sequences that are not to be delegated. One that was
// delegated and then made to cycle stays, to be shown as failing.
func (w *worker) wanted(cat *catalog.Catalog) (wanted []catalog.Native) {
	skipped := map[uint32]string{}
	for _, n := range cat.Sequences {
		reason := delegate.Unfit(n)
		switch {
		case !w.manager.cfg.Filter.Allows(n.Name):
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

// dispatch starts the jobs that are due, and returns how soon the next may be.
func (w *worker) dispatch(ctx context.Context) (soonest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, rechecks := time.Now(), 0
	soonest = greatestInterval
	for _, t := range w.tracked {
		if t.running {
			continue
		}
		wait := t.dueIn(now)
		if wait > 0 && rechecks < rechecksPerLook && now.Sub(t.finished) > recheckAfter {
			wait = 0
			rechecks++
		}
		if wait > 0 {
			soonest = min(soonest, wait)
			continue
		}
		t.running, t.stale = true, false
		w.manager.running.Go(func() { w.work(ctx, t) })
	}
	return soonest
}

var errPanicked = errors.New("a bug ended the work; the log has the stack")

// work tries a sequence's job once.
func (w *worker) work(ctx context.Context, t *tracked) {
	select {
	case w.turns <- struct{}{}:
		defer func() { <-w.turns }()
	case <-ctx.Done():
		return
	}
	job, member := t.job, t.job.Members[0]
	job.Others, job.Taken, member.Moves = w.manager.sightings(t.shared, w), false, 0
	w.mu.Lock()
	member.DB, member.Native = w.cat, t.seen
	w.mu.Unlock()
	pause := w.try(ctx, t)
	if ctx.Err() != nil {
		return
	}

	w.mu.Lock()
	old := t.err
	t.finish(member, pause)
	w.moves += member.Moves
	err, soon := t.err, member.Moves > 0 || pause > 0
	w.mu.Unlock()
	if err != nil && !errors.Is(err, delegate.ErrUnlisted) && (old == nil || old.Error() != err.Error()) {
		w.log.Warn("cannot give a sequence the range that it needs", "sequence", t.name.String(), "error", err)
	}
	if job.Taken {
		w.manager.recheck(t.shared, w)
	}
	if soon && len(w.turns) == 1 {
		bell.Ring(w.wake)
	}
}

func (w *worker) try(ctx context.Context, t *tracked) (pause time.Duration) {
	member := t.job.Members[0]
	defer panics.Catch(func() { member.Err = errPanicked })
	member.Err = errors.Join(t.nameErr, delegate.CheckOwner(member.Native))
	if member.Err != nil {
		return 0
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	return t.job.Try(ctx, w.manager.seqwire, delegate.Options{Managed: true, Range: w.manager.cfg.Range, Report: func(e delegate.Event) {
		level := slog.LevelWarn
		if e.Moved {
			level = slog.LevelInfo
		}
		w.log.Log(ctx, level, e.Text, "sequence", e.Sequence.String())
	}})
}

// sightings returns what the other workers last saw of a shared sequence.
func (m *Manager) sightings(shared sqlclient.Name, asker *worker) (all []delegate.Sighting) {
	for _, w := range m.workers {
		w.mu.Lock()
		for _, t := range w.byShared[shared] {
			if w != asker {
				all = append(all, delegate.Sighting{Database: w.cat.Identity, Native: t.seen, Stale: w.err != nil})
			}
		}
		w.mu.Unlock()
	}
	return all
}

// recheck has the other workers compare a shared sequence with the store at once.
func (m *Manager) recheck(shared sqlclient.Name, asker *worker) {
	for _, w := range m.workers {
		w.mu.Lock()
		for _, t := range w.byShared[shared] {
			t.stale = t.stale || w != asker
		}
		w.mu.Unlock()
	}
}

func (w *worker) status() Database {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := Database{Address: w.db.Address, Err: w.err, Moves: w.moves}
	for _, oid := range slices.Sorted(maps.Keys(w.tracked)) {
		d.Ranges = append(d.Ranges, w.tracked[oid].status())
	}
	return d
}
