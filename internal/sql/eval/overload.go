package eval

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// candidate is an overload that can take some arguments.
type candidate struct {
	fn     *Function
	params []datum.Type // as declared, one for each argument
	elem   datum.Type   // what anyelement stands for, or 0
}

// match reports whether fn can take arguments of the given types.
func match(fn *Function, types []datum.Type) (c candidate, ok bool) {
	c = candidate{fn: fn, params: fn.Args}
	if extra := len(types) - len(fn.Args); extra > 0 && fn.Variadic {
		c.params = slices.Concat(fn.Args, slices.Repeat(fn.Args[len(fn.Args)-1:], extra))
	} else if extra != 0 {
		return c, false
	}
	var elems []datum.Type
	for i, param := range c.params {
		switch t := types[i]; {
		case t == datum.Unknown || param == datum.Any:
		case param == datum.AnyArray && t.Elem() != 0:
			elems = append(elems, t.Elem())
		case param == datum.AnyElement, param == datum.AnyNonArray && t.Elem() == 0:
			elems = append(elems, t)
		case !implicit(t, param):
			return c, false
		}
	}
	if len(elems) > 0 {
		c.elem, _ = commonType(elems)
	}
	return c, !slices.ContainsFunc(elems, func(t datum.Type) bool { return !implicit(t, c.elem) })
}

// concrete returns the type that a declared one stands for in this call.
func (c candidate) concrete(declared datum.Type) datum.Type {
	if declared != datum.AnyArray && declared != datum.AnyElement && declared != datum.AnyNonArray {
		return declared
	}
	if c.elem == 0 {
		failf(codes.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
	}
	if declared == datum.AnyArray {
		return arrayType(c.elem)
	}
	return c.elem
}

// choose narrows overloads down as "Type Conversion" in PostgreSQL's manual
// describes. No result means that none fits, and several that it is ambiguous.
func choose(overloads []*Function, types []datum.Type, operator bool) (found []candidate) {
	exact := types
	if i := slices.Index(types, datum.Unknown); operator && len(types) == 2 && i >= 0 {
		exact = []datum.Type{types[1-i], types[1-i]}
	}
	for _, fn := range overloads {
		if slices.Equal(fn.Args, exact) {
			return []candidate{{fn: fn, params: fn.Args}}
		}
	}
	for _, fn := range overloads {
		if c, ok := match(fn, types); ok {
			found = append(found, c)
		}
	}
	found = keepBest(found, types, func(t, param datum.Type) bool { return t == param })
	found = keepBest(found, types, func(t, param datum.Type) bool {
		return t == param || param.Preferred() && param.Category() == t.Category()
	})
	if len(found) > 1 {
		found = byUnknownCategory(found, types)
	}
	if len(found) > 1 {
		found = byKnownType(found, types)
	}
	return found
}

// keepBest keeps the candidates that are good at the most known arguments.
func keepBest(found []candidate, types []datum.Type, good func(t, param datum.Type) bool) []candidate {
	best, kept := 0, found[:0]
	for _, c := range found {
		score := 0
		for i, t := range types {
			if t != datum.Unknown && good(t, c.params[i]) {
				score++
			}
		}
		if score > best {
			best, kept = score, kept[:0]
		}
		if score == best {
			kept = append(kept, c)
		}
	}
	return kept
}

// byUnknownCategory takes each unknown argument as a string if any candidate
// does, or else as the one category that all take, and then as its preferred type.
func byUnknownCategory(found []candidate, types []datum.Type) []candidate {
	kept := slices.Clone(found)
	for i, t := range types {
		if t != datum.Unknown {
			continue
		}
		category := found[0].params[i].Category()
		if slices.ContainsFunc(found, func(c candidate) bool { return c.params[i].Category() == datum.CategoryString }) {
			category = datum.CategoryString
		} else if slices.ContainsFunc(found, func(c candidate) bool { return c.params[i].Category() != category }) {
			return found
		}
		preferred := slices.ContainsFunc(found, func(c candidate) bool {
			return c.params[i].Category() == category && c.params[i].Preferred()
		})
		kept = slices.DeleteFunc(kept, func(c candidate) bool {
			return c.params[i].Category() != category || preferred && !c.params[i].Preferred()
		})
	}
	if len(kept) == 0 {
		return found
	}
	return kept
}

// byKnownType takes unknown arguments to have the type that all the others have.
func byKnownType(found []candidate, types []datum.Type) []candidate {
	known := slices.Compact(slices.DeleteFunc(slices.Clone(types), func(t datum.Type) bool { return t == datum.Unknown }))
	if len(known) != 1 {
		return found
	}
	kept := slices.DeleteFunc(slices.Clone(found), func(c candidate) bool {
		_, ok := match(c.fn, slices.Repeat(known, len(types)))
		return !ok
	})
	if len(kept) != 1 {
		return found
	}
	return kept
}

//go:embed postgres.txt
var postgresSignatures string

// inPostgres holds PostgreSQL's own functions and operators, with nothing but
// their arguments filled in.
var inPostgres = sync.OnceValue(func() library {
	l := make(library)
	polymorphic := strings.NewReplacer("anycompatiblearray", "anyarray", "anycompatible", "anyelement")
	for line := range strings.Lines(polymorphic.Replace(postgresSignatures)) {
		name, signatures, _ := strings.Cut(line, " ")
		if name == "//" {
			continue
		}
		for signature := range strings.FieldsSeq(signatures) {
			args, variadic := strings.CutSuffix(strings.Trim(signature, "()"), "...")
			fn := l.register(&Function{Name: name, Variadic: variadic})
			for arg := range strings.FieldsFuncSeq(args, func(r rune) bool { return r == ',' }) {
				t, _ := datum.TypeNamed(arg)
				fn.Args = append(fn.Args, t)
			}
		}
	}
	return l
})

// orAmbiguous returns found, unless it is a built-in overload that wins only
// because the rivals that it has in PostgreSQL are missing here.
func orAmbiguous(found []candidate, types []datum.Type, operator bool) []candidate {
	if len(found) != 1 || slices.Equal(found[0].params, types) || builtins()[found[0].fn.Name] == nil {
		return found
	}
	if theirs := choose(inPostgres()[found[0].fn.Name], types, operator); len(theirs) > 1 {
		return theirs
	}
	return found
}
