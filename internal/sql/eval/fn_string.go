package eval

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// textOf returns argument i as a cast to text would.
func textOf(c *Call, a []value, i int) string { return c.run.cast(a[i], c.Types[i], text).Text() }

// printed returns a value as it is sent to a client.
func printed(c *Call, t datum.Type, v value) string {
	if t == datum.Unknown {
		return v.Text()
	}
	return datum.Format(c.Host, t, v)
}

// textBuilder builds a string within the limit on its size.
type textBuilder struct {
	strings.Builder
	run *run
}

func (b *textBuilder) add(parts ...string) {
	for _, s := range parts {
		b.run.reserveText(b.Len() + len(s))
		b.WriteString(s)
	}
}

func (b *textBuilder) value() value { return datum.NewText(b.String()) }

// runeOffset returns the byte offset of character n, clamped to the string.
func runeOffset(s string, n int64) int {
	for offset := range s {
		n--
		if n < 0 {
			return offset
		}
	}
	return len(s)
}

func runeCount(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// mapASCII changes case as the C locale does: for ASCII letters only.
func mapASCII(s string, change func(rune) rune) string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return change(r)
		}
		return r
	}, s)
}

func (l library) addStrings() {
	concatenate := func(c *Call, a []value) value { return datum.NewText(textOf(c, a, 0) + textOf(c, a, 1)) }
	for _, args := range []types{{text, text}, {text, datum.AnyNonArray}, {datum.AnyNonArray, text}} {
		l.add("||", args, text, concatenate)
	}
	l.add("||", types{datum.Bytea, datum.Bytea}, datum.Bytea, func(_ *Call, a []value) value { return datum.NewText(a[0].Text() + a[1].Text()) })
	l.add("length", types{text}, integer, func(_ *Call, a []value) value { return datum.NewInt(runeCount(a[0].Text())) })
	l.alias("length", "char_length", "character_length")
	byteCount := func(_ *Call, a []value) value { return datum.NewInt(len(a[0].Text())) }
	l.add("length", types{datum.Bytea}, integer, byteCount)
	for _, t := range (types{text, datum.BPChar, datum.Bytea}) {
		l.add("octet_length", types{t}, integer, byteCount)
	}
	for name, apply := range map[string]func(string) string{
		"lower":       func(s string) string { return mapASCII(s, unicode.ToLower) },
		"upper":       func(s string) string { return mapASCII(s, unicode.ToUpper) },
		"quote_ident": sqlparse.QuoteIdent,
		"md5":         func(s string) string { return fmt.Sprintf("%x", md5.Sum([]byte(s))) },
		"reverse": func(s string) string {
			reversed := make([]byte, 0, len(s))
			for s != "" {
				_, size := utf8.DecodeLastRuneInString(s)
				reversed, s = append(reversed, s[len(s)-size:]...), s[:len(s)-size]
			}
			return string(reversed)
		},
	} {
		l.add(name, types{text}, text, func(_ *Call, a []value) value { return datum.NewText(apply(a[0].Text())) })
	}
	for name, trim := range map[string]func(s, set string) string{"btrim": strings.Trim, "ltrim": strings.TrimLeft, "rtrim": strings.TrimRight} {
		l.addOptional(name, 1, types{text, text}, text, func(c *Call, a []value) value {
			set := " "
			if len(a) > 1 {
				set = a[1].Text()
			}
			c.run.tick(weight(a[0]) * (len(set) / bytesPerStep))
			return datum.NewText(trim(a[0].Text(), set))
		})
	}
	l.add("starts_with", types{text, text}, boolean, func(_ *Call, a []value) value {
		return datum.NewBool(strings.HasPrefix(a[0].Text(), a[1].Text()))
	})
	l.alias("starts_with", "^@")
	l.add("strpos", types{text, text}, integer, func(_ *Call, a []value) value {
		if before, _, found := strings.Cut(a[0].Text(), a[1].Text()); found {
			return datum.NewInt(runeCount(before) + 1)
		}
		return datum.NewInt(0)
	})
	l.alias("strpos", "position")
	l.addOptional("substr", 2, types{text, integer, integer}, text, substring)
	l.alias("substr", "substring")
	l.add("left", types{text, integer}, text, func(_ *Call, a []value) value {
		s, n := a[0].Text(), a[1].Int()
		if n < 0 {
			n += runeCount(s)
		}
		return datum.NewText(s[:runeOffset(s, n)])
	})
	l.add("right", types{text, integer}, text, func(_ *Call, a []value) value {
		s, skip := a[0].Text(), -a[1].Int()
		if skip <= 0 {
			skip += runeCount(s)
		}
		return datum.NewText(s[runeOffset(s, skip):])
	})
	l.addOptional("lpad", 2, types{text, integer, text}, text, func(c *Call, a []value) value {
		s, padding := pad(c, a)
		return datum.NewText(padding + s)
	})
	l.addOptional("rpad", 2, types{text, integer, text}, text, func(c *Call, a []value) value {
		s, padding := pad(c, a)
		return datum.NewText(s + padding)
	})
	l.add("repeat", types{text, integer}, text, func(c *Call, a []value) value {
		return datum.NewText(repeat(c, a[0].Text(), max(a[1].Int(), 0)))
	})
	l.add("replace", types{text, text, text}, text, func(c *Call, a []value) value {
		s, from, to := a[0].Text(), a[1].Text(), a[2].Text()
		if from == "" {
			return a[0]
		}
		c.run.reserveText(strings.Count(s, from) * len(to))
		return datum.NewText(strings.ReplaceAll(s, from, to))
	})
	l.add("translate", types{text, text, text}, text, translate)
	l.add("split_part", types{text, text, integer}, text, splitPart)
	l.add("ascii", types{text}, integer, func(_ *Call, a []value) value {
		r, _ := utf8.DecodeRuneInString(a[0].Text() + "\x00")
		return datum.NewInt(r)
	})
	l.add("chr", types{integer}, text, func(_ *Call, a []value) value {
		r := rune(a[0].Int())
		if r < 0 {
			failf(codes.InvalidParameterValue, "character number must be positive")
		} else if r == 0 {
			failf(codes.ProgramLimitExceeded, "null character not permitted")
		} else if !utf8.ValidRune(r) {
			failf(codes.ProgramLimitExceeded, "requested character not valid for encoding: %d", r)
		}
		return datum.NewText(string(r))
	})
}

