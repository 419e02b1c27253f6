package snowflake

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/store"
)

const (
	// shortLead is the lead of a ceiling on the local disk. A start after a
	// crash waits it out, and it is raised every shortInterval.
	shortLead     = time.Second
	shortInterval = 400 * time.Millisecond

	// idleAfter is how long after the last request a short lead is kept up.
	idleAfter = time.Minute

	// firstSharedLead is the lead of a new process in a shared store, and so how
	// long each turn of a crash loop takes a worker ID out of the pool.
	firstSharedLead = 30 * time.Second

	// sharedInterval is how often a record in a shared store is checked. It is
	// written only when one part in leadSlack of the lead has run down.
	sharedInterval = 3 * time.Second
	leadSlack      = 30

	// retryInterval follows a failure.
	retryInterval = 500 * time.Millisecond

	// visitTimeout bounds one visit to the store. quickTimeout takes its place
	// where a start or a stop can do without the store.
	visitTimeout = 10 * time.Second
	quickTimeout = 2 * time.Second
)

// grant is what the keeper hands to the generator. Its slices are never changed.
type grant struct {
	holder    string
	holds     []hold
	workers   []int // of the holds, in order
	preferred []int // the workers to ask for first

	// Every hold covers (floor, ceiling], in Unix milliseconds. The floor never
	// falls, so IDs increase from one set of workers to the next.
	floor, ceiling int64
}

// keeper claims workers and raises their ceilings. One goroutine uses it at a
// time: Open's, then its own, then Close's.
type keeper struct {
	g    *Generator
	cfg  Config
	pool []int
	wake chan struct{}

	holder, process, host string

	holds     []hold
	preferred []int
	floor     time.Time     // at or after all that earlier processes here issued
	started   time.Duration // monotonic
	settled   bool          // the store's layout has been checked
	warnedOff bool          // of a wall clock that is not being followed
}

func newKeeper(g *Generator, pool []int) *keeper {
	host, _ := os.Hostname()
	return &keeper{
		g: g, cfg: g.cfg, pool: pool, wake: make(chan struct{}, 1),
		holder: rand.Text(), process: rand.Text(), host: host,
		floor: time.UnixMilli(g.cfg.Layout.EpochMillis - 1), started: g.clock.monotonic,
	}
}

// resume takes up what the cache says that the last process held.
func (k *keeper) resume(c cacheRecord) error {
	if ahead := c.LocalCeiling.Sub(k.g.clock.now); ahead > k.g.patience() && k.cfg.Suspended == nil {
		return fmt.Errorf("%w; correct the clock, or delete %s to start on another worker ID, with IDs below the earlier ones",
			behindCeiling(k.g.clock.now, c.LocalCeiling), cacheName)
	}
	k.holder, k.preferred, k.floor = cmp.Or(c.Holder, k.holder), c.Preferred, later(k.floor, c.LocalCeiling)
	for _, h := range c.Holds {
		if len(k.holds) < k.cfg.Workers && slices.Contains(k.pool, h.Worker) {
			k.holds = append(k.holds, h)
		}
	}
	k.g.update(func() { k.g.localCeiling = k.floor.UnixMilli() })
	return nil
}

// start makes the first visit to the store.
func (k *keeper) start(ctx context.Context) error {
	timeout := visitTimeout
	if k.g.cache != nil && k.g.cache.known {
		timeout = quickTimeout
	}
	err := k.visit(ctx, timeout)
	if errors.Is(err, ErrStoreRewound) {
		// Starting again is the remedy, so here it is only worth a warning.
		k.cfg.Log.Warn("claiming snowflake workers afresh", "reason", err)
		err = k.visit(ctx, visitTimeout)
	}
	k.publish(err)
	return err
}

func (k *keeper) run(ctx context.Context) {
	failing := k.g.Status().Err != nil || !k.settled
	for {
		interval := shortInterval
		if k.cfg.Shared {
			interval = min(sharedInterval, k.cfg.OutageBudget/4)
		}
		if failing {
			interval = min(interval, retryInterval)
		}
		if sleep.UntilWoken(ctx, interval, k.wake) != nil {
			return
		}
		if k.watchClock() && !k.cfg.Shared && !failing {
			continue
		}
		err := k.visit(ctx, visitTimeout)
		if ctx.Err() != nil {
			k.publish(nil)
			return
		}
		k.publish(err)
		switch {
		case errors.Is(err, ErrStoreRewound) || errors.Is(err, ErrLayoutChanged) || errors.Is(err, ErrNotShared):
			k.cfg.Log.Error("snowflakes are stopped", "error", err)
			return
		case err != nil && !failing:
			k.cfg.Log.Warn("cannot keep snowflake workers up; retrying", "error", err)
		case err == nil && failing && !k.g.isVoid():
			k.cfg.Log.Info("snowflake workers are kept up again")
		}
		failing = err != nil
		if errors.Is(err, ErrNoWorker) {
			_ = sleep.For(ctx, sharedInterval) // each try lists every worker
		}
	}
}

