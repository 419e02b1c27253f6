package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// LookupType resolves the name of a type.
func LookupType(name sqlparse.TypeName) (datum.Type, error) {
	t, ok := datum.TypeNamed(name.Name.Name)
	written := name.String()
	if name.Array {
		t, written = t.Array(), written+"[]"
	}
	if !ok || t == 0 || name.Schema != "" && name.Schema != "pg_catalog" {
		return 0, sqlerr.New(codes.UndefinedObject, `type "%s" does not exist`, written).At(name.Pos())
	}
	return t, nil
}

func (sc *scope) cast(n *sqlparse.Cast) *expr {
	to := must(LookupType(n.Type))
	if n.Type.Fields != "" {
		unsupported(n.Type.Pos(), "interval modifiers")
	}
	if to.Category() == datum.CategoryPseudo && to != datum.Void {
		unsupported(n.Type.Pos(), "casts to "+to.String())
	}
	mod := typeModifier(to, n.Type.Modifiers, n.Type.Pos())
	if array, ok := n.Arg.(*sqlparse.Array); ok && to.IsArray() {
		return sc.fit(sc.array(array, to.Elem()), mod)
	}
	e := sc.convertExplicitly(sc.expr(n.Arg), to, n.Pos())
	return sc.fit(e, mod)
}

func typeModifier(t datum.Type, written []sqlparse.Expr, pos int) int32 {
	args := make([]int64, len(written))
	for i, n := range written {
		literal, ok := n.(*sqlparse.Literal)
		if !ok {
			failAt(pos, codes.Syntax, "type modifiers must be simple constants or identifiers")
		}
		v, err := datum.Parse(context.Background(), nil, datum.Int4, literal.Value)
		checkAt(pos, err)
		args[i] = v.Int()
	}
	mod, err := t.Modifier(args)
	checkAt(pos, err)
	return mod
}

// fit gives e a type modifier.
func (sc *scope) fit(e *expr, mod int32) *expr {
	if mod == e.mod {
		return e
	}
	maker := sc.p.newMaker()
	fitted := sc.node("fit", e.typ, e.pos, []*expr{e}, func(r *run) datum.Value {
		v := e.eval(r)
		if e.typ.Elem() == datum.BPChar {
			r.tick(len(v.Elems()) * int(max(mod, 0)) / bytesPerStep)
			r.reserve(len(v.Elems()) * int(mod))
		}
		v = must(datum.Fit(v, e.typ, mod))
		r.tick(weight(v))
		return r.made(maker, v)
	})
	fitted.mod = mod
	return fitted
}

func (sc *scope) convertExplicitly(e *expr, to datum.Type, pos int) *expr {
	if datum.CoercionOf(e.typ, to) == datum.NoCast {
		failAt(pos, codes.CannotCoerce, "cannot cast type %s to %s", e.typ, to)
	}
	return sc.convert(e, to)
}

// convert returns e as a value of another type, to which it must have a cast.
// A literal or a parameter whose type is unknown takes on that type in place.
func (sc *scope) convert(e *expr, to datum.Type) *expr {
	switch from := e.typ; {
	case from == to || to == datum.Unknown:
		return e
	case from != datum.Unknown:
		maker := sc.p.newMaker()
		return sc.node("cast", to, e.pos, []*expr{e}, func(r *run) datum.Value { return r.made(maker, r.cast(e.eval(r), from, to)) })
	case e.param > 0:
		inferred := &sc.p.params[e.param-1]
		if *inferred != 0 && *inferred != to {
			fail(sqlerr.New(codes.AmbiguousParameter, "inconsistent types deduced for parameter $%d", e.param).
				WithDetail("%s versus %s", *inferred, to).At(e.pos))
		}
		*inferred = to
	case !e.literal.IsNull():
		text := e.literal.Text()
		room := datum.ParsedSize(to, len(text))
		sc.p.take(room)
		v, err := datum.Parse(sc.p.ctx, sc.p.host, to, text)
		checkAt(e.pos, err)
		sc.p.take(v.Size() - room)
		if t := cmp.Or(to.Elem(), to); t.IsObjectName() || t == datum.TimestampTZ {
			// What it means depends on the session, so each run reads it again.
			e.eval = func(r *run) datum.Value {
				v, err := datum.Parse(r.call.Ctx, r.call.Host, to, text)
				checkAt(e.pos, err)
				return v
			}
			sc.memoize(e)
		} else {
			e.literal, e.eval = v, func(*run) datum.Value { return v }
		}
	}
	e.typ = to
	return e
}

