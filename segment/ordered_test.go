package segment_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
)

func TestOrderedIsLinearizableUnderFaults(t *testing.T) {
	for seed := range uint64(40) {
		if err := simulate(t, seed, func(w *world) { w.def.Ordered, w.faultPct = true, 15 }).check(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	plain := simulate(t, 1, func(w *world) { w.def.Ordered, w.maxStep = false, 200 })
	wantError(t, plain.checkRealTime(), errNotRealTimed)
}

func TestOrdered(t *testing.T) {
	def := bigint
	def.Ordered = true

	bubble(t, "concurrent callers share a write", func(t *testing.T) {
		n := create(t, segment.Config{Exclusive: true}, def)
		n.store.SetFault(faultstore.Fault{Delay: time.Millisecond})
		wantRun(t, concurrently(n, 64, 50), 1)
		if writes := n.store.Calls(faultstore.Swap); writes > 2*50+1 {
			t.Fatalf("64 callers took %d writes for 50 values each", writes)
		}
	})
	bubble(t, "a caller does not get the value of a write sent before it came", func(t *testing.T) {
		a := create(t, segment.Config{}, def)
		b := a.peer()
		reply := make(chan struct{})
		a.onSwap(faultstore.Fault{HoldReply: reply})
		quitter, quit := context.WithCancel(ctx)
		go func() { _, _ = a.Next(quitter) }()
		synctest.Wait()
		quit()
		b.expect(2)
		time.AfterFunc(time.Second, func() { close(reply) })
		a.expect(3)
	})
	bubble(t, "a busy node does not starve the others", func(t *testing.T) {
		first := create(t, segment.Config{}, def)
		var wg sync.WaitGroup
		for i, n := range []*node{first, first.peer(), first.peer()} {
			// Each is busy for longer than Wait, and some are farther from the store.
			n.store.SetFault(faultstore.Fault{Delay: 5*time.Millisecond + time.Duration(i)*1013*time.Microsecond})
			wg.Go(func() { concurrently(n, 2, 700) })
		}
		wg.Wait()
	})
}
