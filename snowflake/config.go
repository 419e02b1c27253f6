package snowflake

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/seqwire/seqwire/store"
)

const (
	defaultOutageBudget = 15 * time.Minute
	minOutageBudget     = time.Second

	// maxOutageBudget bounds how long a crash keeps a worker ID out of the pool.
	maxOutageBudget = 7 * 24 * time.Hour

	// maxWorkers bounds the store traffic of one generator.
	maxWorkers = 64
)

// Config sets up a Generator. Only Store is required.
type Config struct {
	// Store keeps the layout and the ceilings, under keys that start with
	// "snowflake/". The generator does not close it.
	Store store.Store

	// Shared says that other generators use the store at the same time. Each
	// then claims worker IDs of its own, and reserves time far ahead. Without
	// it, a generator takes over the worker IDs that were last used on the store,
	// and a generator that still runs on them stops with ErrNotShared. On a new
	// store it takes them at random.
	Shared bool

	// Copied, without Shared, says that the store is a copy of one that may still
	// be in use. The generator then leaves the original's worker IDs for others.
	Copied bool

	// Layout is DefaultLayout if zero. It must be the one the store has, if any.
	Layout Layout

	// Datacenter confines the generator to one datacenter's worker IDs. If nil,
	// it may use the whole worker field.
	Datacenter *int

	// WorkerID pins the worker ID, or the first of several in a row. With
	// Datacenter it is the machine number, and otherwise the whole field.
	WorkerID *int

	// Workers is how many worker IDs to hold, from 1 (the default) to 64. Each
	// adds a sequence field's worth of IDs to every tick.
	Workers int

	// Avoid lists worker IDs, as whole fields, that other systems use.
	Avoid []int

	// ClockPolicy says what to do when the clock steps back.
	ClockPolicy ClockPolicy

	// OutageBudget is the furthest ahead that time is reserved in a shared
	// store. The default is 15 minutes.
	OutageBudget time.Duration

	// CacheDir, with Shared, is a directory in which the generator notes what it
	// holds. After a crash it resumes from there, even while the store is down.
	// It works on Linux and macOS.
	CacheDir string

	// StoreName tells this store from any other that CacheDir has been used
	// with. Only a hash of it is kept.
	StoreName string

	// Suspended starts the generator as if Suspend had been called with it, so
	// that a clock known to be wrong reserves nothing.
	Suspended error

	// Witness, if set, keeps evidence of the time reserved, and decides when the
	// generator goes on after the store has lost some of it.
	Witness Witness

	// Clock is the system's if nil.
	Clock Clock

	// Log is silent if nil.
	Log *slog.Logger

	// seed makes the choice of workers repeatable, for the simulation.
	seed uint64
}

// withDefaults fills in zero values, and checks the result.
func (c Config) withDefaults() (Config, error) {
	c.Layout = cmp.Or(c.Layout, DefaultLayout())
	c.Workers = cmp.Or(c.Workers, 1)
	c.OutageBudget = cmp.Or(c.OutageBudget, defaultOutageBudget)
	if c.Clock == nil {
		c.Clock = systemClock()
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	switch {
	case c.Store == nil:
		return c, errors.New("a snowflake generator needs a store")
	case c.Workers < 1 || c.Workers > maxWorkers:
		return c, fmt.Errorf("a node holds 1 to %d workers, not %d", maxWorkers, c.Workers)
	case c.OutageBudget < minOutageBudget || c.OutageBudget > maxOutageBudget:
		return c, fmt.Errorf("outage budget %s is outside %s to %s", c.OutageBudget, minOutageBudget, maxOutageBudget)
	case c.ClockPolicy < Continue || c.ClockPolicy > Refuse:
		return c, fmt.Errorf("there is no %s", c.ClockPolicy)
	}
	return c, c.Layout.Validate()
}

// pool returns the worker IDs that the generator may hold, in order.
func (c Config) pool() ([]int, error) {
	first, size, within := 0, 1<<c.Layout.WorkerBits(), "this layout"
	avoid := map[int]bool{}
	for _, w := range c.Avoid {
		if w < 0 || w >= size {
			return nil, fmt.Errorf("worker %d, which is to be avoided, is outside 0 to %d", w, size-1)
		}
		avoid[w] = true
	}
	if dc := c.Datacenter; dc != nil {
		if last := int(ones(c.Layout.DatacenterBits)); *dc < 0 || *dc > last {
			return nil, fmt.Errorf("datacenter %d is outside 0 to %d, the range of this layout", *dc, last)
		}
		first, size, within = *dc<<c.Layout.MachineBits, 1<<c.Layout.MachineBits, "one datacenter"
	}
	if id := c.WorkerID; id != nil {
		if *id < 0 || *id >= size {
			return nil, fmt.Errorf("worker %d is outside 0 to %d, the range of %s", *id, size-1, within)
		}
		first, size = first+*id, min(c.Workers, size-*id)
	}
	var pool []int
	for w := first; w < first+size; w++ {
		if !avoid[w] {
			pool = append(pool, w)
		} else if c.WorkerID != nil {
			return nil, fmt.Errorf("worker %d is both pinned and to be avoided", w)
		}
	}
	if len(pool) < c.Workers {
		return nil, fmt.Errorf("%d worker IDs are wanted, and these settings allow only %d", c.Workers, len(pool))
	}
	return pool, nil
}
