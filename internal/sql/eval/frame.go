package eval

import (
	"math/bits"
	"slices"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// relationSet is a set of FROM items, which are numbered as they are planned.
type relationSet [maxRelations / 64]uint64

func (s relationSet) with(rel int) relationSet {
	s[rel/64] |= 1 << (rel % 64)
	return s
}

func (s relationSet) union(t relationSet) relationSet {
	for i := range s {
		s[i] |= t[i]
	}
	return s
}

func (s relationSet) minus(t relationSet) relationSet {
	for i := range s {
		s[i] &^= t[i]
	}
	return s
}

func (s relationSet) empty() bool                 { return s == relationSet{} }
func (s relationSet) within(t relationSet) bool   { return s.minus(t).empty() }
func (s relationSet) overlaps(t relationSet) bool { return s.minus(t) != s }

func (s relationSet) all(yield func(rel int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// frame is the slots that hold the current rows of some relations.
type frame struct {
	slots []int
	rels  relationSet
}

func (f frame) plus(g frame) frame {
	return frame{slices.Concat(f.slots, g.slots), f.rels.union(g.rels)}
}

// save returns a copy of the slots.
func (f frame) save(r *run) []datum.Value {
	row := make([]datum.Value, len(f.slots))
	for i, slot := range f.slots {
		row[i] = r.slots[slot]
	}
	return row
}

// load makes row current. The slots beyond its end become NULL.
func (f frame) load(r *run, row []datum.Value) {
	r.tick(1 + len(f.slots)/16)
	for i, slot := range f.slots {
		if i < len(row) {
			r.slots[slot] = row[i]
		} else {
			r.slots[slot] = datum.Null
		}
	}
	for rel := range f.rels.all {
		r.versions[rel]++
	}
}

// A source starts a pass over some rows. Each call of the function it returns
// makes the next row current, until one returns false.
type source func(*run) (next func() bool)

// from returns a source that loads the rows of open into f.
func (f frame) from(open func(*run) RowFunc) source {
	return func(r *run) func() bool {
		next := open(r)
		return func() bool {
			row := next()
			if row != nil {
				f.load(r, row)
			}
			return row != nil
		}
	}
}
