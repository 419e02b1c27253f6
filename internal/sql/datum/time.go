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

// Dates and timestamps are all held as microseconds since 2000 began, with the
// ends of int64 for the infinities.
const (
	unix2000        = 946684800
	microsPerSecond = int64(1e6)
	microsPerDay    = 86400 * microsPerSecond
	minSecond       = -211813488000 // 4714-11-24 BC
	endSecond       = 9223371331200 // 294277-01-01
)

// NewTime returns a timestamp with time zone, or the timestamp or date that t
// shows in UTC. It must lie in the range of those types.
func NewTime(t time.Time) Value {
	return NewInt((t.Unix()-unix2000)*microsPerSecond + int64(t.Nanosecond()/1000))
}

// CheckedTime is NewTime for a time that may be out of range.
func CheckedTime(t time.Time) (Value, error) {
	if second := t.Unix() - unix2000; second < minSecond || second >= endSecond {
		return Null, sqlerr.New(codes.DatetimeFieldOverflow, "timestamp out of range")
	}
	return NewTime(t), nil
}

// Time returns the content of a date or a timestamp, in UTC.
func (v Value) Time() time.Time {
	return time.Unix(v.n/microsPerSecond+unix2000, v.n%microsPerSecond*1000).UTC()
}

// IsInfinite reports whether a date or a timestamp is infinity or -infinity.
func (v Value) IsInfinite() bool { return v.n == math.MaxInt64 || v.n == math.MinInt64 }

// WallClock returns the time in loc whose clock reads as t's does. As in
// PostgreSQL, a skipped reading has the offset from before the change and a
// repeated one the offset from after it.
func WallClock(t time.Time, loc *time.Location) time.Time {
	_, own := t.Zone()
	reading := t.Add(time.Duration(own) * time.Second)
	_, after := reading.Add(24 * time.Hour).In(loc).Zone()
	later := reading.Add(-time.Duration(after) * time.Second).In(loc)
	if _, offset := later.Zone(); offset == after {
		return later
	}
	_, before := reading.Add(-24 * time.Hour).In(loc).Zone()
	return reading.Add(-time.Duration(before) * time.Second).In(loc)
}

var isoTime = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?i)(\d{4,6})-(\d\d?)-(\d\d?)` +
		`(?:(?:T|\s+)(\d\d?):(\d\d?)(?::(\d\d?)(\.\d*)?)?)?` +
		`\s*(?:([-+])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?|(z|[a-z][\w/+-]{2,}))?(\s+bc)?$`)
})

func parseTime(env Env, t Type, s string) (Value, error) {
	text := strings.Trim(s, spaces)
	switch word := strings.ToLower(text); word {
	case "infinity":
		return NewInt(int64(math.MaxInt64)), nil
	case "-infinity":
		return NewInt(int64(math.MinInt64)), nil
	case "epoch":
		return NewTime(time.Unix(0, 0)), nil
	case "now", "today", "tomorrow", "yesterday":
		return Null, sqlerr.Unsupported("the date and time input '" + word + "'").WithHint("Use now() or current_date.")
	}
	m := isoTime().FindStringSubmatch(text)
	if m == nil {
		name := map[Type]string{Date: "date", Timestamp: "timestamp", TimestampTZ: t.String()}[t]
		return Null, sqlerr.New(codes.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, name, s).
			WithHint("seqwire reads the ISO 8601 form, such as 2024-05-22 13:30:00+02.")
	}
	field := func(i int) int {
		n, _ := strconv.Atoi(m[i])
		return n
	}
	year, month, day := field(1), time.Month(field(2)), field(3)
	if m[13] != "" {
		year = 1 - year
	}
	fraction, _ := strconv.ParseFloat("0"+m[7], 64)
	clock := time.Duration(field(4)*3600+field(5)*60+field(6))*time.Second + time.Duration(math.RoundToEven(fraction*1e6))*time.Microsecond
	at := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if field(1) == 0 || at.Month() != month || at.Day() != day || field(5) > 59 || field(6) > 60 || clock > 24*time.Hour {
		return Null, sqlerr.New(codes.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, s)
	}
	if field(9) > 15 || field(10) > 59 || field(11) > 59 {
		return Null, sqlerr.New(codes.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, s)
	}
	if t != Date {
		at = at.Add(clock)
	}
	var loc *time.Location
	switch offset := field(9)*3600 + field(10)*60 + field(11); {
	case m[8] == "+":
		loc = time.FixedZone("", offset)
	case m[8] == "-":
		loc = time.FixedZone("", -offset)
	case m[12] != "":
		var err error
		loc, err = Zone(m[12])
		if err != nil {
			return Null, err
		}
	case t == TimestampTZ:
		loc = env.Location()
	}
	if t == TimestampTZ {
		at = WallClock(at, loc)
	}
	return CheckedTime(at)
}

func appendTime(dst []byte, env Env, t Type, v Value) []byte {
	switch v.n {
	case math.MaxInt64:
		return append(dst, "infinity"...)
	case math.MinInt64:
		return append(dst, "-infinity"...)
	}
	at := v.Time()
	if t == TimestampTZ {
		at = at.In(env.Location())
	}
	year, era := at.Year(), ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = at.AppendFormat(fmt.Appendf(dst, "%04d", year), "-01-02")
	if t != Date {
		dst = at.AppendFormat(dst, " 15:04:05.999999")
	}
	if t == TimestampTZ {
		switch _, offset := at.Zone(); {
		case offset%60 != 0:
			dst = at.AppendFormat(dst, "-07:00:00")
		case offset%3600 != 0:
			dst = at.AppendFormat(dst, "-07:00")
		default:
			dst = at.AppendFormat(dst, "-07")
		}
	}
	return append(dst, era...)
}

func decodeTimestamp(micros int64) (Value, error) {
	if v := NewInt(micros); !v.IsInfinite() {
		return CheckedTime(v.Time())
	}
	return NewInt(micros), nil
}

func decodeDate(days int32) (Value, error) {
	switch days {
	case math.MaxInt32:
		return NewInt(int64(math.MaxInt64)), nil
	case math.MinInt32:
		return NewInt(int64(math.MinInt64)), nil
	}
	return CheckedTime(time.Unix(unix2000+int64(days)*86400, 0))
}

func encodeDate(v Value) int32 {
	if v.IsInfinite() {
		return int32(v.n >> 32)
	}
	return int32(v.n / microsPerDay)
}
