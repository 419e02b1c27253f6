package eval

import (
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

func (l library) addArrays() {
	const array, element = datum.AnyArray, datum.AnyElement
	joining := func(name string, args types, join func(a []value) value) {
		l.add(name, args, array, func(_ *Call, a []value) value { return join(a) }).CalledOnNull = true
	}
	joining("array_cat", types{array, array}, func(a []value) value {
		if a[0].IsNull() && a[1].IsNull() {
			return datum.Null
		}
		return datum.NewArray(slices.Concat(a[0].Elems(), a[1].Elems()))
	})
	joining("array_append", types{array, element}, func(a []value) value { return datum.NewArray(slices.Concat(a[0].Elems(), a[1:])) })
	joining("array_prepend", types{element, array}, func(a []value) value { return datum.NewArray(slices.Concat(a[:1], a[1].Elems())) })
	for _, name := range []string{"array_cat", "array_append", "array_prepend"} {
		l.alias(name, "||")
	}
	joining("array_remove", types{array, element}, func(a []value) value {
		if a[0].IsNull() {
			return datum.Null
		}
		return datum.NewArray(slices.DeleteFunc(slices.Clone(a[0].Elems()), equalTo(a[1])))
	})
	l.add("array_position", types{array, element}, integer, func(c *Call, a []value) value {
		if i := slices.IndexFunc(a[0].Elems(), equalTo(a[1])); i >= 0 {
			return datum.NewInt(c.Types[0].LowerBound() + int64(i))
		}
		return datum.Null
	}).CalledOnNull = true

	l.add("cardinality", types{array}, integer, func(_ *Call, a []value) value { return datum.NewInt(len(a[0].Elems())) })
	for name, measure := range map[string]func(first, length int64) int64{
		"array_length": func(_, length int64) int64 { return length },
		"array_lower":  func(first, _ int64) int64 { return first },
		"array_upper":  func(first, length int64) int64 { return first + length - 1 },
	} {
		l.add(name, types{array, integer}, integer, func(c *Call, a []value) value {
			if len(a[0].Elems()) == 0 || a[1].Int() != 1 {
				return datum.Null
			}
			return datum.NewInt(measure(c.Types[0].LowerBound(), int64(len(a[0].Elems()))))
		})
	}

	l.add("@>", types{array, array}, boolean, func(c *Call, a []value) value { return datum.NewBool(countCommon(c, a[0], a[1]) == len(a[1].Elems())) })
	l.add("<@", types{array, array}, boolean, func(c *Call, a []value) value { return datum.NewBool(countCommon(c, a[1], a[0]) == len(a[0].Elems())) })
	l.add("&&", types{array, array}, boolean, func(c *Call, a []value) value { return datum.NewBool(countCommon(c, a[0], a[1]) > 0) })

	l.add("array_to_string", types{array, text}, text, arrayToString)
	l.add("array_to_string", types{array, text, text}, text, arrayToString).CalledOnNull = true
	l.add("string_to_array", types{text, text}, datum.TextArray, func(c *Call, a []value) value {
		switch {
		case a[0].IsNull():
			return datum.Null
		case a[0].Text() == "":
			return datum.NewArray(nil)
		case a[1].IsNull():
			c.run.reserveElements(len(a[0].Text()))
			return datum.NewTextArray(strings.Split(a[0].Text(), ""))
		}
		return datum.NewTextArray(split(c, a[0].Text(), a[1].Text()))
	}).CalledOnNull = true

	l.addSet("unnest", types{array}, element, func(_ *Call, a []value) func() (value, bool) {
		elems := a[0].Elems()
		return func() (v value, more bool) {
			more = len(elems) > 0
			if more {
				v, elems = elems[0], elems[1:]
			}
			return v, more
		}
	})
	l.addSet("generate_subscripts", types{array, integer}, integer, func(c *Call, a []value) func() (value, bool) {
		first, length := c.Types[0].LowerBound(), int64(len(a[0].Elems()))
		if a[1].Int() != 1 {
			length = 0
		}
		return integerSeries(c, []value{datum.NewInt(first), datum.NewInt(first + length - 1)})
	})
}

func equalTo(v value) func(value) bool {
	return func(other value) bool { return datum.Compare(v, other) == 0 }
}

// countCommon counts the elements of b that are in a. NULL is in nothing.
func countCommon(c *Call, a, b value) (count int) {
	in := make(map[string]bool)
	for i, v := range a.Elems() {
		if !v.IsNull() {
			in[c.run.keyOf(a.Elems()[i:i+1])] = true
		}
	}
	for i := range b.Elems() {
		if in[c.run.keyOf(b.Elems()[i:i+1])] {
			count++
		}
	}
	return count
}

func arrayToString(c *Call, a []value) value {
	if a[0].IsNull() || a[1].IsNull() {
		return datum.Null
	}
	b := textBuilder{run: c.run}
	between := ""
	for _, v := range a[0].Elems() {
		switch {
		case !v.IsNull():
			b.add(between, printed(c, c.Types[0].Elem(), v))
		case len(a) > 2 && !a[2].IsNull():
			b.add(between, a[2].Text())
		default:
			continue
		}
		between = a[1].Text()
	}
	return b.value()
}
