package kind

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	maxFormatBytes = 200
	maxWidth       = 19 // the digits of the greatest bigint
)

// field is one piece of a label's format.
type field struct {
	name  string // empty for fixed text
	text  string
	width int
}

// formatPiece matches fixed text, a doubled brace or a field.
var formatPiece = regexp.MustCompile(`^(?:[^{}]+|\{\{|\}\}|\{(key|quarter|month|week|day)\}|\{(number|year|year_end)(?::([0-9]{1,2}))?\})`)

func parseFormat(format string) ([]field, error) {
	if len(format) > maxFormatBytes || !utf8.ValidString(format) {
		return nil, invalid("a format must be text of at most %d bytes", maxFormatBytes)
	}
	var fields []field
	for rest := format; rest != ""; {
		m := formatPiece.FindStringSubmatch(rest)
		if m == nil {
			return nil, invalid("format %q cannot be read at %q", format, rest).
				WithHint("The fields are {number}, {number:WIDTH}, {key}, {year}, {year:2}, {year_end}, {year_end:2}, {quarter}, {month}, {week} and {day}. " +
					"Write {{ or }} for a brace.")
		}
		f := field{name: m[1] + m[2], text: m[0]}
		f.width, _ = strconv.Atoi(m[3]) // 0 if there is none
		switch {
		case m[0] == "{{" || m[0] == "}}":
			f.text = m[0][:1]
		case m[3] != "" && f.name != "number" && f.width != 2 && f.width != 4:
			return nil, invalid("the width in %s must be 2 or 4", m[0])
		case m[3] != "" && (f.width < 1 || f.width > maxWidth):
			return nil, invalid("the width in %s must be from 1 to %d", m[0], maxWidth)
		case (f.name == "key" || f.name == "number") && indexOf(fields, f.name) >= 0:
			return nil, invalid("format %q has {%s} more than once", format, f.name)
		}
		fields, rest = append(fields, f), rest[len(m[0]):]
	}
	return fields, nil
}

// checkDistinct accepts only a format whose labels can be read back. The date's
// fields have fixed widths, so it is enough that the period's fields are there,
// and that it is clear where the key ends and the number begins.
func checkDistinct(format string, fields []field, reset Reset) error {
	key, number := indexOf(fields, "key"), indexOf(fields, "number")
	if number < 0 {
		return invalid("format %q has no {number}", format)
	}
	needed, _ := parseFormat(defaultFormats[reset])
	for _, f := range needed {
		present := f.name == "" || indexOf(fields, f.name) >= 0 || f.name == "year" && indexOf(fields, "year_end") >= 0
		if !present {
			return invalid("format %q could give the same label in two periods", format).
				WithDetail("With reset = '%s' it needs the fields of %s.", reset, defaultFormats[reset])
		}
	}
	separates := func(f field) bool { return f.name == "" && strings.Trim(f.text, "0123456789") != "" }
	if key >= 0 && !slices.ContainsFunc(fields[min(key, number):max(key, number)], separates) {
		return invalid("format %q could give the same label to two keys", format).
			WithHint("Put something other than digits between {key} and {number}, such as a hyphen.")
	}
	return nil
}

func indexOf(fields []field, name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return f.name == name })
}

// Label formats a key's number for a day. A number that is wider
// than its field is written in full.
func (n Numbering) Label(key string, day Day, number int64) string {
	var b []byte
	for _, f := range n.format {
		switch f.name {
		case "key":
			b = append(b, key...)
		case "year":
			b = appendYear(b, n.year(day), f.width)
		case "year_end":
			b = appendYear(b, n.yearEnd(day), f.width)
		case "quarter":
			b = fmt.Append(b, n.quarter(day))
		case "week":
			_, week := day.Time().ISOWeek()
			b = fmt.Appendf(b, "%02d", week)
		case "month":
			b = fmt.Appendf(b, "%02d", day/100%100)
		case "day":
			b = fmt.Appendf(b, "%02d", day%100)
		case "number":
			b = fmt.Appendf(b, "%0*d", f.width, number)
		default:
			b = append(b, f.text...)
		}
	}
	return string(b)
}

func appendYear(b []byte, year, width int) []byte {
	if width == 2 {
		return fmt.Appendf(b, "%02d", year%100)
	}
	return fmt.Appendf(b, "%04d", year)
}
