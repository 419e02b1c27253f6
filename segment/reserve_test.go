package segment_test

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
)

// concurrently has each of so many callers draw so many values, and sorts them.
func concurrently(n *node, callers, each int) []int64 {
	values := make([]int64, callers*each)
	var wg sync.WaitGroup
	for mine := range slices.Chunk(values, each) {
		wg.Go(func() {
			for i := range mine {
				var err error
				mine[i], err = n.Next(ctx)
				if err != nil {
					n.t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	slices.Sort(values)
	return values
}

func TestReserve(t *testing.T) {
	bubble(t, "callers outrun both ranges on a slow store", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.store.SetFault(faultstore.Fault{Delay: 2 * time.Second}) // three in a row outlast Wait
		wantRun(t, concurrently(n, 21, 1), 1)
		wantRun(t, n.batch(1000), 22)
	})
	bubble(t, "the prefetch starts at a tenth, and only one", func(t *testing.T) {
		n := create(t, step(100), bigint)
		n.draw(9)
		equal(t, "writes after 9", n.store.Calls(faultstore.Swap), 1)
		n.draw(1)
		equal(t, "the next range", n.Stats().Next, segment.Range{First: 101, Last: 200, Size: 100, Left: 100})
		n.draw(99)
		equal(t, "writes after 109", n.store.Calls(faultstore.Swap), 2)
		equal(t, "the current range", n.Stats().Current, segment.Range{First: 101, Last: 200, Size: 100, Left: 91})
		equal(t, "issued", n.Stats().Issued, 109)
	})
	bubble(t, "in steady state nobody waits", func(t *testing.T) {
		n := create(t, segment.Config{}, bigint)
		n.store.SetFault(faultstore.Fault{Delay: 50 * time.Millisecond})
		for range 2000 {
			n.batch(10)
			time.Sleep(time.Millisecond)
		}
		equal(t, "waits", n.Stats().Waits, 1)
		time.Sleep(time.Second)
	})
	bubble(t, "prefetching goes on after a failure", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.draw(10)
		n.onSwap(faultstore.Fault{Outcome: faultstore.Fail})
		n.expect(11)
		equal(t, "the next range", n.Stats().Next, segment.Range{})
		for v := int64(12); v < 100; v++ {
			time.Sleep(time.Second)
			n.expect(v)
		}
		equal(t, "waits", n.Stats().Waits, 1)
	})
	bubble(t, "a slow reservation is not overtaken", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.draw(10)
		n.onSwap(faultstore.Fault{Delay: time.Second})
		wantRun(t, n.draw(50), 11)
	})
	bubble(t, "a batch sizes its reservation", func(t *testing.T) {
		n := create(t, segment.Config{}, bigint)
		got, err := n.Fill(ctx, make([]int64, 50_000))
		must(t, err)
		equal(t, "values from one Fill", got, 50_000)
	})
	bubble(t, "TryFill neither waits nor reserves when nothing is held", func(t *testing.T) {
		n := create(t, step(10), bigint)
		equal(t, "values", n.TryFill(make([]int64, 5)), 0)
		synctest.Wait()
		equal(t, "writes", n.store.Calls(faultstore.Swap), 0)
		n.expect(1)
		values := make([]int64, 50)
		equal(t, "values from both ranges", n.TryFill(values), 19)
		wantRun(t, values[:19], 2)
	})
	bubble(t, "a cancelled waiter costs no value", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.onSwap(faultstore.Fault{Delay: time.Second})
		short, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := n.Next(short)
		wantError(t, err, context.DeadlineExceeded)
		n.expect(1, 2)
	})
	bubble(t, "a lost reply abandons its range", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.onSwap(faultstore.Fault{Outcome: faultstore.LoseReply})
		n.expect(11)
	})
	bubble(t, "a write that lands late is never used", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.onSwap(faultstore.Fault{Outcome: faultstore.LandLate})
		time.AfterFunc(time.Microsecond, func() { equal(t, "writes landed", n.store.Land(), 1) })
		n.expect(11)
	})
	bubble(t, "a retry fences off a late write", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.onSwap(faultstore.Fault{Outcome: faultstore.LandLate})
		wantRun(t, n.draw(30), 1)
		equal(t, "writes landed", n.store.Land(), 0)
	})
	bubble(t, "blocks of INCREMENT 50 on two nodes never overlap", func(t *testing.T) {
		a := create(t, step(3), segment.Definition{Increment: 50, Min: 1, Max: math.MaxInt64})
		b := a.peer()
		var all []int64
		for i := range 40 {
			all = append(append(all, a.draw(i%4)...), b.draw(i%5)...)
		}
		slices.Sort(all)
		for i := 1; i < len(all); i++ {
			if all[i]-49 <= all[i-1] {
				t.Fatalf("the blocks of %d and %d overlap", all[i-1], all[i])
			}
		}
	})
}

