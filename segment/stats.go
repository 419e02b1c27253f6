package segment

import (
	"cmp"
	"context"
	"math"
	"time"
)

// Stats is a Counter's view of itself, as of its latest store call.
type Stats struct {
	Mark       Position // the high-water mark: no node holds a value past it
	Generation int64
	Step       int64     // the size of the latest range that any node reserved
	Updated    time.Time // when the record was written

	Current, Next Range // what this Counter holds

	Landed Position // where this Counter's latest Set, Advance or Alter put it

	Issued uint64 // values this Counter has issued
	Waits  uint64 // draws that waited for the store

	Left uint64  // values after the position, up to the limit; at most MaxUint64
	Used float64 // the share of the values at or before the position, 0 to 1

	// Err says why the Counter is stopped or cannot reserve, if that is so.
	Err error
}

// Range is a run of reserved values. The zero Range is none.
type Range struct {
	First, Last int64 // both included
	Size, Left  int64 // counts of values: all, and not yet issued
}

// State returns the counter's state as of this Counter's latest store call.
func (c *Counter) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return State{Definition: c.rec.def, Position: c.resting().Position, Label: c.rec.label}
}

// Position returns a position at or past every value that any node has issued
// in this generation. On a sole node it is exactly the last value issued,
// unless a crash or a failed write has left a gap after that.
func (c *Counter) Position(ctx context.Context) (Position, error) {
	if !c.cfg.Exclusive {
		if err := c.Refresh(ctx); err != nil {
			return Position{}, err
		}
	}
	return c.State().Position, nil
}

// Stats makes no store call.
func (c *Counter) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	def, at := c.rec.def, c.resting().Position
	s := Stats{
		Mark: c.rec.mark.Position, Generation: c.rec.Generation, Step: c.rec.step, Updated: c.rec.updated,
		Left: def.stepsAfter(at.Value), Used: def.used(at),
	}
	if !at.Called && s.Left < math.MaxUint64 {
		s.Left++
	}
	if w := c.work; w != nil {
		s.Current, s.Next = w.cur.describe(def), w.next.describe(def)
		s.Issued, s.Waits, s.Landed = w.issued, w.waits, w.landed
		s.Err = cmp.Or(w.closed, w.fault, w.outage)
	}
	return s
}

func (s *span) describe(def Definition) Range {
	if s.size == 0 {
		return Range{}
	}
	return Range{First: s.to.Value - (s.size-1)*def.Increment, Last: s.to.Value, Size: s.size, Left: s.left}
}
