package registry

import (
	"context"
	"maps"

	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Reload forgets the journal and every range, and reads the store again, even if
// that has gone backward.
func (r *Registry) Reload(ctx context.Context) error {
	if err := r.gate.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.gate.Release(1)
	reload := r.reloadJournal
	if r.journal.IsCurrent(ctx) { // a second copy of a large table would double the node's memory
		reload = r.reloadCounters
	}
	if err := reload(ctx); err != nil {
		return err
	}
	r.keeper.Reset()
	r.oidMu.Lock()
	defer r.oidMu.Unlock()
	r.nextOID = r.endOID // the store may have lost this block
	return nil
}

func (r *Registry) reloadCounters(ctx context.Context) error {
	fresh := map[*Sequence]*Sequence{}
	var wanted []*Sequence // the others are read when they are next used
	for _, old := range r.loadedSequences() {
		p := old.place.Load()
		fresh[old] = newSequence(r, old.oid, p.entry, p.schema)
		if old.Spec().Kind == kind.Keyed || len(wanted) < smallCatalog {
			wanted = append(wanted, fresh[old])
		}
	}
	if err := r.load(ctx, wanted); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for old, s := range fresh {
		old.count()
		old.takeEngine(s)
		old.touch()
	}
	return nil
}

// takeEngine replaces the sequence's counter, and with it its ranges. It needs mu.
func (s *Sequence) takeEngine(fresh *Sequence) {
	e := fresh.engine.Load()
	if keys, ok := s.engine.Load().source.(*keyedSource); ok && e.counter != nil {
		e = &engine{counter: e.counter, source: keys} // it holds nothing from the store
	} else {
		s.counted = Totals{}
	}
	s.engine.Swap(e).abandon()
}

func (r *Registry) reloadJournal(ctx context.Context) error {
	j := journal.New(r.store, counterPrefix)
	err := j.Sync(ctx, func(log []journal.Change, _ bool) error {
		changes, fresh := r.lastChanges(log, newTable())
		wanted := readAhead(changes, fresh, 0)
		for oid, old := range r.table.sequences {
			if _, ok := old.engine.Load().source.(*keyedSource); ok && fresh[oid] != nil {
				wanted = append(wanted, fresh[oid]) // so that replaceTable can keep its source
			}
		}
		err := r.load(ctx, wanted)
		if err == nil {
			r.replaceTable(changes, fresh)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.journal, r.syncErr = j, nil
	r.loaded.Store(true)
	return nil
}

// replaceTable keeps the *Sequence of each sequence that stays, for the sessions
// that hold it, and gives it the fresh one's counter.
func (r *Registry) replaceTable(entries []journal.Change, fresh map[uint32]*Sequence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	added := maps.Clone(fresh)
	var kept []*Sequence
	for oid, old := range r.table.sequences {
		old.count()
		s := fresh[oid]
		if s == nil || s.Counter() != old.Counter() {
			old.retire()
			continue
		}
		old.takeEngine(s)
		fresh[oid], kept = old, append(kept, old)
		delete(added, oid)
	}
	r.table, r.fault = newTable(), nil
	r.table.apply(entries, fresh)
	r.touchChanged(added, kept)
	r.stamp.Add(1)
}
