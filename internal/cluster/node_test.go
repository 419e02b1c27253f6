package cluster

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
)

func TestNodesComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0, 0, 0)
		a := members[3]
		pass(time.Minute)
		nodes, _ := a.Nodes(t.Context())
		for _, n := range nodes {
			if age := time.Since(n.Reported); age > beatInterval+2*minPoll || n.Self != (n.Address == a.cfg.Address) {
				t.Errorf("%+v is %s old", n, age)
			}
		}
		for _, m := range members {
			m.cut()
		}
		pass(2 * time.Minute)
		for _, m := range members {
			m.heal()
		}
		a.wantNodes(4, 4) // an outage kills nobody

		if err := members[1].Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		a.wantNodes(3, 3)
		members[0].crash() // the surveyor
		pass(15 * time.Second)
		a.wantNodes(2, 3)
		a.broadcast(0, "x")
		pass(time.Minute)
		a.wantNodes(2, 2)
	})
}

func TestStartAfterTheWholeClusterDied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		for _, m := range joined(t, s, 0, 0, 0) {
			m.crash()
		}
		pass(time.Hour)
		a := joined(t, s, 0)[0]
		a.wantNodes(1, 1)
		wantDrifted(t, []*member{a})
	})
}

// holder is a generator that only has a name.
type holder string

func (h holder) Status() snowflake.Status {
	return snowflake.Status{Holder: string(h), Workers: []int{7}}
}
func (holder) Suspend(error)         {}
func (holder) ConfirmTime(time.Time) {}

func TestNobodyWaitsForAProcessThatWasReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		members := joined(t, s, 0, 0)
		members[1].Attach(holder("h"))
		pass(time.Second)
		members[1].crash()
		joined(t, s, 0)[0].Attach(holder("h"))
		pass(minPoll)
		members[0].broadcast(0, "x")
	})
}

func TestNodeWithoutAStore(t *testing.T) {
	n, err := Join(t.Context(), Config{Address: "here"})
	if err != nil {
		t.Fatal(err)
	}
	n.Attach(holder("h"))
	lagging, err1 := n.Broadcast(t.Context(), "x")
	nodes, err2 := n.Nodes(t.Context())
	if err := errors.Join(err1, err2, n.Drifted(), n.Close(t.Context())); err != nil || lagging != nil ||
		len(nodes) != 1 || !slices.Equal(nodes[0].Workers, []int{7}) {
		t.Errorf("got %v, %+v, %v", lagging, nodes, err)
	}
}

func TestDamagedAndNewerRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		write := func(key, value string) {
			r, _ := s.Get(t.Context(), key)
			if _, err := storekit.Put(t.Context(), s, key, []byte(value), r.Version); err != nil {
				t.Fatal(err)
			}
		}
		a := joined(t, s, 0)[0]
		write(boardKey, `{"format":1,"changes":7}`)
		write(reportPrefix+"junk", `[]`)
		pass(2 * beatInterval)
		a.wantHeard(everything)
		a.wantNodes(1, 1)

		write(boardKey, `{"format":2}`)
		if _, err := Join(t.Context(), Config{Store: s}); !errors.Is(err, errNewerFormat) {
			t.Errorf("got %v", err)
		}
	})
}

// TestStoreLoad counts what idle nodes, each with a generator, ask of the store.
// SEQWIRE_LOAD_NODES sets how many there are.
func TestStoreLoad(t *testing.T) {
	count := smallCluster + 2
	if n, err := strconv.Atoi(os.Getenv("SEQWIRE_LOAD_NODES")); err == nil {
		count = n
	}
	synctest.Test(t, func(t *testing.T) {
		s, members := faultstore.New(), make([]*member, count)
		var calls [faultstore.Delete + 1]atomic.Int64
		var wg sync.WaitGroup
		for i := range members {
			m := newMember(t, s, 0)
			members[i] = m
			m.store.SetHook(func(op faultstore.Op) faultstore.Fault {
				calls[op.Kind].Add(1)
				return faultstore.Fault{Delay: time.Millisecond}
			})
			wg.Go(func() {
				layout := snowflake.DefaultLayout()
				layout.EpochMillis = 0 // a bubble starts in 2000
				m.join()
				g, err := snowflake.Open(t.Context(), snowflake.Config{Store: m.store, Shared: true, Layout: layout, Clock: m.clock})
				if err != nil {
					t.Error(err)
					return
				}
				t.Cleanup(func() { _ = g.Close(m.t.Context()) })
				m.Attach(g)
			})
			time.Sleep(max(20*time.Second/time.Duration(count), 50*time.Millisecond))
		}
		wg.Wait()
		pass(10 * time.Second)

		const seconds = 30
		for i := range calls {
			calls[i].Store(0)
		}
		pass(seconds * time.Second)
		rate := func(kind faultstore.Kind) float64 { return float64(calls[kind].Load()) / seconds }
		gets, lists, writes := rate(faultstore.Get), rate(faultstore.List), rate(faultstore.Swap)+rate(faultstore.Create)+rate(faultstore.Delete)
		b, _ := s.Get(t.Context(), boardKey)
		r, _ := s.Get(t.Context(), reportPrefix+members[0].id)
		t.Logf("%d nodes, each second: %.0f reads, %.0f writes, %.2f lists; the board has %d bytes, a report %d", count, gets, writes, lists, len(b.Value), len(r.Value))
		if gets > min(11*float64(count), 1500) || writes > float64(count) || lists > 0.4 {
			t.Error("that is too many")
		}

		_, took := members[0].broadcast(0, "x")
		t.Logf("a broadcast took %s", took)
		for _, m := range members[1:] {
			m.wantHeard("x")
		}
		start := time.Now()
		members = append(members, joined(t, s, time.Minute)...)
		t.Logf("a node joined in %s", time.Since(start))
		wantDrifted(t, members, count)
	})
}
