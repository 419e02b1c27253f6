package install

import (
	"fmt"
	"time"
)

// These fill in the layout's constants in sql/snowflake.sql and sql/public.sql.

const (
	// freshFor is how long a prefix is drawn from, and so how far an ID's time may
	// trail the clock. Each new prefix takes a lock.
	freshFor = 10 * time.Millisecond

	// askPause is the least time between two requests for a worker that fail.
	askPause = 5 * time.Second

	// maxSpread is the range of the counter at which a quiet tick starts, as on a node.
	maxSpread = 1024
)

func (s script) ticks(d time.Duration) int64 { return max(1, int64(d/s.Layout.Unit)) }

func (s script) FreshTicks() int64     { return s.ticks(freshFor) }
func (s script) PauseTicks() int64     { return s.ticks(askPause) }
func (s script) TwoDaysOfTicks() int64 { return s.ticks(48 * time.Hour) }
func (s script) TickMask() int64       { return 1<<s.Layout.TimeBits - 1 }
func (s script) WorkerMask() int64     { return 1<<s.Layout.WorkerBits() - 1 }
func (s script) SpreadMask() int64     { return min(maxSpread, int64(1)<<s.Layout.SequenceBits/2) - 1 }
func (s script) UnitSeconds() string   { return seconds(s.UnitMillis()) }

// FreshUntilSeconds is the Unix time until which tick 0 is drawn from.
func (s script) FreshUntilSeconds() string {
	return seconds(s.Layout.EpochMillis + s.FreshTicks()*s.UnitMillis())
}

// ClockTick is SQL for the tick that the server's clock is in.
func (s script) ClockTick() string {
	return fmt.Sprintf("floor((date_part('epoch', clock_timestamp()) * 1000 - %d) / %d)::bigint", s.Layout.EpochMillis, s.UnitMillis())
}

func seconds(millis int64) string { return fmt.Sprintf("%d.%03d", millis/1000, millis%1000) }
