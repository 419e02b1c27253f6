package snowflake

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func (m *machine) reserveFor(holder string) (DatabaseWorker, error) {
	return m.ReserveForDatabase(context.Background(), DatabaseRequest{Holder: holder, Database: "shop", Clock: m.clock.now()})
}

func (m *machine) mustReserveFor(holder string) DatabaseWorker {
	m.t.Helper()
	w, err := m.reserveFor(holder)
	if err != nil {
		m.t.Fatal(err)
	}
	return w
}

func TestADatabasesLeadGrowsFromAMinuteToADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		first := m.mustReserveFor("a")
		for _, c := range []struct{ after, lead time.Duration }{{0, time.Minute}, {time.Hour, 61 * time.Minute}, {30 * time.Hour, 24 * time.Hour}} {
			m.clock.step(c.after)
			m.ConfirmTime(m.clock.now())
			if w := m.mustReserveFor("a"); w.Worker != first.Worker || w.Ceiling.Sub(m.clock.now()) != c.lead {
				t.Errorf("after %s more: %+v, want worker %d for %s", c.after, w, first.Worker, c.lead)
			}
		}
		if w := m.mustReserveFor("a's copy"); w.Worker == first.Worker || w.Ceiling.Sub(m.clock.now()) != time.Minute {
			t.Errorf("the copy got %+v", w)
		}
		pass(2 * time.Minute)
		if held, err := m.DatabaseWorkers(t.Context()); err != nil || len(held) != 1 || held[0].Worker != first.Worker {
			t.Errorf("listed %+v, %v", held, err)
		}
	})
}

func TestWhichWorkersDatabasesGet(t *testing.T) {
	four := millisecondLayout(41, 1, 1, 12)
	for name, c := range map[string]struct {
		cfg  Config
		want []int // with the node's own
	}{
		"a store of its own":     {Config{Layout: four}, []int{0, 1, 2, 3}},
		"pinned, and not shared": {Config{Layout: four, WorkerID: new(2)}, []int{2}},
		"pinned":                 {Config{Layout: four, Shared: true, WorkerID: new(2)}, []int{0, 1, 2, 3}},
		"datacenter":             {Config{Layout: four, Shared: true, Datacenter: new(1)}, []int{2, 3}},
		"avoided":                {Config{Layout: four, Shared: true, Avoid: []int{0, 2}}, []int{1, 3}},
	} {
		bubble(t, name, func(t *testing.T) {
			m := started(t, faultstore.New(), c.cfg)
			pass(2 * idleAfter) // an idle node lets its ceiling pass, and keeps its worker
			got := m.Status().Workers
			for len(got) < len(c.want) {
				got = append(got, m.mustReserveFor(strconv.Itoa(len(got))).Worker)
			}
			if slices.Sort(got); !slices.Equal(got, c.want) {
				t.Errorf("got %v, want %v", got, c.want)
			}
			_, err := m.reserveFor("one too many")
			wantError(t, err, ErrNoWorker)
		})
	}
}

func TestDatabasesLeaveWorkersForNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		m := started(t, s, smallPool(4))
		var last DatabaseWorker
		for i := range 13 {
			last = m.mustReserveFor(strconv.Itoa(i))
		}
		_, err := m.reserveFor("one too many")
		wantError(t, err, ErrNoWorker, "16")

		pinned := newMachine(t, s, smallPool(4))
		pinned.cfg.WorkerID = &last.Worker
		wantError(t, pinned.start(), ErrNoWorker, "held by database shop")
		started(t, s, smallPool(4))
		started(t, s, smallPool(4))
		wantError(t, newMachine(t, s, smallPool(4)).start(), ErrNoWorker)

		pass(time.Minute + time.Millisecond)
		pinned.mustStart()
		if at := pinned.parts(pinned.next()).Time; !at.After(last.Ceiling) {
			t.Errorf("the node issued at %s, under the database's ceiling of %s", at, last.Ceiling)
		}
	})
}

