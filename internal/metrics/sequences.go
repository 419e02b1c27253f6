package metrics

import (
	"strconv"
	"time"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// nearEndShare is the share used from which a sequence is near its end. The log
// warns at the same point.
const nearEndShare = 0.9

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

	// SecondsLeft is the status page's forecast of when it runs out, or 0 for none.
	SecondsLeft float64

	source *registry.Sequence
}

// EachSequence calls visit for each sequence, oldest first. It does not ask the store.
func (m *Monitor) EachSequence(admin bool, visit func(Sequence)) {
	now, days := time.Now(), map[string]day{}
	for _, seq := range m.node.Registry.Sequences() {
		s := Sequence{Info: seq.Info(), Stats: seq.Stats(), source: seq}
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
		s.NearEnd, s.Failing = !s.Cycle && s.Used >= nearEndShare, s.Err != nil && s.Current.Left == 0
		if s.Kind == kind.Scrambled && !admin {
			s.Hidden, s.Stats = true, registry.Stats{Err: s.Err}
		}
		visit(s)
	}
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
