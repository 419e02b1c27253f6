package keyed

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/internal/panics"
)

// A store that is put back to an earlier moment lacks a node's latest write. So
// one read shows whether the node may go on, however many keys there are.
//
// Writes that overlap may reach the store in another order than their replies
// reach the node, so a store that has lost only a moment may hold the latest and
// lack one before it. Such a loss comes with a crash or a failover. So at a start,
// and after a failed call to the store, the node checks all of its last writes.
//
// The rest of the notes are read only to repair the store.

// verify fails unless the store holds a write, which may be nil.
func (k *Keeper) verify(ctx context.Context, n *Note) error {
	if n == nil {
		return nil
	}
	r, err := k.read(ctx, recordName(n.Sequence, n.Key))
	if err != nil {
		return err
	}
	return k.compare(ctx, n, r)
}

// read is readRecord, but after a failure the next draw checks the last writes again.
func (k *Keeper) read(ctx context.Context, name string) (record, error) {
	r, err := readRecord(ctx, k.cfg.Store, name)
	if err != nil {
		k.doubts.Add(1)
	}
	return r, err
}

// compare is verify for a record that was read after the note was made.
func (k *Keeper) compare(ctx context.Context, n *Note, r record) error {
	if r.damage == nil && !r.holds(*n) {
		stored, err := k.cfg.Stored(ctx, n.Sequence)
		if err != nil {
			return err
		}
		if stored { // or else a DROP has deleted the record
			c, _ := r.counter(n.Period)
			return k.cfg.Lost(ctx, &LossError{Sequence: n.Sequence, Key: n.Key, Stored: c.Last, Issued: n.Last})
		}
	}
	return nil
}

// settleDoubts verifies the node's last writes, unless that has been done since
// the start and since the last failed call. Callers share one check.
func (k *Keeper) settleDoubts() error {
	for doubts := k.doubts.Load(); k.settled.Load() < doubts; {
		if _, err, _ := k.checking.Do("", func() (any, error) { return nil, k.verifyTail() }); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) verifyTail() error {
	doubts := k.doubts.Load()
	notes, err := k.notes.tail()
	if err != nil {
		return err
	}
	var last newest
	for _, n := range notes {
		last.add(n)
	}
	g, ctx := errgroup.WithContext(k.lifetime)
	g.SetLimit(parallelChecks)
	for _, n := range last {
		g.Go(panics.AsError(func() error { return k.verify(ctx, &n) }))
	}
	if err := g.Wait(); err != nil {
		return err
	}
	k.settled.Store(doubts)
	return nil
}

// watch finds a loss while the node draws nothing. It checks the write that was
// the latest at its last round too, because a write that was on its way during a
// restore can land in the restored store and become the latest.
func (k *Keeper) watch() {
	var earlier *Note
	for bell.Sleep(k.lifetime, checkInterval, nil) {
		if k.settleDoubts() != nil || k.cfg.Exclusive {
			continue
		}
		latest := k.latest.Load()
		if latest == nil || (earlier == latest || k.verify(k.lifetime, earlier) == nil) && k.verify(k.lifetime, latest) == nil {
			earlier = latest
		}
	}
}

func (k *Keeper) tendNotes() {
	for bell.Sleep(k.lifetime, checkInterval, nil) {
		if err := k.notes.tend(); err != nil {
			k.cfg.Log.Warn("cannot sync or sort the notes of keyed numbers in the data directory", "error", err)
		}
	}
}

// Repair moves every key up to the last position that this node has noted for it.
// The function find returns a sequence's counters, or those of the one that has
// taken its place, or nil if it has been dropped.
func (k *Keeper) Repair(ctx context.Context, find func(id string) *Counters) error {
	latest := k.latest.Load()
	err := k.notes.each(func(id string, notes []Note) error {
		c := find(id)
		if c == nil {
			return nil
		}
		return c.Restore(ctx, notes)
	})
	if err == nil {
		k.latest.CompareAndSwap(latest, nil) // its sequence may have been made again under another ID
	}
	return err
}
