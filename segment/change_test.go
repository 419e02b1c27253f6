package segment_test

import (
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
)

func unchanged(s segment.State) (segment.State, error) { return s, nil }

func labelled(text string) func(segment.State) (segment.State, error) {
	return func(s segment.State) (segment.State, error) {
		s.Label = json.RawMessage(text)
		return s, nil
	}
}

func TestSet(t *testing.T) {
	bubble(t, "it replaces what is held", func(t *testing.T) {
		n := create(t, segment.Config{}, bigint)
		n.expect(1)
		must(t, n.Set(ctx, called(500)))
		n.expect(501)
		must(t, n.Set(ctx, segment.Position{Value: 7}))
		n.expect(7)
		equal(t, "the bad value", wantErrorAs[*segment.BoundsError](t, n.Set(ctx, called(0))).Value, 0)
		n.expect(8)
	})
	bubble(t, "Refresh drops an older generation", func(t *testing.T) {
		a := create(t, step(10), bigint)
		b := a.peer()
		b.expect(1)
		must(t, b.Refresh(ctx))
		b.expect(2)
		must(t, a.Set(ctx, called(500)))
		must(t, b.Refresh(ctx))
		b.expect(501)
	})
	bubble(t, "Refresh drops a reservation in flight", func(t *testing.T) {
		a := create(t, step(10), bigint)
		b := a.peer()
		b.draw(10)
		reply := make(chan struct{})
		b.onSwap(faultstore.Fault{HoldReply: reply})
		b.expect(11)
		must(t, a.Set(ctx, called(500)))
		time.AfterFunc(time.Second, func() { close(reply) })
		must(t, b.Refresh(ctx))
		time.Sleep(2 * time.Second)
		b.expect(501)
	})
	bubble(t, "it revives a counter that another node found exhausted", func(t *testing.T) {
		a := create(t, step(10), segment.Definition{Increment: 1, Min: 1, Max: 3})
		b := a.peer()
		values, _ := b.drain()
		equal(t, "values", len(values), 3)
		must(t, a.Set(ctx, called(1)))
		b.expect(2)
	})
	bubble(t, "Advance voids what others hold, and never goes back", func(t *testing.T) {
		a := create(t, step(10), bigint)
		b := a.peer()
		b.expect(1)
		at, err := a.Advance(ctx, 5)
		must(t, err)
		equal(t, "the position", at, called(20))
		must(t, b.Refresh(ctx))
		b.expect(21)
	})
}

func TestAlter(t *testing.T) {
	t.Run("under concurrent draws it leaves no gap", func(t *testing.T) {
		n := create(t, step(50), bigint)
		done := make(chan struct{})
		var wg sync.WaitGroup
		wg.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(50 * time.Microsecond):
					if err := n.Alter(ctx, unchanged); err != nil {
						t.Error(err)
					}
				}
			}
		})
		values := concurrently(n, 8, 5000)
		close(done)
		wg.Wait()
		wantRun(t, values, 1)
	})
	bubble(t, "draws wait for it, and follow the new definition", func(t *testing.T) {
		n := create(t, step(100), bigint)
		n.expect(1, 2, 3)
		n.onSwap(faultstore.Fault{Delay: time.Second})
		go func() {
			must(t, n.Alter(ctx, func(s segment.State) (segment.State, error) {
				s.Definition.Increment = 10
				return s, nil
			}))
		}()
		synctest.Wait()
		equal(t, "values without waiting", n.TryFill(make([]int64, 1)), 0)
		n.expect(13, 23)
	})
	bubble(t, "a refused edit changes nothing", func(t *testing.T) {
		n := create(t, step(100), bigint)
		n.expect(1)
		refusal := errors.New("no")
		wantError(t, n.Alter(ctx, func(s segment.State) (segment.State, error) { return s, refusal }), refusal)
		wantError(t, n.Alter(ctx, func(segment.State) (segment.State, error) { return segment.State{}, nil }), segment.ErrInvalid)
		n.expect(2)
		equal(t, "the generation", n.Stats().Generation, 1)
	})
	bubble(t, "it starts again when another node reserves first", func(t *testing.T) {
		a := create(t, step(100), bigint)
		b := a.peer()
		a.expect(1)
		var given []int64
		must(t, a.Alter(ctx, func(s segment.State) (segment.State, error) {
			given = append(given, s.Position.Value)
			if len(given) == 1 {
				b.expect(101)
			}
			return s, nil
		}))
		equal(t, "positions given to edit", [2]int64(given), [2]int64{1, 200})
		a.expect(201)
	})
	bubble(t, "one that lands late does not share its values", func(t *testing.T) {
		a := create(t, step(100), bigint)
		a.expect(1)
		a.onSwap(faultstore.Fault{Outcome: faultstore.LandLate})
		wantError(t, a.Alter(ctx, unchanged), segment.ErrUnavailable)
		equal(t, "writes landed", a.store.Land(), 1)
		a.peer().expect(2)
		a.expect(102)
	})
	bubble(t, "a label is checked, and reaches other nodes as written", func(t *testing.T) {
		a := create(t, step(100), bigint)
		b := a.peer()
		a.expect(1)
		b.expect(101)
		must(t, a.Alter(ctx, labelled(`{"name":"<b>é</b>"}`)))
		wantError(t, a.Alter(ctx, labelled(`{`)), segment.ErrInvalid)
		wantError(t, a.Alter(ctx, labelled(`"`+strings.Repeat("x", 128<<10)+`"`)), segment.ErrInvalid)
		must(t, b.Refresh(ctx))
		equal(t, "the label", string(b.State().Label), `{"name":"<b>é</b>"}`)
		a.expect(201)
	})
}

