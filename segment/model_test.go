package segment_test

import (
	"errors"
	"math"
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
)

// model is a sequence with no reservation, in numbers that cannot overflow.
type model struct {
	def segment.Definition
	at  segment.Position
}

func (m *model) next() (int64, bool) {
	v := big.NewInt(m.at.Value)
	if m.at.Called {
		v.Add(v, big.NewInt(m.def.Increment))
	}
	above, below := v.Cmp(big.NewInt(m.def.Max)) > 0, v.Cmp(big.NewInt(m.def.Min)) < 0
	switch {
	case (above || below) && !m.def.Cycle:
		return 0, false
	case above:
		v.SetInt64(m.def.Min)
	case below:
		v.SetInt64(m.def.Max)
	}
	m.at = called(v.Int64())
	return m.at.Value, true
}

// left counts the values from the position to the limit.
func (m *model) left() *big.Int {
	limit := m.def.Max
	if m.def.Increment < 0 {
		limit = m.def.Min
	}
	n := new(big.Int).Sub(big.NewInt(limit), big.NewInt(m.at.Value))
	n.Quo(n, big.NewInt(m.def.Increment))
	if !m.at.Called {
		n.Add(n, big.NewInt(1))
	}
	return n
}

// edgy draws numbers at and near the ends of int2, int4 and int8.
func edgy() *rapid.Generator[int64] {
	edges := []int64{0, math.MinInt16, math.MaxInt16, math.MinInt32, math.MaxInt32, math.MinInt64, math.MaxInt64}
	return rapid.OneOf(rapid.SampledFrom(edges), rapid.Int64(), rapid.Custom(func(t *rapid.T) int64 {
		return rapid.SampledFrom(edges).Draw(t, "edge") + rapid.Int64Range(-3000, 3000).Draw(t, "offset")
	}))
}

func definitions() *rapid.Generator[segment.Definition] {
	return rapid.Custom(func(t *rapid.T) segment.Definition {
		a, b := edgy().Draw(t, "bound"), edgy().Draw(t, "bound")
		increments := rapid.OneOf(rapid.Int64Range(-3, 3), edgy()).Filter(func(n int64) bool { return n != 0 })
		return segment.Definition{
			Increment: increments.Draw(t, "increment"), Min: min(a, b), Max: max(a, b),
			Cache: rapid.OneOf(rapid.Just[int64](1), rapid.Int64Min(0)).Draw(t, "cache"),
			Cycle: rapid.Bool().Draw(t, "cycle"), Ordered: rapid.IntRange(0, 5).Draw(t, "ordered") == 5,
		}
	})
}

func positions(d segment.Definition) *rapid.Generator[segment.Position] {
	return rapid.Custom(func(t *rapid.T) segment.Position {
		v := rapid.SampledFrom([]int64{d.Min, d.Max}).Draw(t, "end") - d.Increment*rapid.Int64Range(-500, 500).Draw(t, "steps")
		return segment.Position{Value: min(max(v, d.Min), d.Max), Called: rapid.Bool().Draw(t, "called")}
	})
}

func TestSoleNodeMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		m := &model{def: definitions().Draw(t, "definition")}
		m.at = positions(m.def).Draw(t, "start")
		cfg := segment.Config{
			Store: faultstore.New(), Exclusive: rapid.Bool().Draw(t, "exclusive"),
			MinStep: rapid.Int64Range(0, 20).Draw(t, "min step"),
			MaxStep: rapid.SampledFrom([]int64{0, 1, 7, math.MaxInt64}).Draw(t, "max step"),
		}
		c, err := segment.Create(ctx, cfg, key, segment.State{Definition: m.def, Position: m.at})
		check(err)
		defer func() { check(c.Close(ctx)) }()

		draw := func(t *rapid.T) {
			for dst := make([]int64, rapid.IntRange(1, 30).Draw(t, "count")); len(dst) > 0; {
				n, err := c.TryFill(dst), error(nil)
				if n == 0 {
					n, err = c.Fill(ctx, dst)
				}
				for _, got := range dst[:n] {
					if want, ok := m.next(); !ok || got != want {
						t.Fatalf("drew %d, but the model has %d, %v", got, want, ok)
					}
				}
				dst = dst[n:]
				if n == 0 {
					_, exhausted := errors.AsType[*segment.ExhaustedError](err)
					if want, ok := m.next(); ok || !exhausted {
						t.Fatalf("got error %v, but the model has %d, %v", err, want, ok)
					}
					return
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"draw": draw, "draw again": draw,
			"set": func(t *rapid.T) {
				m.at = positions(m.def).Draw(t, "to")
				check(c.Set(ctx, m.at))
			},
			"advance": func(t *rapid.T) {
				v := positions(m.def).Draw(t, "to").Value
				if v == m.at.Value || (v > m.at.Value) == (m.def.Increment > 0) {
					m.at = called(v)
				}
				if got, err := c.Advance(ctx, v); err != nil || got != m.at {
					t.Fatalf("advanced to %v with error %v, want %v", got, err, m.at)
				}
			},
			"alter": func(t *rapid.T) {
				def := definitions().Draw(t, "definition")
				err := c.Alter(ctx, func(s segment.State) (segment.State, error) {
					s.Definition = def
					return s, nil
				})
				if m.at.Value >= def.Min && m.at.Value <= def.Max {
					check(err)
					m.def = def
				} else if _, ok := errors.AsType[*segment.BoundsError](err); !ok {
					t.Fatalf("got error %v, want one of bounds", err)
				}
			},
			"restart": func(*rapid.T) {
				check(c.Close(ctx))
				c, err = segment.Load(ctx, cfg, key)
				check(err)
			},
			"": func(t *rapid.T) {
				if got, err := c.Position(ctx); err != nil || got != m.at {
					t.Fatalf("the position is %v with error %v, want %v", got, err, m.at)
				}
				stats, left := c.Stats(), m.left()
				if left.IsUint64() && stats.Left != left.Uint64() {
					t.Fatalf("%d values are left, want %v", stats.Left, left)
				}
				held := stats.Current.Left + stats.Next.Left
				if !m.def.Cycle && held > 1 && left.Quo(left, big.NewInt(200)).Int64() < held {
					t.Fatalf("a crash would lose %d of the %d values left", held, stats.Left)
				}
			},
		})
	})
}
