package registry

import (
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// A commit writes its counters from goroutines of its own.
func TestPanicOnAGoroutineOfACommitFailsOnlyThatCommit(t *testing.T) {
	var caught atomic.Int32
	defer panics.Watch(slog.New(slog.DiscardHandler), func() { caught.Add(1) })()
	n := newFleet(t).start()
	must(t, n.tx(create("before", 1)))
	n.link.SetHook(func(op faultstore.Op) faultstore.Fault {
		if op.Kind == faultstore.Create {
			panic("a planted bug")
		}
		return faultstore.Fault{}
	})
	if err := n.tx(create("a", 1), create("b", 1)); err == nil || caught.Load() == 0 {
		t.Fatalf("error %v, with %d panics reported", err, caught.Load())
	}
	n.link.SetHook(nil)
	must(t, n.tx(create("a", 7)))
	n.wantNext("a", 7)
}
