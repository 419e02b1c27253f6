package kind

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"time"
)

// MaxTokens is the most tokens that a key remembers. Each takes at worst 38 bytes
// of a record that may have 256 KiB.
const MaxTokens = 5000

const (
	defaultTokens        = 1000
	defaultKeys, maxKeys = 10_000_000, 100_000_000

	firstOfJanuary Day = 1_01
)

// defaultFormats have just the fields that tell one period from another.
var defaultFormats = map[Reset]string{
	Never:       "{number}",
	EachYear:    "{year}-{number}",
	EachQuarter: "{year}-Q{quarter}-{number}",
	EachMonth:   "{year}-{month}-{number}",
	EachWeek:    "{year}-W{week}-{number}",
	EachDay:     "{year}-{month}-{day}-{number}",
}

// Numbering is the checked form of a keyed sequence's Spec.
type Numbering struct {
	Tokens  int // how many a key remembers
	MaxKeys int

	reset      Reset
	yearStarts Day // without a year: MMDD
	zone       *time.Location
	format     []field
}

// Numbering checks the Spec of a keyed sequence.
func (s Spec) Numbering() (n Numbering, err error) {
	if _, ok := defaultFormats[s.Reset]; !ok {
		return n, invalid(`invalid value %q for parameter "reset"`, s.Reset).WithDetail("Valid values are never, year, quarter, month, week and day.")
	}
	n = Numbering{Tokens: s.Tokens, MaxKeys: s.MaxKeys, reset: s.Reset, yearStarts: cmp.Or(s.YearStarts, firstOfJanuary)}
	if s.Reset == EachWeek && n.yearStarts != firstOfJanuary || s.Reset == EachMonth && n.yearStarts%100 != 1 {
		return n, invalid("with reset = '%s', the year cannot start in the middle of a %[1]s", s.Reset).WithHint("Change year_starts, or leave it out.")
	}
	n.zone, err = loadZone(s.Timezone)
	if err != nil {
		return n, err
	}
	n.format, err = parseFormat(s.Format)
	if err != nil {
		return n, err
	}
	return n, checkDistinct(s.Format, n.format, s.Reset)
}

// parseYearStarts reads MM-DD. The first of January is zero, as if it had been left out.
func parseYearStarts(o Option) (Day, error) {
	t, err := time.Parse(time.DateOnly, "2001-"+o.Value) // not a leap year
	if err != nil {
		return 0, invalid("invalid value %q for parameter %q", o.Value, o.Name).WithDetail("It is a month and a day that every year has, such as '04-01'.")
	}
	if day := DayOf(t) % 10000; day != firstOfJanuary {
		return day, nil
	}
	return 0, nil
}

// completeKeyed gives a keyed Spec a format if with has none, and checks it.
func (s Spec) completeKeyed(with []Option) (Spec, error) {
	if !slices.ContainsFunc(with, func(o Option) bool { return o.Name == "format" }) {
		s.Format = defaultFormats[s.Reset]
	}
	_, err := s.Numbering()
	return s, err
}

func (s Spec) keyedOptions() []Option {
	with := []Option{
		{"reset", string(s.Reset)}, {"timezone", s.Timezone}, {"format", s.Format},
		{"tokens", strconv.Itoa(s.Tokens)}, {"max_keys", strconv.Itoa(s.MaxKeys)},
	}
	if s.YearStarts != 0 {
		with = append(with, Option{"year_starts", s.YearStarts.Time().Format("01-02")})
	}
	return with
}

// storedSpec is a Spec without its JSON methods.
type storedSpec Spec

// MarshalJSON stores a keyed sequence's parameters as a WITH list, in the field "key".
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
