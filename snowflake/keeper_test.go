package snowflake

import (
	"context"
	"os"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// smallPool returns a shared config with 1<<bits workers.
func smallPool(bits int) Config {
	return Config{Shared: true, Layout: millisecondLayout(41, 0, bits, 12)}
}

func TestCrashLoopServesSoonAndStaysWithTheClock(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			m := newMachine(t, faultstore.New(), Config{Shared: shared})
			if shared {
				m.disk = &memDisk{}
			}
			var last int64
			workers := map[int]bool{}
			for i := range 50 {
				start := time.Now()
				m.mustStart()
				if i%3 == 0 { // killed before it has served
					m.crash()
					m.mustStart()
				}
				last = m.nextAfter(last)
				if p := m.parts(last); time.Since(start) > shortLead+time.Millisecond || p.Time.After(m.clock.now()) {
					t.Fatalf("start %d took %s, and gave an ID of %s at %s", i, time.Since(start), p.Time, m.clock.now())
				}
				workers[m.parts(last).Worker] = true
				pass(time.Duration(i) * 17 * time.Millisecond)
				last = m.nextAfter(last)
				m.crash()
			}
			if len(workers) != 1 {
				t.Errorf("used workers %v", workers)
			}
		})
	}
}

func TestCleanRestartWaitsOneTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{WorkerID: new(9)})
		last := m.next()
		m.mustClose()
		m.cfg.WorkerID = new(3) // IDs increase even so
		m.mustStart()
		if got := m.parts(m.nextAfter(last)).Time; !got.Equal(today.Add(time.Millisecond)) {
			t.Errorf("the next ID is of %s", got)
		}
	})
}

func TestIdleGeneratorWritesNothingAndBusyOneNeverWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		pass(idleAfter + time.Second)
		calls := m.store.Calls(faultstore.Get, faultstore.Swap)
		pass(time.Hour)
		if more := m.store.Calls(faultstore.Get, faultstore.Swap) - calls; more != 0 || m.Status().Err != nil {
			t.Fatalf("idle: %d calls, status %+v", more, m.Status())
		}
		m.store.SetFault(faultstore.Fault{Delay: 50 * time.Millisecond})
		m.next()
		for range 1000 {
			pass(13 * time.Millisecond)
			if m.TryFill(make([]int64, 1)) != 1 {
				t.Fatal("had to wait for the store")
			}
		}
	})
}

func TestLeadGrowsAndRidesOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{Shared: true})
		if lead := m.Status().Lead; lead != 30*time.Second {
			t.Errorf("the first lead is %s", lead)
		}
		pass(time.Hour)
		if lead := m.Status().Lead; lead > 15*time.Minute || lead < 14*time.Minute {
			t.Errorf("after an hour the lead is %s", lead)
		}
		m.storeDown()
		pass(14 * time.Minute)
		last := m.next()
		pass(time.Minute + time.Millisecond)
		start := time.Now()
		m.refuses(ErrUnavailable, "injected")
		if time.Since(start) > 0 {
			t.Error("did not fail at once")
		}
		m.storeUp()
		pass(retryInterval)
		m.nextAfter(last)
	})
}

func TestUnknownOutcomeGrantsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{Shared: true})
		worker := m.parts(m.next()).Worker
		m.store.SetHook(func(op faultstore.Op) faultstore.Fault {
			if op.Write() {
				return faultstore.Fault{Outcome: faultstore.LoseReply}
			}
			return faultstore.Fault{}
		})
		pass(31 * time.Second)
		m.refuses(ErrUnavailable)
		m.storeUp()
		pass(retryInterval)
		if got := m.parts(m.next()).Worker; got != worker {
			t.Errorf("worker %d became %d", worker, got)
		}
	})
}

