package kind

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

const (
	minBits, maxBits = 2, 63 // FF1 needs two halves; a bigint has 63 bits to be positive in
	keyBytes         = 16    // AES-128

	defaultDigits = 5
	maxDigits     = 10 // with eight of date, the most that fit a bigint in any year
)

// Option is one entry of WITH (…).
type Option struct {
	Name, Value string
}

// OptionsOf returns the WITH list of a statement.
func OptionsOf(st *sqlparse.CreateSequence) []Option {
	with := make([]Option, len(st.Parameters))
	for i, p := range st.Parameters {
		with[i] = Option{Name: p.Key, Value: p.Value}
	}
	return with
}

// parameters lists what each kind takes in WITH.
var parameters = map[Kind][]string{
	Plain:     nil,
	Snowflake: nil,
	Ordered:   nil,
	Scrambled: {"bits", "key"},
	Daily:     {"digits", "timezone"},
	Keyed:     {"reset", "year_starts", "timezone", "format", "tokens", "max_keys"},
}

// Parse checks USING and WITH, fills in the defaults, and draws a key for a
// scrambled sequence that was given none.
func Parse(using string, with []Option) (Spec, error) {
	s, err := parse(using, with)
	if err == nil && s.Kind == Scrambled && s.Key == "" {
		key := make([]byte, keyBytes)
		rand.Read(key) // it never fails
		s.Key = hex.EncodeToString(key)
	}
	return s, err
}

// Read is the inverse of With. A key that the list leaves out stays empty.
func Read(k Kind, with string) (Spec, error) {
	if with == "" {
		return parse(string(k), nil)
	}
	statements, err := sqlparse.Parse("CREATE SEQUENCE s USING k WITH (" + with + ")")
	if err != nil || len(statements) != 1 {
		return Spec{}, invalid("the parameters of a sequence of kind %s cannot be read", k)
	}
	return parse(string(k), OptionsOf(statements[0].(*sqlparse.CreateSequence)))
}

func parse(using string, with []Option) (Spec, error) {
	s := Spec{Kind: cmp.Or(Kind(using), Plain)}
	known, ok := parameters[s.Kind]
	if !ok {
		return Spec{}, unknownKind(using)
	}
	switch s.Kind {
	case Scrambled:
		s.Bits = maxBits
	case Daily:
		s.Digits, s.Timezone = defaultDigits, "UTC"
	case Keyed:
		s.Reset, s.Timezone, s.Tokens, s.MaxKeys = Never, "UTC", defaultTokens, defaultKeys
	}
	for i, o := range with {
		if !slices.Contains(known, o.Name) {
			e := invalid("unrecognized parameter %q for sequence kind %s", o.Name, s.Kind)
			if len(known) == 0 {
				return Spec{}, e.WithHint("This kind takes no parameters.")
			}
			return Spec{}, e.WithHint("Its parameters are %s.", strings.Join(known[:len(known)-1], ", ")+" and "+known[len(known)-1])
		}
		if slices.ContainsFunc(with[:i], func(earlier Option) bool { return earlier.Name == o.Name }) {
			return Spec{}, invalid("parameter %q specified more than once", o.Name)
		}
		if err := s.set(o); err != nil {
			return Spec{}, err
		}
	}
	if s.Kind == Keyed {
		return s.completeKeyed(with)
	}
	return s, nil
}

func (s *Spec) set(o Option) (err error) {
	switch o.Name {
	case "bits":
		s.Bits, err = integer(o, minBits, maxBits)
	case "digits":
		s.Digits, err = integer(o, 1, maxDigits)
	case "reset":
		s.Reset = Reset(strings.ToLower(o.Value))
	case "year_starts":
		s.YearStarts, err = parseYearStarts(o)
	case "format":
		s.Format = o.Value
	case "tokens":
		s.Tokens, err = integer(o, 1, MaxTokens)
	case "max_keys":
		s.MaxKeys, err = integer(o, 1, maxKeys)
	case "key":
		s.Key = strings.ToLower(o.Value)
		_, err = decodeKey(s.Key)
	case "timezone":
		s.Timezone = o.Value
		if strings.EqualFold(o.Value, "UTC") {
			s.Timezone = "UTC"
		}
		_, err = loadZone(s.Timezone)
	}
	return err
}

// Options returns the WITH list that makes the same sequence again. Without
// secrets it leaves out the key.
func (s Spec) Options(secrets bool) []Option {
	switch s.Kind {
	case Scrambled:
		with := []Option{{"bits", strconv.Itoa(s.Bits)}}
		if secrets {
			with = append(with, Option{"key", s.Key})
		}
		return with
	case Daily:
		return []Option{{"digits", strconv.Itoa(s.Digits)}, {"timezone", s.Timezone}}
	case Keyed:
		return s.keyedOptions()
	}
	return nil
}

// With returns the inside of the WITH (…) that makes the same sequence again,
// as SQL. It holds the key if the Spec does.
func (s Spec) With() string {
	var list []string
	for _, o := range s.Options(s.Key != "") {
		list = append(list, o.Name+" = "+sqlparse.QuoteLiteral(o.Value))
	}
	return strings.Join(list, ", ")
}

// Allows returns an error if an option of CREATE or ALTER SEQUENCE makes no
// sense for the kind. The option is "as", "increment", "minvalue", "maxvalue",
// "start", "restart", "cache" or "cycle".
func (s Spec) Allows(option string) error {
	var allowed bool
	var why string
	switch s.Kind {
	case Plain:
		allowed = true
	case Ordered:
		allowed = option != "cache" && option != "cycle"
		why = "An ordered sequence holds no values in memory, and never goes back."
	case Scrambled:
		allowed = option == "cache" || option == "start" || option == "restart"
		why = "Use WITH (bits = n) to choose the range of its values."
	case Daily:
		allowed = option == "cache"
		why = "Use WITH (digits = n) to choose how many values a day has, and setval to move it."
	case Keyed:
		why = "Each key counts up from 1. Use seqwire.set_key to move one."
	case Snowflake:
		why = "Its values come from the clock and the server's layout."
	}
	if allowed {
		return nil
	}
	return invalid("%s cannot be used with a sequence of kind %s", strings.ToUpper(option), s.Kind).WithHint("%s", why)
}

func integer(o Option, least, greatest int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(o.Value))
	if err != nil || n < least || n > greatest {
		return 0, invalid("invalid value %q for parameter %q", o.Value, o.Name).
			WithDetail("Valid values are whole numbers from %d to %d.", least, greatest)
	}
	return n, nil
}

func decodeKey(text string) ([]byte, error) {
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != keyBytes {
		// The value stays out of the message, which may be logged.
		return nil, invalid(`invalid value for parameter "key"`).
			WithDetail("A key is %d hexadecimal digits.", 2*keyBytes).
			WithHint("Leave it out to get a random one.")
	}
	return key, nil
}

func unknownKind(name string) error {
	return sqlerr.New(codes.UndefinedObject, "sequence kind %q does not exist", name).
		WithHint("The kinds are plain, snowflake, scrambled, daily, ordered and keyed.")
}

func invalid(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(codes.InvalidParameterValue, format, args...)
}
