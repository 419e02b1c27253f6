package kind

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	defaultTokens, maxTokens = 1000, 5000 // at worst 32 bytes each, in a record of at most 256 KiB
	defaultKeys, maxKeys     = 10_000_000, 100_000_000
)

// Reset says how often the counters of a keyed sequence start again.
type Reset string

// The values of the reset parameter.
const (
	Never     Reset = "never"
	EachYear  Reset = "year"
	EachMonth Reset = "month"
	EachDay   Reset = "day"
)

// periodFields lists the fields of a format that tell one period from another.
var periodFields = map[Reset][]string{
	Never:     nil,
	EachYear:  {"year"},
	EachMonth: {"year", "month"},
	EachDay:   {"year", "month", "day"},
}

// Day is a date written as the number YYYYMMDD.
type Day int32

// DayOf returns the date of t in t's own time zone.
func DayOf(t time.Time) Day {
	year, month, day := t.Date()
	return Day(year*10000 + int(month)*100 + day)
}

// Time returns the day's start in UTC.
func (d Day) Time() time.Time {
	return time.Date(int(d/10000), time.Month(d/100%100), int(d%100), 0, 0, 0, 0, time.UTC)
}

// Period returns a number that is the same for all days of one period, and
// greater for a later period.
func (r Reset) Period(d Day) Day {
	switch r {
	case EachYear:
		return d - d%10000
	case EachMonth:
		return d - d%100
	case EachDay:
		return d
	}
	return 0
}

// Numbering is the checked form of a keyed sequence's Spec.
type Numbering struct {
	Reset   Reset
	Tokens  int // how many a key remembers
	MaxKeys int

	zone   *time.Location
	format []field
}

// Numbering checks the Spec of a keyed sequence.
func (s Spec) Numbering() (n Numbering, err error) {
	if _, ok := periodFields[s.Reset]; !ok {
		return n, invalid(`invalid value %q for parameter "reset"`, s.Reset).WithDetail("Valid values are never, year, month and day.")
	}
	n = Numbering{Reset: s.Reset, Tokens: s.Tokens, MaxKeys: s.MaxKeys}
	n.zone, err = loadZone(s.Timezone)
	if err != nil {
		return n, err
	}
	n.format, err = parseFormat(s.Format, s.Reset)
	return n, err
}

// Today returns the date at an instant, in the sequence's time zone.
func (n Numbering) Today(now time.Time) Day { return DayOf(now.In(n.zone)) }

// completeKeyed gives a keyed Spec a format if with has none, and checks it.
func (s Spec) completeKeyed(with []Option) (Spec, error) {
	if !slices.ContainsFunc(with, func(o Option) bool { return o.Name == "format" }) {
		s.Format = defaultFormat(s.Reset)
	}
	_, err := s.Numbering()
	return s, err
}

func defaultFormat(r Reset) string {
	var b strings.Builder
	for _, name := range periodFields[r] {
		fmt.Fprintf(&b, "{%s}-", name)
	}
	return b.String() + "{number}"
}

func (s Spec) keyedOptions() []Option {
	return []Option{
		{"reset", string(s.Reset)}, {"timezone", s.Timezone}, {"format", s.Format},
		{"tokens", strconv.Itoa(s.Tokens)}, {"max_keys", strconv.Itoa(s.MaxKeys)},
	}
}

// storedSpec is a Spec without its JSON methods.
type storedSpec Spec

// MarshalJSON puts a keyed sequence's parameters, as a WITH list, in the field
// "key". A node that does not know the kind rewrites other sequences' entries
// whenever it commits, and keeps only the fields that it knows.
func (s Spec) MarshalJSON() ([]byte, error) {
	if s.Kind == Keyed && s.Reset != "" {
		s = Spec{Kind: Keyed, Key: s.With()}
	}
	return json.Marshal(storedSpec(s))
}

// UnmarshalJSON is the inverse of MarshalJSON. Parameters that this node cannot
// read are kept as they are, and break only their own sequence.
func (s *Spec) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*storedSpec)(s)); err != nil || s.Kind != Keyed {
		return err
	}
	if read, err := Read(Keyed, s.Key); err == nil && s.Key != "" {
		*s = read
	}
	return nil
}
