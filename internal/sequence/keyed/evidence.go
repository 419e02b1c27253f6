package keyed

import (
	"context"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// A store that is put back to an earlier moment lacks a node's latest write if it
// lacks any of them. So one read shows whether the node may go on, however many
// keys there are. The notes of all its writes are read only to repair the store.

// note is one write that the store has acknowledged.
type note struct {
	Sequence string `json:"sequence"`
	Key      string `json:"key"`
	position
}

// verify fails unless the store holds a write, which may be nil.
func (k *Keeper) verify(ctx context.Context, n *note) error {
	if n == nil {
		return nil
	}
	r, err := readRecord(ctx, k.cfg.Store, recordName(n.Sequence, n.Key))
	if err != nil {
		return err
	}
	return k.compare(ctx, n, r)
}

// compare is verify for a record that was read after the note was made.
func (k *Keeper) compare(ctx context.Context, n *note, r record) error {
	if r.damage == nil && r.before(n.position) {
		stored, err := k.cfg.Stored(ctx, n.Sequence)
		if err != nil {
			return err
		}
		if stored { // or else a DROP has deleted the record
			return k.cfg.Lost(ctx, &LossError{Sequence: n.Sequence, Key: n.Key, Stored: r.Last, Issued: n.Last})
		}
	}
	k.checked.Store(true)
	return nil
}

// watch finds a loss while the node draws nothing. It checks the write that was
// the latest at its last round too, because a write that was on its way during a
// restore can land in the restored store and become the latest.
func (k *Keeper) watch() {
	var earlier *note
	for k.pause(checkInterval, nil) && (!k.cfg.Exclusive || !k.checked.Load()) {
		latest := k.latest.Load()
		if (earlier == latest || k.verify(k.lifetime, earlier) == nil) && k.verify(k.lifetime, latest) == nil {
			earlier = latest
		}
	}
}

func (k *Keeper) tendNotes() {
	for k.pause(checkInterval, nil) {
		if err := k.notes.tend(); err != nil {
			k.cfg.Log.Warn("cannot note keyed numbers in the data directory, so a restore of the store could repeat them", "error", err)
		}
	}
}

// Repair moves every key up to the last position that this node has noted for it.
// The function find returns a sequence's counters, or those of the one that has
// taken its place, or nil if it has been dropped.
func (k *Keeper) Repair(ctx context.Context, find func(id string) *Counters) error {
	return k.notes.each(k.latest.Load(), func(id string, notes []note) error {
		c := find(id)
		if c == nil {
			return nil
		}
		for page := range slices.Chunk(notes, parallelCalls) {
			changes := make([]change, len(page))
			for i, n := range page {
				changes[i] = change{key: n.Key, repair: true, edit: func(r *record, _ kind.Day) error {
					return r.restore(n.position, id == c.id)
				}}
			}
			if err := c.apply(ctx, changes); err != nil {
				return err
			}
		}
		return nil
	})
}

// restore moves a record up to a position. The generations of another sequence
// say nothing of this one's, so then the further number wins.
func (r *record) restore(p position, sameSequence bool) error {
	if !sameSequence {
		p.Generation = r.Generation
	}
	if r.damage != nil || !r.before(p) {
		return errUnchanged
	}
	if r.Generation != p.Generation {
		r.Tokens = nil // their numbers may have been issued again since
	}
	r.position = p
	return nil
}
