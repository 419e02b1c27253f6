package snowflake

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func TestQuietIDsSpreadEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		const n = 40 * 1024
		ids := make([]int64, n)
		for i := range ids {
			time.Sleep(time.Millisecond)
			ids[i] = m.next()
		}
		for _, modulus := range []int64{2, 16, 1024} {
			counts := make([]float64, modulus)
			for _, id := range ids {
				counts[id%modulus]++
			}
			chiSquare, mean := 0.0, float64(n/modulus)
			for _, c := range counts {
				chiSquare += (c - mean) * (c - mean) / mean
			}
			// A fair source passes all but once in far more than a billion runs.
			if chiSquare > 1.5*float64(modulus)+60 {
				t.Errorf("id %% %d is uneven: chi-square %.0f", modulus, chiSquare)
			}
		}
		counting := 0
		for i := 1; i < n; i++ {
			if (ids[i]-ids[i-1])%1024 == 1 {
				counting++
			}
		}
		if counting > n/100 {
			t.Errorf("%d of %d sequences count up from the last", counting, n)
		}
	})
}

func TestBurstGetsEverySlot(t *testing.T) {
	for name, c := range map[string]struct {
		workers, batch int
		nap            time.Duration // the caller's, after every 20 batches
	}{
		"one at a time":  {1, 1, 0},
		"batches":        {1, 1000, 0},
		"a late caller":  {1, 1000, 3 * time.Millisecond},
		"three workers":  {3, 1000, 0},
		"one huge batch": {2, 100_000, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			m := started(t, faultstore.New(), Config{Workers: c.workers})
			perTick, last, buffer := map[int64]int{}, int64(0), make([]int64, c.batch)
			for calls := 1; len(perTick) < 12; calls++ {
				n, err := m.Fill(t.Context(), buffer)
				if err != nil {
					t.Fatal(err)
				}
				for _, id := range buffer[:n] {
					if id <= last {
						t.Fatalf("%d follows %d", id, last)
					}
					last = id
					perTick[id>>22]++
				}
				if lag := m.clock.now().Sub(m.parts(last).Time); lag < 0 || lag > maxBurstLag+time.Millisecond {
					t.Fatalf("an ID is %s behind the clock", lag)
				}
				if calls%20 == 0 {
					time.Sleep(c.nap)
				}
			}
			for tick := last>>22 - 10; tick < last>>22; tick++ {
				if perTick[tick] != 4096*c.workers {
					t.Errorf("a millisecond got %d IDs, want %d", perTick[tick], 4096*c.workers)
				}
			}
			pass(maxBurstLag + time.Millisecond)
			if got := m.parts(m.nextAfter(last)).Time; !got.Equal(m.clock.now()) {
				t.Errorf("after the burst an ID is of %s at %s", got, m.clock.now())
			}
		})
	}
}

func TestConcurrentCallersOnTheSystemClock(t *testing.T) {
	g, err := Open(t.Context(), Config{Store: faultstore.New(), Workers: 2})
	if err != nil {
		t.Fatal(err)
	}
	got := make([][]int64, 8)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			buffer := make([]int64, 1+i*50)
			for len(got[i]) < 10_000 {
				n, err := g.Fill(t.Context(), buffer)
				if err != nil {
					t.Error(err)
					return
				}
				got[i] = append(got[i], buffer[:n]...)
			}
			if !slices.IsSorted(got[i]) {
				t.Error("one caller's IDs are out of order")
			}
		})
	}
	wg.Wait()
	all := slices.Concat(got...)
	slices.Sort(all)
	if distinct := len(slices.Compact(all)); distinct != len(all) || g.Status().Issued != uint64(len(all)) {
		t.Errorf("%d IDs, %d distinct, %d counted", len(all), distinct, g.Status().Issued)
	}
	if err := errors.Join(g.Close(t.Context()), g.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	_, err = g.Next(t.Context())
	wantError(t, err, ErrClosed)
}

func TestIssuingCostsNoAllocationAndOneClockReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{Shared: true})
		buffer, ctx := make([]int64, 3000), context.Background()
		before := m.clock.reads.Load()
		if n := m.TryFill(buffer); n != len(buffer) || m.clock.reads.Load() != before+1 {
			t.Errorf("%d IDs took %d readings", n, m.clock.reads.Load()-before)
		}
		if allocs := testing.AllocsPerRun(200, func() {
			m.TryFill(buffer)
			_, _ = m.Fill(ctx, buffer)
			_, _ = m.Next(ctx)
		}); allocs != 0 {
			t.Errorf("%v allocations", allocs)
		}
	})
}

func TestTimeBitsRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMachine(t, faultstore.New(), Config{})
		m.clock.step(DefaultLayout().End().Sub(today) - time.Second)
		m.mustStart()
		m.wantLog("run out")
		pass(999 * time.Millisecond)
		if id := m.next(); id>>22 != 1<<41-1 {
			t.Errorf("the last millisecond gave %d", id)
		}
		pass(time.Millisecond)
		m.refuses(ErrExhausted, "2080-07-10")
		m.crash()
		wantError(t, m.start(), ErrExhausted)
	})
}

func TestSuspend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{Shared: true})
		last, ceiling, drift := m.next(), m.Status().Ceiling, errors.New("drift")
		m.Suspend(drift)
		m.refuses(ErrSuspended)
		pass(time.Minute)
		m.refuses(drift)
		if !m.Status().Ceiling.Equal(ceiling) {
			t.Error("a suspended generator reserved time")
		}
		m.Suspend(nil)
		m.nextAfter(last)
	})
}

func TestWaitForTheStoreIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		hung := make(chan struct{})
		m.store.SetFault(faultstore.Fault{Hold: hung})
		pass(2 * shortLead)
		if n := m.TryFill(make([]int64, 1)); n != 0 {
			t.Fatal("issued above the ceiling")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := m.Next(ctx)
		wantError(t, err, context.DeadlineExceeded)
		_, err = m.Next(t.Context())
		wantError(t, err, ErrUnavailable, "not answered")
		close(hung)
		m.next()
	})
}
