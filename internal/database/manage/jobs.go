package manage

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sleep"
)

const (
	jobTimeout = 10 * time.Minute // a first job may scan a table for its keys

	// parallelJobs leaves turns for the looks, and for the server's other databases.
	parallelJobs = catalog.ServerConnections / 2

	// A sequence that needs nothing is compared with the store and with its keys
	// once in recheckLooks, a few at each look.
	recheckLooks, rechecksPerLook = 60, 5

	// firstLookWait is how long any first range waits for a database that has just been listed.
	firstLookWait = 2 * time.Second
)

// unreadError holds up a first range, and lists the databases that it waits for.
type unreadError []string

func (e unreadError) Error() string {
	return "the manager gives it no first range until it has read " + strings.Join(e, ", ") + ", whose keys could lie in any range"
}

// dispatch starts the jobs that are due, and returns how soon the next may be, up to usual.
func (w *watcher) dispatch(ctx context.Context, usual time.Duration) (soonest time.Duration) {
	unread := w.unread(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	now, rechecks := time.Now(), 0
	soonest = usual
	for _, t := range w.tracked {
		if t.running {
			continue
		}
		wait, age := t.dueIn(now, usual), now.Sub(t.finished)
		if _, waited := errors.AsType[unreadError](t.err); waited && len(unread) == 0 {
			wait = 0
		}
		if wait > 0 && (rechecks < rechecksPerLook && age > recheckLooks*usual || w.db.Every > 0 && age > usual/2) {
			wait = 0
			rechecks++
		}
		if t.standing.Hold == "" && w.renames != w.manager.renames.Load() { // its name in seqwire may be out of date
			wait = max(wait, leastInterval)
		}
		if wait > 0 {
			soonest = min(soonest, wait)
			continue
		}
		job, cancel := context.WithCancelCause(ctx)
		t.running, t.stale, t.cancel = true, false, cancel
		w.jobs.Go(func() {
			defer cancel(nil)
			w.work(job, t, unread)
		})
	}
	if len(unread) > 0 {
		return min(soonest, costlyInterval)
	}
	return soonest
}

// cancelJobs makes the jobs of a database that hangs give their turns back.
func (w *watcher) cancelJobs() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.tracked {
		if t.running {
			t.cancel(errHangs)
		}
	}
}

// unread lists the databases that must be read before this one's sequences get their
// first ranges: those of its application that the store does not know either. A
// database that has ranges already waits only briefly, since a table that a migration
// adds has the same keys in every shard until it gets one.
func (w *watcher) unread(ctx context.Context) (unread unreadError) {
	watchers := w.manager.all()
	others := slices.DeleteFunc(slices.Clone(watchers), func(o *watcher) bool {
		s := o.state()
		return s.read || !o.db.Delegates || o.db.App != w.db.App || o.lists && s.err == nil && allWatched(o, s.matches, watchers)
	})
	if len(others) == 0 {
		return nil
	}
	listings, _ := w.manager.node.Sequences.Listings(ctx) // with none, it waits for them all
	known := func(o *watcher) bool {
		return slices.ContainsFunc(listings, func(l sqlclient.Listing) bool {
			name, sameServer := strings.CutPrefix(l.Address, strings.TrimSuffix(o.address, o.name))
			matches, _ := path.Match(o.name, name) // the pattern was checked
			return l.Address == o.address && o.label == o.address || o.lists && sameServer && matches
		})
	}
	id := w.state().cat.Identity
	joins := !slices.ContainsFunc(listings, func(l sqlclient.Listing) bool { return id.Is(l.Database()) || id.Succeeds(l.Database()) })
	for _, o := range others {
		if joins && !known(o) || errors.Is(o.state().err, errNotTried) && time.Since(o.began) < firstLookWait {
			unread = append(unread, o.label)
		}
	}
	return unread
}