func TestNodesThatStartTogetherGetTheirOwnWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		machines := make([]*machine, 8)
		var wg sync.WaitGroup
		for i := range machines {
			m := newMachine(t, s, smallPool(3))
			m.store.SetFault(faultstore.Fault{Delay: time.Millisecond})
			machines[i] = m
			wg.Go(func() {
				if err := m.start(); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		workers := map[int]bool{}
		for _, m := range machines {
			workers[m.parts(m.next()).Worker] = true
		}
		if len(workers) != 8 {
			t.Errorf("workers %v", workers)
		}

		ninth := newMachine(t, s, smallPool(3))
		wantError(t, ninth.start(), ErrNoWorker, "pool of 8", "2026-05-22T00:00:30", "in 30s")
		machines[5].mustClose()
		ninth.mustStart()
	})
}

func TestNewIdentitiesDoNotExhaustThePool(t *testing.T) {
	// A claim lists the whole pool, so the default one waits for the long run. One
	// of 16 is also the harder case: the crashes keep about 11 of them taken.
	pools := []Config{smallPool(4)}
	if os.Getenv("SEQWIRE_SIM_RUNS") != "" {
		pools = append(pools, Config{Shared: true})
	}
	for _, pool := range pools {
		synctest.Test(t, func(t *testing.T) {
			s, seen := faultstore.New(), map[int64]bool{}
			for i := range 2000 {
				m := started(t, s, pool)
				id := m.next()
				if seen[id] {
					t.Fatalf("start %d repeated %d", i, id)
				}
				seen[id] = true
				if i%4 == 0 {
					m.mustClose()
				}
				m.crash()
				time.Sleep(2 * time.Second)
			}
		})
	}
}

func TestPausedNodeLosesItsWorkerHarmlessly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		a := started(t, s, smallPool(0))
		paused := make(chan struct{})
		a.store.SetFault(faultstore.Fault{Hold: paused})
		b := newMachine(t, s, smallPool(0))
		b.clock.step(31 * time.Second) // to B, the ceiling has passed already
		b.mustStart()
		first := b.next()

		// A goes on up to its ceiling, below all of B's, and no further.
		buffer := make([]int64, 4096)
		for range 40 {
			if n := a.TryFill(buffer); n > 0 && buffer[n-1] >= first {
				t.Fatalf("A issued %d, and B %d", buffer[n-1], first)
			}
			pass(time.Second)
		}
		close(paused)
		pass(sharedInterval)
		a.refuses(ErrNoWorker)

		b.clock.step(-31 * time.Second)
		last := b.next()
		b.mustClose()
		pass(40 * time.Second)
		a.nextAfter(last)
	})
}