func TestStep(t *testing.T) {
	bubble(t, "it adapts between its bounds, and ranges never overlap", func(t *testing.T) {
		def := bigint
		def.Cache = 20
		n := create(t, segment.Config{MinStep: 10, MaxStep: 100}, def)
		next := int64(2)
		n.expect(1)
		equal(t, "the first step", n.Stats().Step, 20)
		for _, round := range []struct {
			lasted time.Duration
			want   int64
		}{
			{time.Minute, 40}, {14 * time.Minute, 80}, {20 * time.Minute, 80}, {0, 100}, {0, 100},
			{31 * time.Minute, 50}, {time.Hour, 25}, {time.Hour, 20},
		} {
			for before := n.Stats(); n.Stats().Mark == before.Mark; next++ {
				time.Sleep(round.lasted / time.Duration(before.Step))
				n.expect(next)
			}
			equal(t, "the step after "+round.lasted.String(), n.Stats().Step, round.want)
		}
	})
	bubble(t, "at a steady rate it settles, and what is held outlasts 13 minutes", func(t *testing.T) {
		const tick = 10 * time.Second
		for _, perTick := range []int{13, 100, 170, 1000} {
			n := create(t, segment.Config{}, bigint)
			least, steps := 24*time.Hour, map[int64]bool{}
			for at := time.Duration(0); at < 5*time.Hour; at += tick {
				time.Sleep(tick)
				n.batch(perTick)
				if s := n.Stats(); at > time.Hour {
					least, steps[s.Step] = min(least, time.Duration(s.Current.Left+s.Next.Left)*tick/time.Duration(perTick)), true
				}
			}
			if least < 13*time.Minute || len(steps) != 1 {
				t.Errorf("at %d values in %v, it held as little as %v, with the steps %v", perTick, tick, least, steps)
			}
		}
	})
	bubble(t, "a crash costs at most 0.5% of a smallint, or one value", func(t *testing.T) {
		n := create(t, segment.Config{}, segment.Definition{Increment: 1, Min: 1, Max: math.MaxInt16, Cache: 5000})
		for last := int64(0); last < math.MaxInt16; {
			values := n.batch(int(min(math.MaxInt16-last, 1+last%61)))
			wantRun(t, values, last+1)
			last += int64(len(values))
			lost := n.peer().Stats().Mark.Value - last
			if lost > max(1, (math.MaxInt16-last)/200) {
				t.Fatalf("a crash after %d would lose %d values", last, lost)
			}
		}
		_, err := n.Next(ctx)
		equal(t, "the error", *wantErrorAs[*segment.ExhaustedError](t, err), segment.ExhaustedError{Limit: math.MaxInt16, Ascending: true})
	})
	bubble(t, "the crash bound holds after a large batch is cancelled", func(t *testing.T) {
		n := create(t, segment.Config{}, segment.Definition{Increment: 1, Min: 1, Max: 20_000})
		n.onSwap(faultstore.Fault{Delay: time.Second})
		short, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := n.Fill(short, make([]int64, 5000))
		wantError(t, err, context.DeadlineExceeded)
		n.draw(10)
		equal(t, "values a crash would lose", n.peer().Stats().Mark.Value-10, 19_990/200)
	})
	bubble(t, "MAXVALUE 4 CACHE 5", func(t *testing.T) {
		def := segment.Definition{Increment: 1, Min: 1, Max: 4, Cache: 5, Cycle: true}
		create(t, segment.Config{}, def).expect(1, 2, 3, 4, 1)
		def.Cycle = false
		values, err := create(t, segment.Config{}, def).drain()
		equal(t, "values", len(values), 4)
		equal(t, "the limit", wantErrorAs[*segment.ExhaustedError](t, err).Limit, 4)
	})
}

