package snowflake

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
)

const (
	// maxSpread is the range of the random sequence at which a quiet tick
	// starts. It spreads IDs evenly modulo any power of two up to itself.
	maxSpread = 1024

	// maxBurstLag is how far a burst's timestamps may trail the clock. Callers
	// that wait for a tick wake late, and use the ticks they slept through.
	maxBurstLag = 20 * time.Millisecond

	// maxCeilingWait bounds a caller's wait for a ceiling to be raised.
	maxCeilingWait = 5 * time.Second

	// shortSleep is the longest wait that is not worth a timer, which allocates.
	shortSleep = 2 * time.Millisecond

	// recheckInterval is how soon a long wait notices a corrected clock.
	recheckInterval = 100 * time.Millisecond
)

// cursor is the place of the next ID.
type cursor struct {
	tick int64
	slot int64 // counts through the sequences of each worker in turn
	end  int64 // the tick's slots, or 0 once the workers have changed

	burst bool // a caller has had to wait for a tick, and demand has not eased
}

// Next returns one ID. It waits and fails as Fill does.
func (g *Generator) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	_, err := g.Fill(ctx, id[:])
	return id[0], err
}

// TryFill puts as many IDs in dst as it can without waiting, and returns how
// many that is. After a 0, call Fill to wait or to learn why.
func (g *Generator) TryFill(dst []int64) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.take(dst, g.now())
}

// Fill puts IDs in dst and returns how many: at least one, unless dst is empty
// or there is an error. It waits for the next tick, for a ceiling that is being
// raised, and for the clock as the policy allows.
func (g *Generator) Fill(ctx context.Context, dst []int64) (int, error) {
	var since time.Time // when the wait for a ceiling began
	for len(dst) > 0 {
		g.mu.Lock()
		now := g.now()
		if n := g.take(dst, now); n > 0 {
			g.mu.Unlock()
			return n, nil
		}
		wait, err := g.obstacle(now)
		if wait == 0 && err == nil {
			g.wakeKeeper(now)
		}
		changed := g.changed
		g.mu.Unlock()

		if err != nil {
			return 0, err
		}
		if wait == 0 {
			if since.IsZero() {
				since = time.Now()
			}
			if time.Since(since) >= maxCeilingWait {
				return 0, fmt.Errorf("%w: the store or the disk has not answered for %s", ErrUnavailable, maxCeilingWait)
			}
			wait = recheckInterval
		}
		if wait <= shortSleep {
			time.Sleep(wait)
		} else {
			_ = sleep.UntilWoken(ctx, min(wait, recheckInterval), changed)
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

// take is the hot path. The caller holds mu.
func (g *Generator) take(dst []int64, now time.Time) int {
	if g.idle() {
		g.wakeKeeper(now)
	}
	g.usedAt = g.clock.monotonic

	l, c := &g.cfg.Layout, &g.cursor
	current := l.tick(now.UnixMilli())
	if current < c.tick || current > g.ceiling {
		return 0
	}
	lag := current - c.tick
	if c.burst && lag > 1 && (lag > int64(maxBurstLag) || time.Duration(lag)*l.Unit > maxBurstLag) {
		c.burst = false
	}
	// A tick that has passed is used only during a burst, whose callers had to wait
	// for it.
	if lag > 0 && (!c.burst || l.Unit > maxBurstLag) {
		c.end = 0
	}

	n := 0
	for n < len(dst) {
		if c.slot >= c.end && !g.advance(current, len(dst)-n) {
			break
		}
		sequence := c.slot & ones(l.SequenceBits)
		first := l.id(c.tick, g.grant.workers[c.slot>>l.SequenceBits], sequence)
		run := dst[n : n+int(min(int64(len(dst)-n), 1<<l.SequenceBits-sequence))]
		for i := range run {
			run[i] = first + int64(i)
		}
		c.slot += int64(len(run))
		n += len(run)
	}
	g.issued += uint64(n)
	return n
}

// advance moves the cursor to a new tick, if there is one up to current.
func (g *Generator) advance(current int64, wanted int) bool {
	c, sequences := &g.cursor, int64(1)<<g.cfg.Layout.SequenceBits
	if current <= g.floor {
		return false
	}
	if current == c.tick {
		c.burst = true
		return false
	}
	// A burst that left part of a tick unused is over.
	c.burst = c.burst && c.slot >= sequences
	c.slot, c.end = 0, sequences*int64(len(g.grant.workers))
	if c.burst {
		c.tick = max(c.tick, g.floor) + 1
		return true
	}
	c.tick = current
	if spread := min(maxSpread, sequences/2); int64(wanted) <= c.end-spread {
		c.slot = rand.Int64N(spread)
	}
	return true
}

// obstacle says why take has nothing to give: an error, a time to wait for the
// clock, or neither if it is the ceiling. The caller holds mu.
func (g *Generator) obstacle(now time.Time) (time.Duration, error) {
	if g.halted != nil {
		return 0, g.halted
	}
	if g.stopped != nil {
		return 0, g.stopped
	}
	if g.suspended != nil {
		return 0, g.suspended
	}
	l := g.cfg.Layout
	current := l.tick(now.UnixMilli())
	if current < 0 || current > l.maxTick() {
		return 0, g.checkSpan(now)
	}

	if current < g.cursor.tick && g.cfg.ClockPolicy != Continue {
		last := time.UnixMilli(l.millis(g.cursor.tick))
		if g.cfg.ClockPolicy == Refuse || last.Sub(now) > maxStep {
			return 0, fmt.Errorf("%w the last snowflake: it reads %s, the last ID is of %s, and the clock policy is %s",
				ErrClockBehind, stamp(now), stamp(last), g.cfg.ClockPolicy)
		}
	}
	if floor := time.UnixMilli(g.grant.floor); floor.Sub(now) > g.patience() {
		return 0, behindCeiling(now, floor)
	}

	switch {
	case current < g.cursor.tick:
		return time.UnixMilli(l.millis(g.cursor.tick)).Sub(now), nil
	case current <= g.ceiling:
		return time.UnixMilli(l.millis(max(current, g.floor) + 1)).Sub(now), nil
	case g.needsStore(now):
		return 0, g.storeErr
	}
	return 0, g.cacheErr
}

// patience is how far the clock may trail the ceiling of a worker's last holder.
func (g *Generator) patience() time.Duration {
	if g.cfg.ClockPolicy == Refuse {
		return 2 * shortLead // a crash leaves shortLead, with no fault of the clock
	}
	return maxBehindAtStart
}

// idle reports that short leads are not being kept up. The caller holds mu.
func (g *Generator) idle() bool { return g.clock.monotonic-g.usedAt > idleAfter }

// needsStore reports that the store's ceiling, not the cache's, is the one in
// the way. The caller holds mu.
func (g *Generator) needsStore(now time.Time) bool {
	l := g.cfg.Layout
	return g.cache == nil || len(g.grant.workers) == 0 || l.tick(now.UnixMilli()) > l.tick(g.grant.ceiling)
}

// wakeKeeper hurries the ceiling that is in the way. The caller holds mu.
func (g *Generator) wakeKeeper(now time.Time) {
	if g.needsStore(now) {
		sleep.Wake(g.keeper.wake)
	} else {
		sleep.Wake(g.cache.wake)
	}
}
