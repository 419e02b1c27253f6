package snowflake

import (
	"fmt"
	"sync/atomic"
	"time"
)

const (
	// maxStep is the longest step back that Wait sleeps through, and the
	// longest leap forward that is believed without a witness.
	maxStep = 5 * time.Second

	// maxBehindAtStart is how far the clock may trail a ceiling at start. It exceeds
	// maxStep plus shortLead, so a ceiling written after an accepted leap of the
	// clock cannot block the next start.
	maxBehindAtStart = 10 * time.Second

	// slewDivisor slows the steady clock by one part in so many while it is
	// ahead of the wall clock, so that the two meet again.
	slewDivisor = 64
)

// Clock returns the wall time, and a monotonic reading from any fixed origin.
// It must be safe for concurrent use.
type Clock func() (wall time.Time, monotonic time.Duration)

// ClockPolicy says what a generator does when the wall clock steps back. No
// policy can repeat an ID.
type ClockPolicy int

const (
	// Continue carries on from the monotonic clock.
	Continue ClockPolicy = iota
	// Wait sleeps through a step of up to 5 seconds, and refuses a longer one.
	Wait
	// Refuse returns ErrClockBehind until the clock has passed the last ID.
	Refuse
)

func (p ClockPolicy) String() string {
	switch p {
	case Continue:
		return "continue"
	case Wait:
		return "wait"
	case Refuse:
		return "refuse"
	}
	return fmt.Sprintf("ClockPolicy(%d)", int(p))
}

// systemClock returns the machine's clocks. Go's monotonic clock stands still
// while the machine sleeps, which would make every wake-up look like a leap, so
// the time asleep is added to it.
func systemClock() Clock {
	origin := time.Now()
	originNanos, sleptBefore := origin.UnixNano(), timeAsleep()
	var skew, slept atomic.Int64
	return func() (time.Time, time.Duration) {
		now := time.Now()
		elapsed := now.Sub(origin)
		// timeAsleep costs system calls: ask only when the clocks have parted.
		if s := now.UnixNano() - originNanos - int64(elapsed); time.Duration(s-skew.Load()).Abs() > time.Second {
			slept.Store(max(slept.Load(), int64(timeAsleep()-sleptBefore)))
			skew.Store(s)
		}
		return now, elapsed + time.Duration(slept.Load())
	}
}

// steadyClock follows the wall clock while that moves plausibly, and the
// monotonic clock while it does not. It never goes back by itself.
type steadyClock struct {
	source    Clock
	wall      time.Time     // at the last reading
	monotonic time.Duration // at the last reading
	now       time.Time
}

func newSteadyClock(source Clock) steadyClock {
	wall, monotonic := source()
	wall = wall.Round(0)
	return steadyClock{source, wall, monotonic, wall}
}

// read takes a new reading.
func (c *steadyClock) read() {
	wall, monotonic := c.source()
	elapsed := max(monotonic-c.monotonic, 0)
	c.wall, c.monotonic = wall.Round(0), c.monotonic+elapsed

	switch moved, slowest := c.wall.Sub(c.now), elapsed-elapsed/slewDivisor; {
	case moved > elapsed+maxStep:
		c.now = c.now.Add(elapsed)
	case moved < slowest:
		c.now = c.now.Add(slowest)
	default:
		c.now = c.wall
	}
}

// under returns the time to put in IDs under a policy.
func (c *steadyClock) under(p ClockPolicy) time.Time {
	if p != Continue && c.wall.Before(c.now) {
		return c.wall
	}
	return c.now
}
