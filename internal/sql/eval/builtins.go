package eval

import (
	"strings"
	"sync"
	"unicode"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// library holds functions and operators by name.
type library map[string][]*Function

// builtins is built on first use, to keep start-up light.
var builtins = sync.OnceValue(func() library {
	l := make(library)
	l.addComparisons()
	l.addIntegers()
	l.addFloats()
	l.addNumerics()
	l.addStrings()
	l.addPatterns()
	l.addFormatting()
	l.addArrays()
	l.addTimes()
	l.addAggregates()
	return l
})

// Builtins returns the evaluator's own functions, in no order.
func Builtins() (all []*Function) {
	for name, overloads := range builtins() {
		if unicode.IsLetter(rune(name[0])) {
			all = append(all, overloads...)
		}
	}
	return all
}

// Short names for the tables of functions.
type (
	value = datum.Value
	types = []datum.Type
)

const (
	boolean = datum.Bool
	integer = datum.Int4
	bigint  = datum.Int8
	double  = datum.Float8
	numeric = datum.Numeric
	text    = datum.Text
)

func (l library) register(fn *Function) *Function {
	l[fn.Name] = append(l[fn.Name], fn)
	return fn
}

// add declares a scalar function or an operator. It reports errors by fail.
func (l library) add(name string, args types, result datum.Type, compute func(c *Call, a []value) value) *Function {
	return l.register(&Function{Name: name, Args: args, Result: result, Scalar: func(c *Call, a []value) (value, error) {
		return compute(c, a), nil
	}})
}

// addOptional declares a function whose arguments after the first few may be
// left out, so compute must look at how many there are.
func (l library) addOptional(name string, required int, args types, result datum.Type, compute func(c *Call, a []value) value) {
	for n := required; n <= len(args); n++ {
		l.add(name, args[:n], result, compute)
	}
}

// addSet declares a function that returns a set of single values.
func (l library) addSet(name string, args types, result datum.Type, start func(c *Call, a []value) (next func() (value, bool))) {
	l.register(&Function{Name: name, Args: args, Result: result, Rows: func(c *Call, a []value) (RowFunc, error) {
		next, row := start(c, a), make([]value, 1)
		return func() []value {
			var more bool
			row[0], more = next()
			if !more {
				return nil
			}
			return row
		}, nil
	}})
}

// alias gives further names to the overloads that a name has so far.
func (l library) alias(name string, others ...string) {
	for _, other := range others {
		for _, fn := range l[name] {
			renamed := *fn
			renamed.Name = other
			l.register(&renamed)
		}
	}
}

// comparables lists the types that have comparison operators. Types on one line
// share a representation, and compare with each other without a cast.
var comparables = []types{
	{datum.Int2, integer, bigint}, {datum.Float4, double}, {text, datum.Name},
	{boolean}, {datum.Char}, {datum.OID}, {numeric}, {datum.UUID}, {datum.Bytea},
	{datum.Date, datum.Timestamp}, {datum.TimestampTZ}, {datum.Interval}, {datum.AnyArray},
}

func (l library) addComparisons() {
	for op, holds := range map[string][3]bool{ // when less, equal and greater
		"=": {false, true, false}, "<>": {true, false, true},
		"<": {true, false, false}, "<=": {true, true, false},
		">": {false, false, true}, ">=": {false, true, true},
	} {
		compare := func(_ *Call, a []value) (value, error) {
			return datum.NewBool(holds[1+max(-1, min(1, datum.Compare(a[0], a[1])))]), nil
		}
		for _, family := range comparables {
			for _, left := range family {
				for _, right := range family {
					l.register(&Function{Name: op, Args: types{left, right}, Result: boolean, Scalar: compare, hashable: op == "="})
				}
			}
		}
		l.add(op, types{datum.BPChar, datum.BPChar}, boolean, func(_ *Call, a []value) value {
			return datum.NewBool(holds[1+strings.Compare(strings.TrimRight(a[0].Text(), " "), strings.TrimRight(a[1].Text(), " "))])
		})
	}
}
