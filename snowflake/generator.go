package snowflake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
)

// endWarning is how long before the time bits run out that Open warns of it.
const endWarning = 10 * 365 * 24 * time.Hour

// Generator issues strictly increasing IDs. It is safe for concurrent use.
type Generator struct {
	cfg    Config
	keeper *keeper
	cache  *cache // nil without a cache directory

	databases databasePool

	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex // guards the rest, and is never held over I/O

	clock  steadyClock
	cursor cursor
	issued uint64
	usedAt time.Duration // the monotonic time of the last request

	grant        grant
	localCeiling int64 // Unix milliseconds; the cache's bound on what is issued

	// Ticks in (floor, ceiling] may be issued. The two bounds are worked out from
	// the fields above and the errors below, so that the hot path has nothing else
	// to check.
	floor, ceiling int64

	halted    error // for good
	suspended error // until Suspend(nil)
	storeErr  error // from the last visit to the store
	cacheErr  error // from the last write of the cache

	// stopped is the witness's reason. The grant is void from then until the
	// keeper has given it up, even if the stop is over sooner.
	stopped error
	void    bool

	changed chan struct{} // closed and replaced whenever the bounds are summed up
}

// Status is a snapshot of a generator.
type Status struct {
	// Workers are the worker IDs held, in order.
	Workers []int

	// Holder is the generator's name in the store. It stays the same when a
	// generator resumes from its cache directory.
	Holder string

	// Ceiling is the time reserved in the store, and Lead how far ahead that is.
	// An idle generator on a store of its own lets Lead fall to zero.
	Ceiling time.Time
	Lead    time.Duration

	// Issued counts the IDs since Open.
	Issued uint64

	// Err is what Fill would fail with, or nil if it can issue.
	Err error
}

// Open claims worker IDs and returns a generator, which must be closed.
//
// If the store cannot be reached, Open fails unless the cache directory has
// been used with that store. It then issues what the cache allows, and goes on
// trying the store.
func Open(ctx context.Context, cfg Config) (*Generator, error) {
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	var c *cache
	if cfg.Shared && cfg.CacheDir != "" {
		c, err = openCache(cfg)
		if err != nil {
			return nil, err
		}
	}
	return open(ctx, cfg, c)
}

// open takes a checked config, and owns the cache from here on.
func open(ctx context.Context, cfg Config, c *cache) (*Generator, error) {
	g := &Generator{cfg: cfg, cache: c, clock: newSteadyClock(cfg.Clock), changed: make(chan struct{})}
	g.cursor, g.usedAt = cursor{tick: -1}, g.clock.monotonic
	g.Suspend(cfg.Suspended)
	if err := g.start(ctx); err != nil {
		if c != nil {
			c.file.close()
		}
		return nil, err
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	g.stop = stop
	g.running.Go(func() { g.keeper.run(background) })
	if c != nil {
		g.running.Go(func() { g.keepCache(background) })
	}
	return g, nil
}

func (g *Generator) start(ctx context.Context) error {
	pool, err := g.cfg.pool()
	if err != nil {
		return err
	}
	if g.cfg.Suspended == nil {
		if err := g.checkSpan(g.clock.now); err != nil {
			return err
		}
	}
	if end := g.cfg.Layout.End(); end.Sub(g.clock.now) < endWarning {
		g.cfg.Log.Warn("the snowflake time bits run out in under ten years", "end", stamp(end))
	}

	g.keeper = newKeeper(g, pool)
	g.databases = newDatabasePool(g.cfg)
	if g.cache != nil {
		if err := g.keeper.resume(g.cache.found); err != nil {
			return err
		}
	}
	err = g.keeper.start(ctx)
	_, disk := errors.AsType[*fs.PathError](err)
	if errors.Is(err, ErrUnavailable) && !disk && g.cache != nil && g.cache.known && ctx.Err() == nil {
		g.cfg.Log.Warn("the store cannot be reached; starting from the worker cache", "error", err)
		err = nil
	}
	if err == nil && g.cache != nil {
		err = g.writeCache()
	}
	if err != nil && g.cache == nil {
		// A failed start should not keep the workers it got from the pool.
		_ = g.keeper.release(ctx, g.lastUsed())
	}
	return err
}

// checkSpan refuses a time that the layout cannot hold.
func (g *Generator) checkSpan(now time.Time) error {
	switch l := g.cfg.Layout; {
	case now.Before(l.epoch()):
		return fmt.Errorf("%w the snowflake epoch: it reads %s, and the epoch is %s", ErrClockBehind, stamp(now), stamp(l.epoch()))
	case !now.Before(l.End()):
		return fmt.Errorf("%w: this layout and epoch end at %s, and the clock reads %s", ErrExhausted, stamp(l.End()), stamp(now))
	}
	return nil
}

// Layout returns the layout of the generator's IDs.
func (g *Generator) Layout() Layout { return g.cfg.Layout }

// Status returns the generator's state.
func (g *Generator) Status() Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := g.now()
	s := Status{Workers: append([]int(nil), g.grant.workers...), Holder: g.grant.holder, Issued: g.issued}
	if len(s.Workers) > 0 {
		s.Ceiling = time.UnixMilli(g.grant.ceiling).UTC()
		s.Lead = max(s.Ceiling.Sub(now), 0)
	}
	_, s.Err = g.obstacle(now)
	return s
}

