package metrics

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

func (f fixture) createMany(using kind.Spec, prefix string, n int) []*registry.Sequence {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return f.create(using, names...)
}

// idle lets every rate fall to nothing.
func (f fixture) idle() {
	f.sample()
	for range samples {
		f.history.sample(f.list.listed, 0)
	}
	f.sample()
}

func TestIdleSequencesAreNotRead(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		for _, seq := range f.createMany(kind.Spec{}, "used", 1500) {
			f.draw(seq, 1)
		}
		f.idle()
		f.createMany(kind.Spec{}, "unused", 1500)
		read := 0
		f.Notable(true, func(Sequence) { read++ })
		if read > 900 {
			t.Errorf("%d of 3,000 idle sequences were read", read)
		}
		if issued := f.totals()[kind.Plain].Issued; issued != 1500 {
			t.Errorf("the total is %d, want 1500", issued)
		}
	})
}

// summary is all that a reader makes of the sequences that walk visits.
func summary(walk func(visit func(Sequence)) (othersNearEnd int)) (lines []string) {
	tops := ranking{NewTop(maxLabelled/2, mostUsedUpFirst), NewTop(maxLabelled, ByIssued), NewTop(PageRows, ByTrouble), NewTop(PageRows, ByUsed)}
	ending := 0
	others := walk(func(s Sequence) {
		ending += int(one(s.NearEnd))
		tops.add(s)
	})
	for _, top := range tops {
		for _, s := range top.Kept() {
			lines = append(lines, s.Name.Name)
		}
	}
	return append(lines, fmt.Sprint(ending+others, " near their end"))
}

func TestTheShortlistShowsWhatAFullWalkDoes(t *testing.T) {
	simulate(t, func(t *testing.T, f fixture) {
		r, reg := rand.New(rand.NewPCG(1, 2)), f.node.Registry
		f.createMany(kind.Spec{}, "plain", 1600)
		f.createMany(kind.Spec{Kind: kind.Scrambled, Bits: 40, Key: "5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a5a"}, "hidden", 400)
		var issued uint64
		for round := range 12 {
			// The sequences that lead an order are the ones whose loss matters.
			leaders := NewTop(250, []func(a, b *Sequence) int{ByUsed, ByIssued, ByTrouble}[round%3])
			all := reg.Sequences()
			describe(all, true, leaders.Add)
			v := reg.NewView()
			for i, s := range leaders.Kept()[:r.IntN(250)] {
				if round%2 == 0 {
					f.must(v.Drop(s.OID))
				} else {
					f.must(v.Edit(s.source, func(a *registry.Attributes) { a.Name = fmt.Sprint("z", round, "_", i) }))
				}
			}
			for range 300 {
				seq, n := all[r.IntN(len(all))], 1+r.IntN(50)
				if n%2 == 0 && seq.Spec().Kind == kind.Plain {
					_, err := seq.Setval(t.Context(), math.MaxInt64-1e9-r.Int64N(2e18), true)
					f.must(err)
					continue
				}
				f.draw(seq, n)
				issued += uint64(n + seq.TryFill(make([]int64, 1)))
			}
			_, err := v.Commit(t.Context())
			f.must(err)
			if round%4 != 3 {
				f.idle()
			}
			issued += uint64(all[r.IntN(len(all))].TryFill(make([]int64, 100)))

			for _, admin := range []bool{true, false} {
				got := summary(func(visit func(Sequence)) int { return f.Notable(admin, visit) })
				want := summary(func(visit func(Sequence)) int { describe(reg.Sequences(), admin, visit); return 0 })
				if !slices.Equal(got, want) {
					t.Fatalf("round %d, admin %t:\n got %v\nwant %v", round, admin, got, want)
				}
			}
			if totals := f.totals(); totals[kind.Plain].Issued+totals[kind.Scrambled].Issued != issued {
				t.Fatalf("round %d: the totals are %v, want %d in all", round, totals, issued)
			}
		}
	})
}