// watchClock logs when the wall clock is left and rejoined, and reports whether
// the generator is idle.
func (k *keeper) watchClock() (idle bool) {
	k.g.mu.Lock()
	k.g.clock.read()
	clock, idle := k.g.clock, k.g.idle()
	k.g.mu.Unlock()

	off := clock.wall.Sub(clock.now).Abs() > maxStep
	switch {
	case off == k.warnedOff:
	case !off:
		k.cfg.Log.Info("snowflakes follow the wall clock again")
	case clock.wall.After(clock.now):
		k.cfg.Log.Warn("the clock leapt forward, and snowflakes carry on from the monotonic clock; if the new time is right, restart",
			"clock", stamp(clock.wall), "expected", stamp(clock.now))
	default:
		k.cfg.Log.Warn("the clock stepped back", "clock", stamp(clock.wall), "expected", stamp(clock.now), "policy", k.cfg.ClockPolicy.String())
	}
	k.warnedOff = off
	return idle
}

// visit checks and raises what is held, and claims what is lacking.
func (k *keeper) visit(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stopped := k.dropVoidGrant()
	if !k.settled {
		if err := settleLayout(ctx, k.cfg.Store, k.cfg.Layout); err != nil {
			return unavailable(err)
		}
		k.settled = true
	}

	k.g.mu.Lock()
	suspended := k.g.suspended != nil
	k.g.clock.read()
	if len(k.g.grant.workers) == 0 && k.g.issued == 0 {
		k.g.clock.now = k.g.clock.wall // nothing rests on the old time yet
	}
	k.g.mu.Unlock()
	if suspended || stopped {
		return nil
	}

	for i := 0; i < len(k.holds); {
		kept, err := k.renew(ctx, &k.holds[i])
		switch {
		case errors.Is(err, ErrStoreRewound) && k.cfg.Witness != nil:
			k.reportLoss(k.holds[i])
			return nil
		case errors.Is(err, ErrStoreRewound):
			k.holds, k.holder, k.settled = nil, rand.Text(), false
			return err
		case errors.Is(err, store.ErrConflict): // read it again
		case errors.Is(err, errTwin):
			k.cfg.Log.Error("a clone of this machine or its data directory uses the same snowflake worker, and IDs may have repeated; changing workers",
				"worker", k.holds[i].Worker)
			k.holds, k.holder = nil, rand.Text()
			k.publish(nil)
		case err != nil:
			return unavailable(err)
		case kept:
			i++
		default:
			k.holds = slices.Delete(k.holds, i, i+1)
		}
	}
	err := k.claim(ctx)
	if k.dropVoidGrant() || errors.Is(err, ErrStoreRewound) {
		return nil // the witness has the reason, and wakes the keeper when it has passed
	}
	return unavailable(err)
}

// publish hands the holds, and the outcome of a visit, to the generator.
func (k *keeper) publish(err error) {
	slices.SortFunc(k.holds, func(a, b hold) int { return a.Worker - b.Worker })
	next := grant{holder: k.holder, holds: slices.Clone(k.holds)}
	for i, h := range k.holds {
		k.floor = later(k.floor, h.Floor)
		next.workers = append(next.workers, h.Worker)
		if i == 0 || h.Ceiling.UnixMilli() < next.ceiling {
			next.ceiling = h.Ceiling.UnixMilli()
		}
	}
	if len(next.workers) > 0 {
		k.preferred = next.workers
	}
	next.floor, next.preferred = k.floor.UnixMilli(), k.preferred

	g := k.g
	g.update(func() {
		if next.floor != g.grant.floor || !slices.Equal(next.workers, g.grant.workers) {
			g.cursor.end = 0
			// Under Continue, jump to shortly before the floor and wait out the rest, as
			// after a crash. With no wait at all, each turn of a crash loop would move
			// timestamps further ahead of the clock.
			if soon := k.floor.Add(-shortLead); len(next.workers) > 0 && g.suspended == nil && soon.Sub(g.clock.now) < maxBehindAtStart {
				g.clock.now = later(g.clock.now, soon)
			}
		}
		g.grant, g.storeErr = next, err
		if g.halted == nil && (errors.Is(err, ErrStoreRewound) || errors.Is(err, ErrLayoutChanged) || errors.Is(err, ErrNotShared)) {
			g.halted = err
		}
	})
	if g.cache != nil {
		sleep.Wake(g.cache.wake)
	}
}

// probe checks that the store answers.
func (k *keeper) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, quickTimeout)
	defer cancel()
	if _, err := k.cfg.Store.Get(ctx, layoutKey); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