// Suspend stops the generator from issuing IDs and from reserving time, for a
// reason such as a clock that has drifted. A nil reason resumes it.
func (g *Generator) Suspend(reason error) {
	g.update(func() {
		switch {
		case reason != nil:
			g.suspended = fmt.Errorf("%w: %w", ErrSuspended, reason)
		case g.suspended != nil:
			g.clock.read()
			if g.issued == 0 {
				g.clock.now = g.clock.wall // forget the wrong time it started with
			}
			g.suspended = nil
			sleep.Wake(g.keeper.wake)
		}
	})
}

// ConfirmTime tells the generator that a witness, such as an NTP server, agrees
// that it is now about t. If the wall clock says so too, the generator follows
// it, even over a leap that it has been ignoring.
func (g *Generator) ConfirmTime(t time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.clock.read()
	if wall := g.clock.wall; wall.Sub(t.Round(0)).Abs() < maxStep && wall.Sub(g.clock.now) > maxStep {
		g.clock.now = wall
	}
}

// Close stops the generator, and lowers its ceilings to the last time it used,
// so that its worker IDs are free at once. If that fails they are free when
// their ceilings pass.
func (g *Generator) Close(ctx context.Context) error {
	var already bool
	g.update(func() { already, g.halted = errors.Is(g.halted, ErrClosed), ErrClosed })
	if already {
		return nil
	}
	g.stop()
	g.running.Wait()

	if g.cache != nil {
		defer g.cache.file.close()
		// A release may take effect even if it reports an error, so remove the workers
		// from the cache before releasing them. While the store is down, keep them in
		// the cache and do not release them, so that the next start can resume them.
		if err := g.keeper.probe(ctx); err != nil {
			return fmt.Errorf("snowflake workers were not released, and stay cached for the next start: %w", err)
		}
		if err := g.cache.save(grant{preferred: g.grant.preferred}, g.lastUsed()); err != nil {
			return err
		}
	}
	return g.keeper.release(ctx, g.lastUsed())
}

// lastUsed returns a Unix time in milliseconds at or after every ID issued, by
// this generator or by those it took over from.
func (g *Generator) lastUsed() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(g.cfg.Layout.millis(g.cursor.tick), g.grant.floor)
}

// now reads the clock. The caller holds mu.
func (g *Generator) now() time.Time {
	g.clock.read()
	return g.clock.under(g.cfg.ClockPolicy)
}

// update makes a change under mu, sums up the bounds, and wakes waiting callers.
func (g *Generator) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	if g.cfg.Witness != nil {
		g.stopped = g.cfg.Witness.Stopped()
		g.void = g.void || g.stopped != nil
	}

	l := g.cfg.Layout
	g.floor, g.ceiling = l.tick(g.grant.floor), min(l.tick(g.grant.ceiling), l.maxTick())
	if g.cache != nil {
		g.ceiling = min(g.ceiling, l.tick(g.localCeiling))
	}
	if g.halted != nil || g.suspended != nil || g.void || len(g.grant.workers) == 0 {
		g.ceiling = -1
	}
	close(g.changed)
	g.changed = make(chan struct{})
}