func TestClose(t *testing.T) {
	bubble(t, "it gives back both ranges", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.draw(3)
		must(t, n.Close(ctx))
		must(t, n.Close(ctx))
		_, err := n.Next(ctx)
		wantError(t, err, segment.ErrClosed)
		wantError(t, n.Set(ctx, called(9)), segment.ErrClosed)
		n.peer().expect(4)
	})
	bubble(t, "it gives back a reservation in flight", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.draw(10)
		n.onSwap(faultstore.Fault{Delay: time.Second})
		n.expect(11)
		must(t, n.Close(ctx))
		n.peer().expect(12)
	})
	bubble(t, "it keeps off what another node reserved above", func(t *testing.T) {
		a := create(t, step(100), bigint)
		a.expect(1)
		a.peer().expect(101)
		must(t, a.Close(ctx))
		a.peer().expect(201)
	})
	bubble(t, "it keeps off what another node reserved between", func(t *testing.T) {
		a := create(t, step(100), bigint)
		b := a.peer()
		a.expect(1)
		b.expect(101)
		a.draw(20)
		must(t, b.Refresh(ctx))
		must(t, a.Close(ctx))
		must(t, b.Refresh(ctx)) // a lower mark, but no rewind
		a.peer().expect(201)
	})
	bubble(t, "it keeps off a later generation at the same mark", func(t *testing.T) {
		a := create(t, step(100), bigint)
		a.expect(1)
		must(t, a.peer().Set(ctx, called(100)))
		must(t, a.Close(ctx))
		a.peer().expect(101)
	})
	bubble(t, "it keeps off a later lap at the same mark", func(t *testing.T) {
		a := create(t, step(10), segment.Definition{Increment: 1, Min: 1, Max: 4, Cycle: true})
		b := a.peer()
		a.expect(1) // and holds 2
		b.expect(3, 4, 1, 2)
		must(t, b.Close(ctx))
		must(t, a.Close(ctx))
		a.peer().expect(3)
	})
}

func TestDrop(t *testing.T) {
	bubble(t, "a counter made again is another counter", func(t *testing.T) {
		a := create(t, step(100), bigint)
		b := a.peer()
		b.expect(1)
		state := segment.State{Definition: bigint, Position: called(5000)}
		_, err := segment.Create(ctx, a.cfg, key, state)
		wantError(t, err, segment.ErrExists)
		must(t, a.Drop(ctx))
		_, err = a.Next(ctx)
		wantError(t, err, segment.ErrNotFound)
		_, err = segment.Load(ctx, a.cfg, key)
		wantError(t, err, segment.ErrNotFound)
		_, err = segment.Create(ctx, a.cfg, key, state)
		must(t, err)

		wantError(t, b.Refresh(ctx), segment.ErrNotFound)
		_, err = b.Next(ctx)
		wantError(t, err, segment.ErrNotFound)
		wantError(t, b.Set(ctx, called(1)), segment.ErrNotFound)
		must(t, b.Drop(ctx))
		a.peer().expect(5001)
	})
	bubble(t, "after an unknown outcome nothing held is served", func(t *testing.T) {
		n := create(t, step(100), bigint)
		n.expect(1)
		n.store.SetHook(func(op faultstore.Op) (f faultstore.Fault) {
			if op.Kind == faultstore.Delete {
				f.Outcome = faultstore.LoseReply
			}
			return f
		})
		wantError(t, n.Drop(ctx), segment.ErrUnavailable)
		_, err := n.Next(ctx)
		wantError(t, err, segment.ErrNotFound)
	})
}

func TestPosition(t *testing.T) {
	bubble(t, "it covers every node's values", func(t *testing.T) {
		a := create(t, step(100), bigint)
		b := a.peer()
		a.expect(1)
		b.expect(101, 102)
		for n, want := range map[*node]int64{a: 200, b: 102} {
			at, err := n.Position(ctx)
			must(t, err)
			equal(t, "the position", at, called(want))
		}
	})
	bubble(t, "RefreshFrom reads only to check a record that looks older", func(t *testing.T) {
		a := create(t, step(100), bigint)
		idle, busy := a.peer(), a.peer()
		older, _ := a.store.Get(ctx, key)
		busy.expect(1)
		must(t, a.Set(ctx, called(500)))
		newer, _ := a.store.Get(ctx, key)
		for _, n := range []*node{idle, busy} {
			reads := n.store.Calls(faultstore.Get)
			must(t, n.RefreshFrom(ctx, newer))
			must(t, n.RefreshFrom(ctx, newer))
			equal(t, "reads", n.store.Calls(faultstore.Get), reads)
			must(t, n.RefreshFrom(ctx, older))
			equal(t, "reads", n.store.Calls(faultstore.Get), reads+1)
			equal(t, "the position", n.State().Position, called(500))
		}
		busy.expect(501)
	})
}
