package delegate

import (
	"math"

	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// axis lets one piece of arithmetic serve both directions. It maps the values of
// a descending sequence onto ascending ones by complementing them, which cannot
// overflow and is its own inverse.
type axis struct {
	descends bool
	step     uint64 // the size of the increment
}

func axisOf(increment int64) axis {
	if increment < 0 {
		return axis{true, -uint64(increment)}
	}
	return axis{false, uint64(increment)}
}

func (a axis) value(v int64) int64 {
	if a.descends {
		return ^v
	}
	return v
}

func (a axis) span(r holders.Range) holders.Range {
	if a.descends {
		return holders.Range{Min: ^r.Max, Max: ^r.Min}
	}
	return r
}

// farBound names the option that ends a sequence.
func (a axis) farBound() string {
	if a.descends {
		return "MINVALUE"
	}
	return "MAXVALUE"
}

// The methods below take and return mapped values.

// spent returns the value that a sequence goes on after.
func (a axis) spent(s sequence.Sequence) int64 {
	if s.Called {
		return a.value(s.Last)
	}
	return minus(a.value(s.Last), a.step)
}

// count returns how many values follow spent, up to end.
func (a axis) count(spent, end int64) uint64 {
	if spent >= end {
		return 0
	}
	return distance(spent, end) / a.step
}

// reach returns the first value at or past v that is a whole number of steps
// from spent, or spent itself if that is past v.
func (a axis) reach(spent, v int64) int64 {
	if spent >= v {
		return spent
	}
	return plus(v, (a.step-distance(spent, v)%a.step)%a.step)
}

// distance needs from <= to, and is then exact.
func distance(from, to int64) uint64 { return uint64(to) - uint64(from) }

// plus and minus stop at the ends of bigint.

func plus(v int64, n uint64) int64 { return v + int64(min(n, distance(v, math.MaxInt64))) }

func minus(v int64, n uint64) int64 { return v - int64(min(n, distance(math.MinInt64, v))) }
