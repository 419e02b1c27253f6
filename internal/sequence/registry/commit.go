package registry

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/store"
)

// Commit makes the transaction's changes, all or none. After an error the
// caller must roll back. It returns the nodes that may not know of them yet.
func (v *View) Commit(ctx context.Context) (lagging []string, err error) {
	if err := v.reg.Stopped(); err != nil && len(v.drafts) > 0 {
		return nil, err
	}
	return v.commit(ctx)
}

func (v *View) commit(ctx context.Context) (lagging []string, err error) {
	var shared, temp, stillborn []*draft
	for _, d := range v.drafts {
		switch {
		case d.base == 0 && d.IsDrop():
			stillborn = append(stillborn, d)
		case IsTemp(d.OID):
			temp = append(temp, d)
		default:
			shared = append(shared, d)
		}
	}
	if len(shared) > 0 {
		slices.SortFunc(shared, func(a, b *draft) int { return cmp.Compare(a.OID, b.OID) })
		lagging, err = v.reg.commit(ctx, shared)
		if err != nil {
			return nil, err
		}
	}
	for _, d := range stillborn {
		if d.seq != nil {
			d.seq.retire()
		}
	}
	v.commitTemp(temp)
	v.forget()
	v.stamp++
	return lagging, nil
}

func (v *View) commitTemp(drafts []*draft) {
	if len(drafts) == 0 {
		return
	}
	if v.temp == nil {
		v.temp = newTable()
	}
	changes, fresh := changesOf(drafts)
	for i := range changes {
		changes[i].Serial = 1
	}
	for _, s := range v.temp.apply(changes, fresh) {
		s.retire()
	}
}

func changesOf(drafts []*draft) ([]journal.Change, map[uint32]*Sequence) {
	changes, fresh := make([]journal.Change, len(drafts)), map[uint32]*Sequence{}
	for i, d := range drafts {
		changes[i] = d.Change
		if d.base == 0 && d.seq != nil {
			fresh[d.OID] = d.seq
		}
	}
	return changes, fresh
}

// commit writes the new counters, then the journal, and then deletes the
// counters that the journal does not name.
func (r *Registry) commit(ctx context.Context, drafts []*draft) (lagging []string, err error) {
	_, created := changesOf(drafts)
	engines, err := writeCounters(ctx, created)
	var made []*draft
	var entered, renamed []*Sequence
	var quiet bool
	if err == nil {
		err = r.contend(ctx, func(ctx context.Context) (err error) {
			made, err = r.table.check(drafts)
			if err != nil || len(made) == 0 {
				return err
			}
			changes, fresh := changesOf(made)
			if err := r.journal.Append(ctx, changes, r.table); err != nil {
				return err
			}
			for oid, s := range fresh {
				s.engine.Swap(engines[oid]).abandon()
				delete(engines, oid)
				delete(created, oid)
				entered = append(entered, s)
			}
			quiet = r.table.onlyNewNames(made)
			renamed = r.install(changes, fresh)
			return nil
		})
	}
	if errors.Is(err, journal.ErrUnknown) {
		return nil, storeError(err) // the counters stay, since the journal may yet name them
	}

	var unused []string
	for oid, s := range created {
		if engines[oid] != nil {
			unused = append(unused, s.Counter())
		}
		s.retire()
	}
	if err == nil && len(made) > 0 {
		r.noteCommitted(context.WithoutCancel(ctx), entered, renamed)
		if !quiet && r.Stopped() == nil { // a stopped node reads everything when it resumes
			lagging = r.announce(ctx, journalSubject)
		}
		for _, d := range made {
			if d.seq != nil && d.IsDrop() {
				unused = append(unused, d.seq.Counter(), d.seq.sharingKey())
			}
		}
	}
	r.deleteCounters(context.WithoutCancel(ctx), unused)
	for _, d := range made {
		if err == nil && d.seq != nil && d.IsDrop() {
			d.seq.dropKeys(context.WithoutCancel(ctx))
		}
	}
	return lagging, clientError(ctx, err)
}

// writeCounters stores the counters of new sequences, many at a time so that
// they share the store's syncs. It returns those it wrote, even with an error.
func writeCounters(ctx context.Context, created map[uint32]*Sequence) (map[uint32]*engine, error) {
	seqs := make([]*Sequence, 0, len(created))
	for _, s := range created {
		seqs = append(seqs, s)
	}
	engines := make(map[uint32]*engine, len(seqs))
	var mu sync.Mutex
	return engines, untilError(byOID(seqs), func(s *Sequence) error {
		e, err := s.durableEngine(ctx)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			engines[s.oid] = e
		}
		return err
	})
}

// contend runs write inside the gate, and again on a fresh journal for as long
// as another node gets in first. Once inside, it does not heed cancellation,
// which would only make the outcome unknown.
func (r *Registry) contend(ctx context.Context, write func(context.Context) error) error {
	if err := r.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.gate.Release(1)
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	for attempt := 0; ; attempt++ {
		if r.cfg.Cluster != nil || attempt > 0 {
			if err := r.syncInGate(steady); err != nil {
				return err
			}
		}
		if err := write(steady); !errors.Is(err, store.ErrConflict) {
			return err
		}
		if err := cmp.Or(ctx.Err(), steady.Err()); err != nil {
			return err
		}
		time.Sleep(rand.N(time.Millisecond << min(attempt, 5)))
	}
}

// errConcurrent is for what PostgreSQL would have prevented with a lock.
func errConcurrent(what string) *sqlerr.Error {
	return sqlerr.New(codes.SerializationFailure, "could not serialize access due to concurrent update").
		WithDetail("Another transaction has changed or dropped a %s that this one depends on.", what).
		WithHint("The transaction might succeed if retried.")
}
