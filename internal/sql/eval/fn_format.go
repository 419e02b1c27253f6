package eval

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// addFormatting declares the functions that print values of any type.
func (l library) addFormatting() {
	variadic := func(name string, args types, result datum.Type, compute func(*Call, []value) value) {
		fn := l.add(name, args, result, compute)
		fn.Variadic, fn.CalledOnNull = len(args) > 0 && args[len(args)-1] == datum.Any, true
	}
	join := func(c *Call, a []value, first int, separator string) value {
		b := textBuilder{run: c.run}
		between := ""
		for i := first; i < len(a); i++ {
			if !a[i].IsNull() {
				b.add(between, printed(c, c.Types[i], a[i]))
				between = separator
			}
		}
		return b.value()
	}
	variadic("concat", types{datum.Any}, text, func(c *Call, a []value) value { return join(c, a, 0, "") })
	variadic("concat_ws", types{text, datum.Any}, text, func(c *Call, a []value) value {
		if a[0].IsNull() {
			return datum.Null
		}
		return join(c, a, 1, a[0].Text())
	})
	variadic("format", types{text}, text, format)
	variadic("format", types{text, datum.Any}, text, format)
	variadic("json_build_object", nil, datum.JSON, jsonObject)
	variadic("json_build_object", types{datum.Any}, datum.JSON, jsonObject)
	l.add("to_json", types{datum.AnyElement}, datum.JSON, func(c *Call, a []value) value {
		b := textBuilder{run: c.run}
		b.addJSON(c, c.Types[0], a[0])
		return b.value()
	})
	for _, t := range (types{text, datum.AnyElement}) {
		quote := func(c *Call, a []value) value {
			if a[0].IsNull() {
				return datum.NewText("NULL")
			}
			return datum.NewText(sqlparse.QuoteLiteral(textOf(c, a, 0)))
		}
		l.add("quote_literal", types{t}, text, quote)
		l.add("quote_nullable", types{t}, text, quote).CalledOnNull = true
	}
	l.add("pg_typeof", types{datum.Any}, datum.RegType, func(c *Call, _ []value) value { return datum.NewInt(c.Types[0]) }).CalledOnNull = true
	l.add("pg_size_pretty", types{bigint}, text, prettySize)
}

// prettySize moves to the next unit once a size reaches 10,240 of one.
func prettySize(_ *Call, a []value) value {
	size := a[0].Int()
	if -10240 < size && size < 10240 {
		return datum.NewText(fmt.Sprint(size, " bytes"))
	}
	units := []string{"kB", "MB", "GB", "TB", "PB"}
	halves := size / 512
	for ; len(units) > 1 && max(halves, -halves) >= 2*10240-1; units = units[1:] {
		halves /= 1024
	}
	return datum.NewText(fmt.Sprint((halves+int64(cmp.Compare(halves, 0)))/2, " ", units[0]))
}

var formatSpecifier = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?s)(?:(\d{1,9})\$)?(-?)(\d{0,9})(.)`)
})

func format(c *Call, a []value) value {
	if a[0].IsNull() {
		return datum.Null
	}
	b := textBuilder{run: c.run}
	for rest, arg := a[0].Text(), 0; ; {
		before, after, found := strings.Cut(rest, "%")
		b.add(before)
		if !found {
			return b.value()
		}
		m := formatSpecifier().FindStringSubmatch(after)
		if m == nil {
			failf(codes.InvalidParameterValue, "unterminated format() type specifier")
		}
		rest = after[len(m[0]):]
		if m[0] == "%" {
			b.add("%")
			continue
		}
		arg++
		if m[1] != "" {
			arg, _ = strconv.Atoi(m[1])
		}
		switch {
		case m[4] == "*":
			fail(sqlerr.Unsupported("a width of * in format()"))
		case !strings.Contains("sIL", m[4]):
			failf(codes.InvalidParameterValue, `unrecognized format() type specifier "%s"`, m[4])
		case arg == 0:
			failf(codes.InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1")
		case arg >= len(a):
			failf(codes.InvalidParameterValue, "too few arguments for format()")
		}
		s := formatArgument(c, m[4], c.Types[arg], a[arg])
		c.run.tick(stepsPerMatch + len(s)/bytesPerStep)
		width, _ := strconv.ParseInt(m[3], 10, 64)
		if padding := repeat(c, " ", max(width-runeCount(s), 0)); m[2] == "-" {
			b.add(s, padding)
		} else {
			b.add(padding, s)
		}
	}
}

func formatArgument(c *Call, verb string, t datum.Type, v value) string {
	switch {
	case v.IsNull() && verb == "I":
		failf(codes.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	case v.IsNull() && verb == "L":
		return "NULL"
	case v.IsNull():
		return ""
	case verb == "I":
		return sqlparse.QuoteIdent(printed(c, t, v))
	case verb == "L":
		return sqlparse.QuoteLiteral(printed(c, t, v))
	}
	return printed(c, t, v)
}

func jsonObject(c *Call, a []value) value {
	if len(a)%2 != 0 {
		failf(codes.InvalidParameterValue, "argument list must have even number of elements")
	}
	b := textBuilder{run: c.run}
	b.add("{")
	for i := 0; i < len(a); i += 2 {
		if a[i].IsNull() {
			failf(codes.InvalidParameterValue, "argument %d cannot be null", i+1)
		}
		if i > 0 {
			b.add(", ")
		}
		b.addJSON(c, text, datum.NewText(textOf(c, a, i)))
		b.add(" : ")
		b.addJSON(c, c.Types[i+1], a[i+1])
	}
	b.add("}")
	return b.value()
}

func (b *textBuilder) addJSON(c *Call, t datum.Type, v value) {
	switch {
	case v.IsNull():
		b.add("null")
	case t == boolean:
		b.add(strconv.FormatBool(v.Bool()))
	case t.Elem() != 0:
		b.add("[")
		for i, e := range v.Elems() {
			if i > 0 {
				b.add(",")
			}
			b.addJSON(c, t.Elem(), e)
		}
		b.add("]")
	default:
		s := printed(c, t, v)
		isNumber := (t.IsInteger() || t == numeric || t == datum.Float4 || t == double) && !strings.ContainsAny(s, "NI")
		if t == datum.JSON || isNumber {
			b.add(s)
			return
		}
		if (t == datum.Timestamp || t == datum.TimestampTZ) && !v.IsInfinite() {
			s = strings.Replace(s, " ", "T", 1)
			if t == datum.TimestampTZ && strings.ContainsAny(s[len(s)-3:], "+-") {
				s += ":00"
			}
		}
		b.addJSONString(s)
	}
}

func (b *textBuilder) addJSONString(s string) {
	b.add(`"`)
	for i := range len(s) {
		if short := strings.IndexByte("\"\\\b\f\n\r\t", s[i]); short >= 0 {
			b.add(`\`, `"\bfnrt`[short:short+1])
		} else if s[i] < ' ' {
			b.add(fmt.Sprintf(`\u%04x`, s[i]))
		} else {
			b.add(s[i : i+1])
		}
	}
	b.add(`"`)
}
