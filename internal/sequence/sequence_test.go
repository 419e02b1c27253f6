package sequence

import (
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func anySequence(t *rapid.T) Sequence {
	value := rapid.OneOf(rapid.Int64(), rapid.SampledFrom([]int64{math.MinInt64, math.MaxInt64}))
	a, b := value.Draw(t, "a"), value.Draw(t, "b")
	s := Sequence{Min: min(a, b), Max: max(a, b), Called: rapid.Bool().Draw(t, "called")}
	s.Increment = value.Filter(func(n int64) bool { return n != 0 }).Draw(t, "increment")
	s.Last = rapid.Int64Range(s.Min, s.Max).Draw(t, "last")
	return s
}

func moved(s Sequence, steps *big.Int) *big.Int {
	by := new(big.Int).Mul(steps, big.NewInt(s.Increment))
	return by.Add(by, big.NewInt(s.Last))
}

func within(s Sequence, v *big.Int) bool {
	return v.IsInt64() && v.Int64() >= s.Min && v.Int64() <= s.Max
}

func TestSkipIsExactAndLeavesRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, gap := anySequence(t), rapid.Uint64().Draw(t, "gap")
		after := before
		skipped := after.Skip(gap)
		n := new(big.Int).SetUint64(skipped)
		if skipped > gap || moved(before, n).Cmp(big.NewInt(after.Last)) != 0 || !within(before, moved(after, n)) {
			t.Fatalf("skipped %d of %d from %+v to %d", skipped, gap, before, after.Last)
		}
		if skipped < gap && within(before, moved(after, n.Add(n, big.NewInt(2)))) {
			t.Fatalf("skipped only %d of %d from %+v", skipped, gap, before)
		}
	})
}

func TestSpentIsOneBeforeTheNextValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := anySequence(t)
		want := big.NewInt(s.Last)
		if !s.Called {
			want = moved(s, big.NewInt(-1))
		}
		if got, ok := s.Spent(); ok != within(s, want) || ok && got != want.Int64() {
			t.Fatalf("%+v: got %d, %t; want %s", s, got, ok, want)
		}
	})
}
