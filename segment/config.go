package segment

import (
	"cmp"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/store"
)

const (
	defaultMinStep = 1_000
	defaultMaxStep = 1_000_000
	defaultWait    = 3 * time.Second

	// The step aims at one reservation in this span of time.
	growUnder  = 15 * time.Minute
	shrinkOver = 30 * time.Minute

	prefetchDivisor = 10  // the next range is reserved once 1/10 is used
	crashDivisor    = 200 // a crash loses at most 1/200 of what is left
	nearEndShare    = 0.9 // of a counter's values, after which it is near its end

	// A call that hangs is given up, so that a retry can use a new connection.
	minStoreTimeout = 5 * time.Second

	// The longest pause bounds how late the end of an outage is noticed.
	firstRetryPause = 10 * time.Millisecond
	maxRetryPause   = 500 * time.Millisecond

	// Retries end when nobody has asked for this long, so that an outage keeps
	// goroutines only for the counters in use.
	retryWhileIdle = time.Minute

	// After this many writes back to back, an ordered counter lets other nodes in.
	orderedStreakWrites = 8

	// Half of what a store takes, which leaves ample room for the other fields.
	maxLabelBytes = 128 << 10
)

// Config is what a Counter needs from its surroundings. Only Store is required.
type Config struct {
	Store store.Store

	// Now dates records and times ranges for the adaptive step. No guarantee
	// rests on it. The default is time.Now.
	Now func() time.Time

	// MinStep and MaxStep bound the step; the defaults are 1,000 and 1,000,000.
	// MaxStep overrides MinStep and Definition.Cache, and the bound on what a
	// crash may cost overrides all three.
	MinStep, MaxStep int64

	// Wait is how long a reservation may take before its waiters get
	// ErrUnavailable. From then until the store answers, callers that find no
	// value fail at once. The default is 3 s.
	Wait time.Duration

	// Exclusive says that no other process uses the store. It saves a read in
	// Position and pauses in ordered counters. Uniqueness does not rest on it.
	Exclusive bool

	// KeepForward makes Set and Alter treat a position ahead of this Counter's
	// last value as a move forward. If other nodes have reserved past that
	// position, the counter lands after their values. Stats.Landed tells where.
	KeepForward bool

	// Witness, if set, keeps evidence of every reservation and change.
	Witness Witness

	// OnReserve, if set, is told of each attempt to reserve a range, except
	// those that merely lost to another node. It runs on a background
	// goroutine, and holds up the counter's next reservation until it returns.
	OnReserve func(Reservation)

	writer string // names a Family in the records that it writes
}

// Reservation describes one attempt to reserve a range.
type Reservation struct {
	Key     string
	Count   int64 // values reserved; 0 if Err is set
	Latency time.Duration
	Err     error

	// Used is the share of the counter's values that is now reserved, 0 to 1.
	Used float64

	// NearEnd is set on the first reservation of a generation that finds 90% of
	// the values used, unless the counter cycles.
	NearEnd bool
}

func (c Config) withDefaults() (Config, error) {
	if c.Store == nil {
		return c, fmt.Errorf("%w: Config.Store is nil", ErrInvalid)
	}
	if c.MinStep < 0 || c.MaxStep < 0 || c.Wait < 0 {
		return c, fmt.Errorf("%w: Config.MinStep, MaxStep and Wait must not be negative", ErrInvalid)
	}
	if c.Now == nil {
		c.Now = time.Now
	}
	c.MinStep = cmp.Or(c.MinStep, defaultMinStep)
	c.MaxStep = cmp.Or(c.MaxStep, defaultMaxStep)
	c.Wait = cmp.Or(c.Wait, defaultWait)
	return c, nil
}

func (c *Config) storeTimeout() time.Duration { return max(c.Wait, minStoreTimeout) }