// allWatched reports whether each of the names that a pattern matches has a watcher.
func allWatched(lister *watcher, names []string, watchers []*watcher) bool {
	watched := map[string]bool{}
	for _, w := range watchers {
		watched[w.name] = watched[w.name] || w.login == lister.login
	}
	return !slices.ContainsFunc(names, func(name string) bool { return !watched[name] })
}

// work tries a sequence's job once.
func (w *watcher) work(ctx context.Context, t *tracked, unread unreadError) {
	var pause time.Duration
	job, member := t.job, t.job.Members[0]
	job.Taken, member.Moves = false, 0
	if w.jobTurns.Acquire(ctx, 1) == nil {
		defer w.jobTurns.Release(1)
		member.Err = inTurn(ctx, w.server.turns, jobTimeout, func(ctx context.Context) (err error) {
			pause, err = w.try(ctx, t, unread)
			return err
		})
	}
	if cause := context.Cause(ctx); errors.Is(cause, errHangs) {
		member.Err = cause
	} else if cause != nil {
		return
	}

	w.mu.Lock()
	before := t.err
	t.finish(member, pause)
	w.now.moves += member.Moves
	err := t.err
	idle := !slices.ContainsFunc(slices.Collect(maps.Values(w.tracked)), func(o *tracked) bool { return o.running })
	w.mu.Unlock()
	_, waits := errors.AsType[unreadError](err) // the database that it waits for has a line in the log
	if isNews(err, before) && !waits && !errors.Is(err, delegate.ErrUnlisted) {
		w.log.Warn("cannot give a sequence the range that it needs", "sequence", t.name.String(), "error", findings.Cause(err))
	}
	if job.Taken {
		w.manager.recheck(t.shared, w)
	}
	if idle && (member.Moves > 0 || member.Err != nil && w.db.Every > 0 || pause > 0) {
		sleep.Wake(w.wake)
	}
}

func (w *watcher) try(ctx context.Context, t *tracked, unread unreadError) (pause time.Duration, _ error) {
	m, job, member := w.manager, t.job, t.job.Members[0]
	job.Others = m.sightings(t.shared, w)
	w.mu.Lock()
	member.DB, member.Native, member.Seen = w.now.cat, t.seen, t.furthest
	w.mu.Unlock()
	if err := errors.Join(t.nameErr, delegate.CheckOwner(member.Native)); err != nil {
		return 0, err
	}
	if len(unread) > 0 {
		shared, err := m.node.Sequences.Shared(ctx, t.shared)
		if err != nil {
			return 0, err
		}
		if shared == nil || delegate.Assess(member.DB.Identity, member.Native, nil, shared).Hold == delegate.Native {
			return 0, unread
		}
	}
	pause = job.Try(ctx, m.node.Sequences, delegate.Options{Managed: true, Range: m.cfg.Range, Report: func(e delegate.Event) {
		level := slog.LevelWarn
		if e.Rewound {
			w.update(func(s *state) { s.rewinds++ })
		} else if e.Moved || e.Skipped {
			level = slog.LevelInfo
		}
		w.log.Log(ctx, level, e.Text, "sequence", e.Sequence.String())
	}})
	if shared, err := m.node.Sequences.Shared(ctx, t.shared); shared != nil && err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.shared[t.shared] = shared
	}
	return pause, member.Err
}

// sightings returns what the other watchers last saw of a shared sequence.
func (m *Manager) sightings(shared sequence.Name, asker *watcher) (all []delegate.Sighting) {
	for _, w := range m.all() {
		w.update(func(s *state) {
			for _, t := range w.byShared[shared] {
				if w != asker {
					all = append(all, delegate.Sighting{Database: s.cat.Identity, Native: t.seen, Stale: s.err != nil})
				}
			}
		})
	}
	return all
}

// recheck has the other watchers compare a shared sequence with the store at once.
func (m *Manager) recheck(shared sequence.Name, asker *watcher) {
	for _, w := range m.all() {
		w.mu.Lock()
		for _, t := range w.byShared[shared] {
			if w != asker {
				t.stale = true
				sleep.Wake(w.wake)
			}
		}
		w.mu.Unlock()
	}
}