func (r *run) cast(v datum.Value, from, to datum.Type) datum.Value {
	r.tick(1 + weight(v))
	if from.IsArray() {
		r.reserve(v.Size())
	} else {
		r.reserve(datum.ParsedSize(to, len(v.Text())))
	}
	return must(datum.Cast(r.call.Ctx, r.call.Host, v, from, to))
}

// defaultToText makes text of an expression whose type is still unknown.
func (sc *scope) defaultToText(e *expr) *expr {
	if e.typ == datum.Unknown {
		return sc.convert(e, datum.Text)
	}
	return e
}

// require converts the argument of a construct such as WHERE or LIMIT.
func (sc *scope) require(e *expr, to datum.Type, construct string) *expr {
	if datum.CoercionOf(e.typ, to) < datum.Assignment {
		failAt(e.pos, codes.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, to, e.typ)
	}
	return sc.convert(e, to)
}

func implicit(from, to datum.Type) bool { return datum.CoercionOf(from, to) == datum.Implicit }

// commonType picks the type that several values are brought to, as in "UNION,
// CASE, and Related Constructs" in PostgreSQL's manual. Clash is the index of
// a type of another category, or -1.
func commonType(types []datum.Type) (common datum.Type, clash int) {
	common = datum.Unknown
	for i, t := range types {
		switch {
		case t == datum.Unknown || t == common:
		case common == datum.Unknown:
			common = t
		case t.Category() != common.Category():
			return common, i
		case !common.Preferred() && implicit(common, t) && !implicit(t, common):
			common = t
		}
	}
	if common == datum.Unknown {
		return datum.Text, -1
	}
	return common, -1
}

// commonTypeOf is commonType for expressions that must all convert to it.
func commonTypeOf(construct string, exprs []*expr) datum.Type {
	common, clash := commonType(typesOf(exprs))
	if clash >= 0 {
		failAt(exprs[clash].pos, codes.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, common, exprs[clash].typ)
	}
	for _, e := range exprs {
		if !implicit(e.typ, common) {
			failAt(e.pos, codes.CannotCoerce, "%s could not convert type %s to %s", construct, e.typ, common)
		}
	}
	return common
}

// unify converts exprs, in the slice, to their common type.
func (sc *scope) unify(construct string, exprs []*expr) datum.Type {
	common := commonTypeOf(construct, exprs)
	for i, e := range exprs {
		exprs[i] = sc.convert(e, common)
	}
	return common
}

// commonModifier returns the type modifier that all of exprs have, or -1.
func commonModifier(exprs []*expr) int32 {
	if slices.ContainsFunc(exprs, func(e *expr) bool { return e.mod != exprs[0].mod }) {
		return -1
	}
	return exprs[0].mod
}

// withModifierOf gives e the type modifier that all of results have. It is for an
// expression whose value is one of them.
func (e *expr) withModifierOf(results ...*expr) *expr {
	e.mod = commonModifier(results)
	return e
}

// requireComparable rejects a type that cannot be sorted or grouped. What is
// "ordering" or "equality".
func requireComparable(t datum.Type, what string, pos int) {
	if elem := cmp.Or(t.Elem(), t); elem == datum.JSON || elem == datum.Void {
		failAt(pos, codes.UndefinedFunction, "could not identify an %s operator for type %s", what, t)
	}
}
