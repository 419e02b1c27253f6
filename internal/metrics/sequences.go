package metrics

import (
	"strconv"
	"time"

	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// Sequence is what one viewer may know of a sequence at one moment.
type Sequence struct {
	registry.Info
	registry.Stats

	// Hidden says that the viewer is not to know the sequence's volume, and that
	// Stats holds only Err.
	Hidden  bool
	NearEnd bool
	Failing bool // it cannot issue, though it has values left

	// DayLeft is the time until a daily sequence starts again.
	DayLeft time.Duration

	// A Reading fills in the rest.
	Rates        Rates
	DatabaseRate float64 // at which the databases that this node manages draw from their ranges
	NarrowIn     string  // a database with a narrower column, which Type, Used and Remaining are then about
	SecondsLeft  float64 // until it runs out, or 0 for no forecast
	Outlook      string  // why there is none

	source *registry.Sequence
}

// describe does not ask the store.
func describe(sequences []*registry.Sequence, admin bool) (all []*Sequence) {
	now, days := time.Now(), map[string]day{}
	for _, seq := range sequences {
		s := &Sequence{Info: seq.Info(), Stats: seq.Stats(), source: seq}
		if seq.Dropped() {
			continue
		}
		if s.Kind == kind.Daily && !s.Broken {
			today, ok := days[s.Timezone]
			if !ok {
				today = dayAt(now, s.Timezone)
				days[s.Timezone] = today
			}
			s.onDay(today)
		}
		s.NearEnd, s.Failing = !s.Cycle && s.Used >= findings.NearEnd, s.Err != nil && s.Current.Left == 0
		if s.Kind == kind.Scrambled && !admin {
			s.Hidden, s.Stats = true, registry.Stats{Err: s.Err}
		}
		all = append(all, s)
	}
	return all
}

// day is a date as YYYYMMDD, and what is left of it.
type day struct {
	date string
	left time.Duration
}

func dayAt(now time.Time, timezone string) day {
	if zone, err := time.LoadLocation(timezone); err == nil { // a sequence whose zone is gone is Broken
		now = now.In(zone)
	}
	year, month, date := now.Date()
	return day{now.Format("20060102"), time.Date(year, month, date+1, 0, 0, 0, 0, now.Location()).Sub(now)}
}

// onDay corrects for a counter that stays in a past day until the next draw.
func (s *Sequence) onDay(today day) {
	s.DayLeft = today.left
	if strconv.FormatInt(s.Max, 10) < today.date {
		s.Used, s.Remaining = 0, uint64(s.Max-s.Min+1)
		s.Current, s.Standby = registry.Range{}, registry.Range{}
	}
}
