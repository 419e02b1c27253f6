package keyed

import (
	"context"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Note is one counter as a write that the store has acknowledged left it. A later
// note with the same Sequence, Key and Period replaces it.
type Note struct {
	Sequence   string   `json:"sequence"`
	Key        string   `json:"key"`
	Period     kind.Day `json:"period,omitempty"`
	Generation int64    `json:"generation,omitempty"`
	Last       int64    `json:"last"`
	Day        kind.Day `json:"day,omitempty"`   // 0 if the write removed the key
	Floor      kind.Day `json:"floor,omitempty"` // the key's; for a note of format 1, its Period
}

func (n Note) counter() Counter { return Counter{n.Period, n.Generation, n.Last, n.Day} }

// notes describes the edits that have been made to a record.
func (r *record) notes(sequence, key string, removed bool) (notes []Note) {
	if removed {
		notes = append(notes, Note{Sequence: sequence, Key: key, Generation: r.Generation})
	}
	for _, period := range r.toNote {
		if c, found := r.Counters.find(period); found {
			notes = append(notes, Note{sequence, key, c.Period, c.Generation, c.Last, c.Day, r.Floor})
		}
	}
	return notes
}

// holds reports whether a record has come as far as a note.
func (r *record) holds(n Note) bool {
	if n.Day == 0 || n.Generation < r.Generation {
		return n.Generation <= r.Generation
	}
	c, open := r.counter(n.Period)
	if !open {
		return n.Floor < max(r.Floor, r.archived.Floor) // the period has been closed since
	}
	return c.Day != 0 && !c.before(n.counter())
}

// Restore moves keys up to their notes, in any order, and reports whether any was
// behind. A note of another sequence goes by its day and its number, since its
// periods and generations mean nothing here.
func (c *Counters) Restore(ctx context.Context, notes []Note) (moved bool, _ error) {
	for page := range slices.Chunk(notes, parallelCalls) {
		changes := make([]change, len(page))
		for i, n := range page {
			changes[i] = change{key: n.Key, repair: true, edit: func(r *record, _ kind.Day) error { return c.restore(r, n) }}
		}
		if err := c.apply(ctx, changes); err != nil {
			return moved, err
		}
		moved = moved || slices.ContainsFunc(changes, func(ch change) bool { return ch.err == nil })
	}
	return moved, nil
}

func (c *Counters) restore(r *record, n Note) error {
	if n.Sequence != c.id {
		ours, _ := r.counter(c.Period(n.Day))
		n.Period, n.Generation, n.Floor = ours.Period, ours.Generation, min(n.Floor, ours.Period)
		if n.Day == 0 {
			return errUnchanged
		}
	}
	switch {
	case r.damage != nil || r.holds(n):
		return errUnchanged
	case n.Day == 0:
		r.Generation, r.Tokens = n.Generation, nil
		r.Counters = slices.DeleteFunc(r.Counters, func(c Counter) bool { return c.Generation < n.Generation })
	default:
		r.closeBefore(n.Floor)
		r.set(n.counter())
		c.forgetTokens(r, n.Period, 0) // one may have been given a lost number since the loss
	}
	return nil
}