func repeat(c *Call, s string, count int64) string {
	c.run.reserveText(len(s) * int(count))
	return strings.Repeat(s, int(count))
}

func substring(_ *Call, a []value) value {
	s, from := a[0].Text(), a[1].Int()-1
	if len(a) > 2 {
		if a[2].Int() < 0 {
			failf(codes.Substring, "negative substring length not allowed")
		}
		s = s[:runeOffset(s, from+a[2].Int())]
	}
	return datum.NewText(s[runeOffset(s, from):])
}

// pad returns the string of lpad or rpad, cut to length, and what fills it up.
func pad(c *Call, a []value) (s, padding string) {
	s, fill := a[0].Text(), " "
	if len(a) > 2 {
		fill = a[2].Text()
	}
	missing := a[1].Int() - runeCount(s)
	if missing <= 0 || fill == "" {
		return s[:runeOffset(s, a[1].Int())], ""
	}
	length := runeCount(fill)
	return s, repeat(c, fill, missing/length) + fill[:runeOffset(fill, missing%length)]
}

func translate(c *Call, a []value) value {
	c.run.reserve(utf8.UTFMax * (len(a[0].Text()) + len(a[1].Text()) + len(a[2].Text())))
	to, changes := []rune(a[2].Text()), make(map[rune]rune)
	for i, r := range slices.Backward([]rune(a[1].Text())) {
		changes[r] = -1
		if i < len(to) {
			changes[r] = to[i]
		}
	}
	return datum.NewText(strings.Map(func(r rune) rune { return cmp.Or(changes[r], r) }, a[0].Text()))
}

// split is strings.Split, except that an empty separator splits nothing.
func split(c *Call, s, separator string) []string {
	if separator == "" {
		return []string{s}
	}
	c.run.reserveElements(strings.Count(s, separator))
	return strings.Split(s, separator)
}

func splitPart(c *Call, a []value) value {
	parts, n := split(c, a[0].Text(), a[1].Text()), int(a[2].Int())
	if n == 0 {
		failf(codes.InvalidParameterValue, "field position must not be zero")
	} else if n < 0 {
		n += len(parts) + 1
	}
	if n < 1 || n > len(parts) {
		return datum.NewText("")
	}
	return datum.NewText(parts[n-1])
}