func TestChoiceOfWorkers(t *testing.T) {
	for name, c := range map[string]struct {
		cfg  Config
		want []int
	}{
		"datacenter":             {Config{Layout: millisecondLayout(41, 2, 1, 12), Datacenter: new(2), Workers: 2}, []int{4, 5}},
		"pinned":                 {Config{Shared: true, WorkerID: new(1023)}, []int{1023}},
		"pinned in a datacenter": {Config{Shared: true, Datacenter: new(11), WorkerID: new(26), Workers: 2}, []int{378, 379}},
		"avoided":                {Config{Shared: true, Layout: millisecondLayout(41, 0, 2, 12), Avoid: []int{0, 2}, Workers: 2}, []int{1, 3}},
	} {
		bubble(t, name, func(t *testing.T) {
			m := started(t, faultstore.New(), c.cfg)
			if got := m.Status().Workers; !slices.Equal(got, c.want) || m.parts(m.next()).Worker != c.want[0] {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func TestBadConfig(t *testing.T) {
	future := DefaultLayout()
	future.EpochMillis = today.Add(time.Hour).UnixMilli()
	for words, cfg := range map[string]Config{
		"worker 1024 is outside 0 to 1023": {WorkerID: new(1024)},
		"worker -1 is outside":             {WorkerID: new(-1)},
		"worker 32 is outside 0 to 31":     {Datacenter: new(0), WorkerID: new(32)},
		"datacenter 32 is outside":         {Datacenter: new(32)},
		"both pinned and to be avoided":    {WorkerID: new(4), Workers: 2, Avoid: []int{5}},
		"to be avoided, is outside":        {Avoid: []int{1024}},
		"allow only 1":                     {WorkerID: new(1023), Workers: 2},
		"1 to 64 workers":                  {Workers: -1},
		"outage budget":                    {OutageBudget: time.Millisecond},
		"ClockPolicy(7)":                   {ClockPolicy: 7},
		"at least 1 bit":                   {Layout: Layout{TimeBits: 41}},
		"behind the snowflake epoch":       {Layout: future},
	} {
		bubble(t, words, func(t *testing.T) {
			m := newMachine(t, faultstore.New(), cfg)
			wantError(t, m.start(), nil, words)
			if m.store.Calls(faultstore.Create) != 0 {
				t.Error("a refused start wrote to the store")
			}
		})
	}
}

func TestPinnedWorkerIsNotTakenFromALiveNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, cfg := faultstore.New(), Config{Shared: true, WorkerID: new(7)}
		a, b := started(t, s, cfg), newMachine(t, s, cfg)
		pass(time.Minute)
		wantError(t, b.start(), ErrNoWorker, "worker 7 is held", stamp(a.Status().Ceiling))
		last := a.next()
		a.mustClose()
		b.mustStart()
		b.nextAfter(last)
	})
}

func TestLayoutAndEpochCannotChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		m.mustClose()
		m.cfg.Layout = presets["js53"]
		wantError(t, m.start(), ErrLayoutChanged, DefaultLayout().String(), presets["js53"].String())
		m.cfg.Layout = DefaultLayout()
		m.cfg.Layout.EpochMillis++
		wantError(t, m.start(), ErrLayoutChanged, "1288834974657", "1288834974658")
	})
}

func TestDamagedRecordsAreErrors(t *testing.T) {
	for name, c := range map[string]struct{ key, value, words string }{
		"no layout":    {layoutKey, "", "no snowflake/layout"},
		"newer layout": {layoutKey, `{"format":2}`, "upgrade"},
		"not JSON":     {workerKey(0), `{"format":1,"wor`, "damaged"},
		"no format":    {workerKey(0), `{}`, "no format"},
		"no ceiling":   {workerKey(0), `{"format":1,"worker":0,"floor":"2020-01-01T00:00:00Z"}`, "ceiling"},
	} {
		bubble(t, name, func(t *testing.T) {
			s, ctx := faultstore.New(), context.Background()
			m := started(t, s, Config{WorkerID: new(0)})
			m.crash()
			r, err := s.Get(ctx, c.key)
			if c.value == "" && err == nil {
				err = s.Delete(ctx, c.key, r.Version)
			} else if err == nil {
				_, err = s.Swap(ctx, c.key, []byte(c.value), r.Version)
			}
			if err != nil {
				t.Fatal(err)
			}
			wantError(t, m.start(), ErrDamaged, c.words)
		})
	}
}

func TestRewoundStoreStopsTheGenerator(t *testing.T) {
	for _, name := range []string{"restored", "wiped", "wiped and claimed"} {
		bubble(t, name, func(t *testing.T) {
			s := faultstore.New()
			m := newMachine(t, s, smallPool(0))
			m.disk = &memDisk{}
			m.mustStart()
			var backup faultstore.Snapshot
			if name == "restored" {
				backup = s.Snapshot()
			}
			pass(time.Minute)
			last := m.next()
			s.Restore(backup)
			var other *machine
			if name == "wiped and claimed" {
				other = newMachine(t, s, smallPool(0))
				other.clock.step(time.Hour) // so that its ceiling is above the lost one
				other.mustStart()
			}
			pass(sharedInterval)
			m.refuses(ErrStoreRewound, "stop every node")
			if other == nil {
				m.crash()
				m.mustStart()
				m.nextAfter(last)
			}
		})
	}
}