func TestOutage(t *testing.T) {
	for name, fault := range map[string]faultstore.Fault{
		"a store that fails": {Outcome: faultstore.Fail},
		"a store that hangs": {Delay: time.Hour},
	} {
		for mode, ordered := range map[string]bool{"": false, ", ordered": true} {
			bubble(t, name+mode, func(t *testing.T) {
				def, held := bigint, 19
				def.Ordered = ordered
				if ordered {
					held = 0
				}
				n := create(t, step(10), def)
				n.expect(1)
				n.store.SetFault(fault)
				began := time.Now()
				values, err := n.drain()
				equal(t, "values served from memory", len(values), held)
				wantError(t, err, segment.ErrUnavailable)
				equal(t, "the first wait", time.Since(began), 3*time.Second)
				for range 20 {
					time.Sleep(10 * time.Second)
					began = time.Now()
					_, err = n.Next(ctx)
					wantError(t, err, segment.ErrUnavailable)
					equal(t, "a later wait", time.Since(began), 0)
				}
				wantError(t, n.Stats().Err, segment.ErrUnavailable)

				n.store.SetHook(nil)
				time.Sleep(6 * time.Second)
				must(t, n.Stats().Err)
				n.expect(int64(held + 2))
			})
		}
	}
	bubble(t, "retries end when nobody asks", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
		_, err := n.Next(ctx)
		wantError(t, err, segment.ErrUnavailable)
		time.Sleep(2 * time.Minute)
		calls := n.store.Calls(faultstore.Get, faultstore.Swap)
		time.Sleep(time.Hour)
		equal(t, "store calls", n.store.Calls(faultstore.Get, faultstore.Swap), calls)
		n.store.SetHook(nil)
		n.expect(1)
	})
	bubble(t, "a failed Refresh or Set keeps the ranges", func(t *testing.T) {
		n := create(t, step(10), bigint)
		n.expect(1)
		n.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
		wantError(t, n.Refresh(ctx), segment.ErrUnavailable)
		wantError(t, n.Set(ctx, called(500)), segment.ErrUnavailable)
		n.expect(2)
	})
}

func TestOnReserve(t *testing.T) {
	bubble(t, "it hears of latency, failures and the end", func(t *testing.T) {
		var seen []segment.Reservation
		cfg := segment.Config{OnReserve: func(r segment.Reservation) { seen = append(seen, r) }}
		n := create(t, cfg, segment.Definition{Increment: -1, Min: -100, Max: 0})
		n.onSwap(faultstore.Fault{Outcome: faultstore.Fail, Delay: time.Second})
		n.draw(101)
		wantError(t, seen[0].Err, segment.ErrUnavailable)
		equal(t, "the latency", seen[0].Latency, time.Second)
		seen = slices.DeleteFunc(seen, func(r segment.Reservation) bool { return !r.NearEnd })
		equal(t, "warnings", len(seen), 1)
		equal(t, "the warning", seen[0], segment.Reservation{Key: key, Count: 1, Used: 0.9, NearEnd: true})
		equal(t, "used", n.Stats().Used, 1)
	})
}