func TestARestartedNodeLeavesDatabasesTheirWorkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{})
		own, lent := m.Status().Workers[0], m.mustReserveFor("a")
		pass(55 * time.Second)
		m.mustClose()
		m.mustStart()
		if p := m.parts(m.next()); p.Worker != own || !p.Time.Before(lent.Ceiling) {
			t.Errorf("got %+v, want worker %d with no wait", p, own)
		}
		m.mustClose()
		m.cfg.WorkerID = &lent.Worker
		wantError(t, m.start(), ErrNoWorker, "held by database shop")
	})
}

func TestNodesThatAreAskedAtOnceGiveOneWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		var asked sync.WaitGroup
		nodes := []*machine{started(t, s, Config{Shared: true}), started(t, s, Config{Shared: true})}
		for _, m := range slices.Repeat(nodes, 3) {
			m.store.SetFault(faultstore.Fault{Delay: time.Millisecond})
			asked.Go(func() { _, _ = m.reserveFor("a") })
		}
		asked.Wait()
		if held, err := nodes[0].DatabaseWorkers(t.Context()); err != nil || len(held) != 1 {
			t.Errorf("listed %+v, %v", held, err)
		}
	})
}

func TestNoWorkerOnAWrongClockOrALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := started(t, faultstore.New(), Config{Shared: true})
		for _, off := range []time.Duration{-11 * time.Second, 11 * time.Second} {
			_, err := m.ReserveForDatabase(t.Context(), DatabaseRequest{Holder: "a", Database: "shop", Clock: m.clock.now().Add(off)})
			wantError(t, err, ErrNoWorker, "clock")
		}
		m.Suspend(ErrClockBehind)
		_, err := m.reserveFor("a")
		wantError(t, err, ErrSuspended)
		m.Suspend(nil)

		m.store.SetHook(func(op faultstore.Op) (f faultstore.Fault) {
			if op.Write() {
				f.Outcome = faultstore.LoseReply
			}
			return f
		})
		_, err = m.reserveFor("a")
		wantError(t, err, ErrUnavailable)
		m.storeUp()
		m.mustReserveFor("a")
		if held, _ := m.DatabaseWorkers(t.Context()); len(held) != 1 {
			t.Errorf("the retry took another worker: %+v", held)
		}
	})
}

// notebook is a witness that stops when the test says so.
type notebook struct {
	mu    sync.Mutex
	notes []Reservation
	stop  atomic.Bool
}

func (n *notebook) Note(_ context.Context, r Reservation, _ bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notes = append(n.notes, r)
	return nil
}

func (n *notebook) Lost(error) { n.stop.Store(true) }

func (n *notebook) Stopped() error {
	if n.stop.Load() {
		return ErrStoreRewound
	}
	return nil
}

func TestRestoreKeepsADatabasesTimeFromOthers(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s, witness := faultstore.New(), new(notebook)
			m := newMachine(t, s, Config{Shared: shared, Layout: millisecondLayout(41, 0, 1, 12), Witness: witness})
			if shared {
				m.disk = &memDisk{}
			}
			m.mustStart()
			backup := s.Snapshot()
			lent := m.mustReserveFor("a")
			m.crash()
			s.Restore(backup)

			witness.stop.Store(true)
			m.mustStart()
			_, err := m.reserveFor("b")
			wantError(t, err, ErrStoreRewound)
			if err := m.Restore(t.Context(), witness.notes, witness.notes); err != nil {
				t.Fatal(err)
			}
			m.mustClose()
			witness.stop.Store(false)
			m.mustStart()
			if worker := m.parts(m.next()).Worker; worker == lent.Worker {
				t.Errorf("the node took the database's worker %d", worker)
			}
			_, err = m.reserveFor("b")
			wantError(t, err, ErrNoWorker)
			if held, _ := m.DatabaseWorkers(t.Context()); len(held) != 1 || !held[0].Ceiling.Equal(lent.Ceiling) {
				t.Errorf("listed %+v, want %+v", held, lent)
			}
		})
	}
}
