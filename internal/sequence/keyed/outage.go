package keyed

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// probeName is written to find out whether a store that hung takes writes again.
const probeName = "keyed/probe"

// outage makes draws fail at once while the store hangs. Without it, each would
// wait out a time-out of its own, after those of the draws queued before it.
type outage struct {
	cause atomic.Pointer[error]
}

func (o *outage) err() error {
	if cause := o.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// observe begins an outage if err is a time-out. It lasts until a read and a write
// have been answered, or have failed without hanging.
func (o *outage) observe(ctx context.Context, s store.Store, err error) {
	if !errors.Is(err, context.DeadlineExceeded) || !o.cause.CompareAndSwap(nil, &err) {
		return
	}
	go func() {
		defer o.cause.Store(nil)
		for hung := true; hung && ctx.Err() == nil; {
			probe, err := s.Get(ctx, probeName)
			if err == nil || errors.Is(err, store.ErrNotFound) {
				_, err = storekit.Put(ctx, s, probeName, []byte("{}"), probe.Version)
			}
			hung = errors.Is(err, context.DeadlineExceeded)
		}
	}()
}
