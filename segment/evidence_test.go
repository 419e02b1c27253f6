package segment_test

import (
	"context"
	"errors"
	"testing"

	"github.com/seqwire/seqwire/segment"
)

// witness keeps the latest evidence, and can be made to hang or fail.
type witness struct {
	latest []byte
	syncs  int
	hold   chan struct{}
	err    error
}

func (*witness) Admit(context.Context) error { return nil }
func (*witness) Lost(error)                  {}

func (w *witness) Note(_ context.Context, _ string, evidence []byte, sync bool) error {
	if w.hold != nil {
		<-w.hold
	}
	if sync {
		w.syncs++
	}
	w.latest = evidence
	return w.err
}

func witnessed(t *testing.T, def segment.Definition) (*node, *witness) {
	w, cfg := new(witness), step(100)
	cfg.Witness = w
	return create(t, cfg, def), w
}

func TestARecordThatWasPutBackShowsAfterOthersHaveDrawnPast(t *testing.T) {
	bubble(t, "put back", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		backup := n.store.Snapshot()
		n.draw(200)
		n.crash()
		seen := w.latest
		n.store.Restore(backup)
		other := n.peer()
		other.draw(2000)
		_ = wantErrorAs[*segment.RewoundError](t, other.Check(seen))
	})
	bubble(t, "more writers than a record names", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		n.draw(1)
		seen := w.latest
		for range 20 {
			other := n.peer()
			other.draw(1)
			must(t, other.Check(seen))
		}
	})
}

func TestWitness(t *testing.T) {
	bubble(t, "draws do not wait for the next range's note", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		n.expect(1)
		w.hold = make(chan struct{})
		defer close(w.hold)
		n.draw(99)
		equal(t, "waits", n.Stats().Waits, 1)
		equal(t, "values without a note", n.TryFill(make([]int64, 1)), 0)
	})
	bubble(t, "a range without a note is not served", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		w.err = errors.New("the disk is full")
		_, err := n.Next(ctx)
		wantError(t, err, segment.ErrUnavailable)
	})
	bubble(t, "an ordered counter waits for the disk once, and for a block", func(t *testing.T) {
		def := bigint
		def.Ordered = true
		n, w := witnessed(t, def)
		n.draw(10)
		equal(t, "syncs", w.syncs, 1)
		_, err := n.Reserve(ctx, 5)
		must(t, err)
		equal(t, "syncs", w.syncs, 2)
	})
}

func TestRestore(t *testing.T) {
	bubble(t, "the furthest evidence wins, in any order", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		backup := n.store.Snapshot()
		n.batch(150)
		early := w.latest
		must(t, n.Alter(ctx, func(s segment.State) (segment.State, error) {
			s.Definition.Increment = 10
			return s, nil
		}))
		n.expect(160)
		late := w.latest
		for _, order := range [][][]byte{{early, late}, {late, early}} {
			n.store.Restore(backup)
			equal(t, "the mark seen", wantErrorAs[*segment.RewoundError](t, n.peer().Check(late)).Seen, 1150)
			for _, evidence := range order {
				_, err := segment.Restore(ctx, n.cfg, key, evidence)
				must(t, err)
			}
			after := n.peer()
			must(t, after.Check(late))
			after.expect(1160, 1170)
		}
	})
	bubble(t, "a resume covers only what it went past", func(t *testing.T) {
		n, w := witnessed(t, bigint)
		backup := n.store.Snapshot()
		n.expect(1)
		near := w.latest
		n.batch(500)
		far := w.latest
		n.store.Restore(backup)
		_, err := segment.Resume(ctx, n.cfg, key, func(s segment.State) segment.State { return s.Past(100) })
		must(t, err)
		after := n.peer()
		after.batch(5000)
		equal(t, "covers the near", after.Covers(near), true)
		equal(t, "covers the far", after.Covers(far), false)
		must(t, after.Set(ctx, called(1)))
		equal(t, "covers after a move back", after.Covers(near), false)
	})
}

func TestKeepForward(t *testing.T) {
	for name, sign := range map[string]int64{"ascending": 1, "descending": -1} {
		start := func(t *testing.T) (a, b *node) {
			cfg, def := step(100), segment.Definition{Increment: sign, Min: min(sign, sign<<40), Max: max(sign, sign<<40)}
			cfg.KeepForward = true
			a = create(t, cfg, def)
			a.expect(sign)
			b = a.peer()
			b.expect(101 * sign)
			return a, b
		}
		for target, next := range map[int64]int64{1: 201, 50: 201, 200: 201, 5000: 5001} {
			bubble(t, name, func(t *testing.T) {
				a, _ := start(t)
				must(t, a.Set(ctx, called(target*sign)))
				a.expect(next * sign)
			})
		}
		bubble(t, name+", after another node's move", func(t *testing.T) {
			a, b := start(t)
			must(t, b.Set(ctx, called(1000*sign)))
			must(t, a.Set(ctx, called(50*sign)))
			equal(t, "where it landed", a.Stats().Landed, called(1000*sign))
			must(t, a.Set(ctx, called(50*sign)))
			a.expect(51 * sign)
		})
		// Two clients of one node each add to a value that they have drawn.
		bubble(t, name+", twice in a row", func(t *testing.T) {
			a, _ := start(t)
			must(t, a.Set(ctx, called(50*sign)))
			must(t, a.Set(ctx, called(51*sign)))
			a.expect(201 * sign)
		})
		bubble(t, name+", restarted twice", func(t *testing.T) {
			a, b := start(t)
			for range 2 {
				must(t, a.Set(ctx, segment.Position{Value: sign}))
				must(t, b.Refresh(ctx))
				b.expect(sign)
			}
		})
	}
}
