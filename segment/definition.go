package segment

import (
	"encoding/json"
	"fmt"
	"math"
)

// Definition says which values a counter has.
type Definition struct {
	Increment int64 // not zero; negative to descend
	Min, Max  int64 // both included
	Cache     int64 // raises the least step; may be zero
	Cycle     bool  // after one end, go on from the other

	// Ordered makes values follow real time across all nodes. Nothing is held in
	// memory: every draw waits for a store write, which concurrent callers share.
	Ordered bool
}

// Position is a place among a counter's values, like PostgreSQL's last_value
// and is_called. The next value follows Value if Called, or else is Value.
type Position struct {
	Value  int64
	Called bool
}

// State is everything about a counter that a caller decides.
type State struct {
	Definition Definition
	Position   Position

	// Label is the caller's own JSON, up to 128 KiB, which is stored with the
	// counter and changes atomically with it. It may be empty. Its bytes are
	// shared, so replace them rather than change them.
	Label json.RawMessage
}

func (s State) validate() error {
	d := s.Definition
	switch {
	case d.Increment == 0:
		return fmt.Errorf("%w: the increment is zero", ErrInvalid)
	case d.Min > d.Max:
		return fmt.Errorf("%w: the minimum (%d) is above the maximum (%d)", ErrInvalid, d.Min, d.Max)
	case d.Cache < 0:
		return fmt.Errorf("%w: the cache (%d) is negative", ErrInvalid, d.Cache)
	case len(s.Label) > maxLabelBytes:
		return fmt.Errorf("%w: the label has %d bytes, and the limit is %d", ErrInvalid, len(s.Label), maxLabelBytes)
	case len(s.Label) > 0 && !json.Valid(s.Label):
		return fmt.Errorf("%w: the label is not JSON", ErrInvalid)
	}
	return d.check(s.Position.Value)
}

func (d Definition) check(v int64) error {
	if v < d.Min || v > d.Max {
		return &BoundsError{Value: v, Min: d.Min, Max: d.Max}
	}
	return nil
}

// mark is a position, with the count of wraps that makes the positions of a
// cycling counter comparable.
type mark struct {
	Position
	lap int64
}

// ends returns the bounds in the order the counter meets them.
func (d Definition) ends() (origin, limit int64) {
	if d.Increment > 0 {
		return d.Min, d.Max
	}
	return d.Max, d.Min
}

// stepsAfter counts the values that follow v before the limit. A distance
// between two int64 always fits a uint64, so this is exact at both ends.
func (d Definition) stepsAfter(v int64) uint64 {
	if d.Increment > 0 {
		return (uint64(d.Max) - uint64(v)) / uint64(d.Increment)
	}
	return (uint64(v) - uint64(d.Min)) / -uint64(d.Increment)
}

// following returns the first value after m, its lap, and how many values that
// lap has from there on: 0 if the counter is exhausted, and at most MaxUint64.
func (d Definition) following(m mark) (first, lap int64, count uint64) {
	first, lap = m.Value, m.lap
	switch {
	case !m.Called:
	case d.stepsAfter(first) > 0:
		first += d.Increment
	case d.Cycle:
		first, _ = d.ends()
		lap++
	default:
		return 0, 0, 0
	}
	return first, lap, min(d.stepsAfter(first), math.MaxUint64-1) + 1
}

// before reports whether a comes earlier than b.
func (d Definition) before(a, b mark) bool {
	switch {
	case a.lap != b.lap:
		return a.lap < b.lap
	case a.Value != b.Value:
		return (a.Value < b.Value) == (d.Increment > 0)
	}
	return !a.Called && b.Called
}

// used returns the share of the way from one end to the other that p has come.
func (d Definition) used(p Position) float64 {
	if p.Called && d.stepsAfter(p.Value) == 0 {
		return 1
	}
	done := uint64(p.Value) - uint64(d.Min)
	if d.Increment < 0 {
		done = uint64(d.Max) - uint64(p.Value)
	}
	return float64(done) / max(1, float64(uint64(d.Max)-uint64(d.Min)))
}

func (d Definition) exhausted() error {
	_, limit := d.ends()
	return &ExhaustedError{Limit: limit, Ascending: d.Increment > 0}
}

// Past returns the state moved forward to v, or to its limit if v is beyond that.
// A state that is past v already is returned as it is.
func (s State) Past(v int64) State {
	if target := (Position{v, true}); s.Definition.before(mark{Position: s.Position}, mark{Position: target}) {
		s.Position = Position{min(max(v, s.Definition.Min), s.Definition.Max), true}
	}
	return s
}

// Skip returns the state after n more values, or after half of those left if that
// is less, and how many it skipped.
func (s State) Skip(n uint64) (_ State, skipped uint64) {
	first, _, left := s.Definition.following(mark{Position: s.Position})
	n = min(n, left/2)
	if n > 0 {
		// The product may wrap, but the sum is within the bounds and so is exact.
		s.Position = Position{first + int64(n-1)*s.Definition.Increment, true}
	}
	return s, n
}

// Exhausted reports whether the state has no value left.
func (s State) Exhausted() bool {
	_, _, left := s.Definition.following(mark{Position: s.Position})
	return left == 0
}
