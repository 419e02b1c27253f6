package datum

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// Span is the content of an interval. Months and days stay apart from the rest
// because their lengths vary.
type Span struct {
	Months, Days int32
	Micros       int64
}

// Value returns s as an interval.
func (s Span) Value() Value {
	b := be.AppendUint32(be.AppendUint32(be.AppendUint64(nil, uint64(s.Micros)), uint32(s.Days)), uint32(s.Months))
	return Value{rep: asInterval, s: string(b)}
}

// NewDuration returns an interval.
func NewDuration(d time.Duration) Value { return Span{Micros: d.Microseconds()}.Value() }

// Span returns the content of an interval.
func (v Value) Span() Span {
	b := []byte(v.s)
	return Span{Micros: int64(be.Uint64(b)), Days: int32(be.Uint32(b[8:])), Months: int32(be.Uint32(b[12:]))}
}

// Plus returns s with amounts added. A fraction of a month spills into days
// and a fraction of a day into microseconds.
func (s Span) Plus(months, days, micros float64) (Span, error) {
	const settle = 1e6 // absorbs the binary error of a decimal fraction
	wholeMonths, fraction := math.Modf(months)
	wholeDays, fraction := math.Modf(days + math.Round(fraction*30*settle)/settle)
	micros = math.RoundToEven(micros) + math.RoundToEven(fraction*float64(microsPerDay))
	months, days = wholeMonths+float64(s.Months), wholeDays+float64(s.Days)
	if !(max(math.Abs(months), math.Abs(days)) <= math.MaxInt32 && max(math.Abs(micros), math.Abs(micros+float64(s.Micros))) < math.MaxInt64) {
		return s, sqlerr.New(codes.DatetimeFieldOverflow, "interval out of range")
	}
	return Span{int32(months), int32(days), s.Micros + int64(micros)}, nil
}

// length is what intervals are compared by: a month counts as 30 days.
func (s Span) length() (days, micros int64) {
	days, micros = int64(s.Months)*30+int64(s.Days)+s.Micros/microsPerDay, s.Micros%microsPerDay
	if micros < 0 {
		return days - 1, micros + microsPerDay
	}
	return days, micros
}

func (s Span) appendText(dst []byte) []byte {
	var parts []string
	plus := "" // a positive part shows its sign after a negative one
	for _, part := range []struct {
		n    int32
		unit string
	}{{s.Months / 12, "year"}, {s.Months % 12, "mon"}, {s.Days, "day"}} {
		if part.n == 0 {
			continue
		}
		if part.n != 1 {
			part.unit += "s"
		}
		if part.n < 0 {
			parts, plus = append(parts, fmt.Sprintf("%d %s", part.n, part.unit)), "+"
		} else {
			parts, plus = append(parts, fmt.Sprintf("%s%d %s", plus, part.n, part.unit)), ""
		}
	}
	if s.Micros != 0 || parts == nil {
		sign, micros := plus, uint64(s.Micros)
		if s.Micros < 0 {
			sign, micros = "-", -micros
		}
		fraction := strings.TrimRight(fmt.Sprintf(".%06d", micros%1e6), "0")
		parts = append(parts, fmt.Sprintf("%s%02d:%02d:%02d%s", sign, micros/3600e6, micros/60e6%60, micros/1e6%60, strings.TrimSuffix(fraction, ".")))
	}
	return append(dst, strings.Join(parts, " ")...)
}

// UnitSpan returns the length of a unit of time in any of its spellings, with
// its usual name.
func UnitSpan(unit string) (span Span, name string, ok bool) {
	switch strings.ToLower(unit) {
	case "microsecond", "microseconds", "us", "usec", "usecs":
		return Span{Micros: 1}, "microsecond", true
	case "millisecond", "milliseconds", "ms", "msec", "msecs":
		return Span{Micros: 1e3}, "millisecond", true
	case "second", "seconds", "s", "sec", "secs":
		return Span{Micros: 1e6}, "second", true
	case "minute", "minutes", "m", "min", "mins":
		return Span{Micros: 60e6}, "minute", true
	case "hour", "hours", "h", "hr", "hrs":
		return Span{Micros: 3600e6}, "hour", true
	case "day", "days", "d":
		return Span{Days: 1}, "day", true
	case "week", "weeks", "w":
		return Span{Days: 7}, "week", true
	case "month", "months", "mon", "mons":
		return Span{Months: 1}, "month", true
	case "year", "years", "y", "yr", "yrs":
		return Span{Months: 12}, "year", true
	}
	return Span{}, strings.ToLower(unit), false
}

// intervalPart matches hh:mm[:ss], or a number and its unit.
var intervalPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*([-+]?)\s*(?:(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d*)?))?|(\d+\.?\d*|\.\d+)\s*([a-z]*))`)
})

func parseInterval(s string) (Value, error) {
	rest, ago := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(strings.Trim(s, spaces)), "@"), " ago")
	var span Span
	seen := make(map[Span]bool) // each unit may appear once
	for first := true; first || rest != ""; first = false {
		m := intervalPart().FindStringSubmatch(rest)
		if m == nil {
			return Null, invalidInterval(s)
		}
		rest = rest[len(m[0]):]
		sign := 1.0
		if (m[1] == "-") != ago {
			sign = -1
		}
		field := func(i int) float64 {
			f, _ := strconv.ParseFloat(m[i], 64)
			return sign * f
		}
		n := field(5)
		unit, _, ok := UnitSpan(m[6])
		switch {
		case m[2] != "":
			n, unit = field(2)*3600+field(3)*60+field(4), Span{Micros: 1e6}
		case m[6] == "" && rest == "":
			unit = Span{Micros: 1e6}
		case m[6] == "" && startsWithClock(rest):
			unit = Span{Days: 1}
		case !ok:
			return Null, invalidInterval(s)
		}
		if seen[unit] {
			return Null, invalidInterval(s)
		}
		seen[unit] = true
		months := n * float64(unit.Months)
		if unit.Months == 12 {
			months = math.RoundToEven(months)
		}
		var err error
		span, err = span.Plus(months, n*float64(unit.Days), n*float64(unit.Micros))
		if err != nil {
			return Null, sqlerr.New(codes.IntervalFieldOverflow, `interval field value out of range: "%s"`, s)
		}
	}
	return span.Value(), nil
}

func startsWithClock(s string) bool {
	m := intervalPart().FindStringSubmatch(s)
	return m != nil && m[2] != ""
}

func invalidInterval(s string) error {
	return sqlerr.New(codes.InvalidDatetimeFormat, `invalid input syntax for type interval: "%s"`, s).
		WithHint("seqwire reads amounts with units, such as 1 day 2 hours, and hh:mm:ss.")
}
