package cluster

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func TestBroadcastIsHandledEverywhereWhenItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		a := joined(t, s, 0)[0]
		if _, took := a.broadcast(0, "alone"); took > 3*time.Millisecond {
			t.Errorf("alone, it took %s", took)
		}
		// A wrong clock, either way, does not make a node look dead.
		others := joined(t, s, 0, -time.Hour, time.Hour)
		pass(time.Minute)
		for i, limit := range []time.Duration{200 * time.Millisecond, 50 * time.Millisecond} {
			if _, took := a.broadcast(0, "x", "y"); took > limit {
				t.Errorf("broadcast %d took %s", i, took)
			}
			for _, m := range others {
				m.wantHeard("x", "y")
			}
		}
		a.wantHeard()
	})
}

func TestConcurrentBroadcastsAreAllHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0, 0, 0)
		var wg sync.WaitGroup
		var want []string
		for i := range 60 {
			want = append(want, fmt.Sprint(i))
			wg.Go(func() { members[1+i%3].broadcast(0, fmt.Sprint(i)) })
		}
		wg.Wait()
		members[0].wantHeard(want...)
	})
}

func TestLaggingNodeIsNamedAndCatchesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0, 0)
		a, b := members[0], members[1]
		for _, fault := range []struct{ begin, end func() }{
			{b.cut, b.heal},
			{func() { b.failWith(errors.New("no")) }, func() { b.failWith(nil) }},
		} {
			fault.begin()
			lagging, took := a.broadcast(1, "x")
			if !strings.Contains(fmt.Sprint(lagging), b.cfg.Address) || took > 2*ackWait {
				t.Errorf("after %s, lagging: %q", took, lagging)
			}
			fault.end()
			pass(2 * retryInterval)
			b.wantHeard("x")
		}
	})
}

func TestNodeThatMissedChangesReloadsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0)
		a, b := members[0], members[1]
		b.cut()
		pass(2 * time.Minute)
		a.wantNodes(1, 1)
		for i := range maxChanges + 1 {
			a.broadcast(0, fmt.Sprint(i))
		}
		b.heal()
		pass(2 * retryInterval)
		b.wantHeard(everything)
		a.wantNodes(2, 2)

		many := make([]string, maxSubjects+1)
		for i := range many {
			many[i] = fmt.Sprint(i)
		}
		a.broadcast(0, many...)
		b.wantHeard(everything)
	})
}

func TestFailedBroadcastIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0)
		a, b := members[0], members[1]
		a.cut()
		if _, err := a.Broadcast(t.Context(), "x"); !errors.Is(err, faultstore.ErrInjected) {
			t.Errorf("got %v", err)
		}
		pass(time.Second)
		a.heal()
		pass(time.Second)
		b.wantHeard("x")
	})
}

func TestRewoundStoreMakesEveryNodeReload(t *testing.T) {
	for _, wipe := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := faultstore.New()
			members := joined(t, s, 0, 0)
			a, b := members[0], members[1]
			backup := s.Snapshot()
			if wipe {
				backup = faultstore.Snapshot{}
			}
			pass(time.Minute)
			a.broadcast(0, "x")
			a.broadcast(0, "y")
			b.wantHeard("x", "y")
			s.Restore(backup)
			pass(time.Second)
			a.wantHeard(everything)
			b.wantHeard(everything)

			b.failWith(errors.New("no")) // old acknowledgements must not count
			a.broadcast(1, "z")
		})
	}
}

func TestJoinWhileTheStoreIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		a, b := joined(t, s, 0)[0], newMember(t, s, time.Hour)
		b.store.SetFault(faultstore.Fault{Hold: make(chan struct{})})
		start := time.Now()
		b.join()
		if took := time.Since(start); took > storeTimeout {
			t.Errorf("Join took %s", took)
		}
		b.heal()
		pass(3 * beatInterval)
		b.wantHeard(everything)
		a.wantNodes(2, 2)
		wantDrifted(t, []*member{a, b}, 1)
	})
}

// The handler can reach the store before the node first reads the board.
func TestChangeBeforeTheFirstReadOfTheBoardIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := faultstore.New()
		first, late := joined(t, s, 0)[0], newMember(t, s, 0)
		late.cut()
		late.join()
		pass(time.Second)
		late.mu.Lock()
		late.heard = nil
		late.mu.Unlock()

		first.broadcast(0, "orders")
		late.heal()
		pass(time.Second)
		late.wantHeard(everything)
	})
}
