package server

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	quotaInterval = time.Minute

	// From quotaWarnShare on, the log has a warning every quotaWarnInterval.
	// deploy/alerts.yml uses the same share.
	quotaWarnShare    = 0.5
	quotaWarnInterval = time.Hour
)

// quotaWatch follows how full the store is. An etcd that is never compacted
// fills up even under idle nodes, and then refuses every write.
type quotaWatch struct {
	latest atomic.Pointer[storekit.Quota]
}

// start watches until the function that it returns is called.
func (w *quotaWatch) start(s store.Store, log *slog.Logger) func(context.Context) error {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { w.run(ctx, s, log) })
	return func(context.Context) error {
		cancel()
		running.Wait()
		return nil
	}
}

func (w *quotaWatch) run(ctx context.Context, s store.Store, log *slog.Logger) {
	var warned time.Time
	for ctx.Err() == nil {
		quota, err := storekit.QuotaOf(ctx, s)
		if err == nil {
			w.latest.Store(&quota)
		}
		switch {
		case time.Since(warned) < quotaWarnInterval || ctx.Err() != nil:
		case err != nil && !storekit.IsDown(err): // an outage is logged elsewhere
			warned = time.Now()
			log.Warn("cannot tell how full the store is", "error", err)
		case quota.Share() >= quotaWarnShare:
			warned = time.Now()
			log.Warn("the store is filling its quota, and refuses writes once it is full",
				"used_bytes", quota.UsedBytes, "quota_bytes", quota.LimitBytes, "remedy", quota.Remedy)
		}
		_ = sleep.For(ctx, quotaInterval)
	}
}

// share returns the part of the quota that was used when last seen, or 0.
func (w *quotaWatch) share() float64 {
	if quota := w.latest.Load(); quota != nil {
		return quota.Share()
	}
	return 0
}
