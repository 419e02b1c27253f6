package eval

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// rejectSets refuses a set-returning function where it might go unevaluated.
func rejectSets(e *expr, construct string) *expr {
	if e.setDepth == 0 {
		return e
	}
	for _, arg := range e.args {
		if e.fn == nil || e.fn.Rows == nil {
			rejectSets(arg, construct)
		}
	}
	failAt(e.pos, codes.FeatureNotSupported, "set-returning functions are not allowed in %s", construct)
	return nil
}

func (sc *scope) caseExpr(n *sqlparse.Case) *expr {
	var subject *expr
	var args []*expr
	set := func(*run) {}
	if n.Arg != nil {
		args = []*expr{sc.defaultToText(sc.expr(n.Arg))}
		subject, set = sc.once(args[0])
	}
	// The ELSE comes first, as it weighs most in choosing the type.
	conditions, results := make([]*expr, len(n.Whens)), make([]*expr, 1+len(n.Whens))
	for i, when := range n.Whens {
		condition := sc.expr(when.Condition)
		if subject != nil {
			condition = sc.operator("", "=", when.Pos(), subject, condition)
		}
		conditions[i], results[1+i] = sc.require(condition, datum.Bool, "CASE/WHEN"), sc.expr(when.Result)
	}
	results[0] = sc.constant(datum.Unknown, datum.Null, n.Pos())
	if n.Else != nil {
		results[0] = sc.expr(n.Else)
	}
	typ := sc.unify("CASE", results)
	return rejectSets(sc.node("case", typ, n.Pos(), slices.Concat(args, conditions, results), func(r *run) datum.Value {
		set(r)
		for i, condition := range conditions {
			r.tick(1)
			if condition.eval(r).Bool() {
				return results[1+i].eval(r)
			}
		}
		return results[0].eval(r)
	}).withModifierOf(results...), "CASE")
}

func (sc *scope) coalesce(args []*expr, pos int) *expr {
	typ := sc.unify("COALESCE", args)
	return rejectSets(sc.node("coalesce", typ, pos, args, func(r *run) datum.Value {
		r.tick(len(args))
		for _, arg := range args {
			if v := arg.eval(r); !v.IsNull() {
				return v
			}
		}
		return datum.Null
	}).withModifierOf(args...), "COALESCE")
}

func (sc *scope) nullIf(n *sqlparse.Builtin) *expr {
	equal := sc.operator("", "=", n.Pos(), sc.exprs(n.Args)...)
	return sc.node("nullif", equal.args[0].typ, n.Pos(), equal.args, func(r *run) datum.Value {
		args := evalAll(r, equal.args)
		if same(r, equal.fn, args) {
			return datum.Null
		}
		return args[0]
	}).withModifierOf(equal.args[0])
}

// same reports whether two values are equal by an operator, or both NULL.
func same(r *run, equal *Function, args []datum.Value) bool {
	r.tick(1 + weight(args[0]))
	if args[0].IsNull() || args[1].IsNull() {
		return args[0].IsNull() == args[1].IsNull()
	}
	return must(equal.Scalar(&r.call, args)).Bool()
}

// extreme compiles GREATEST and LEAST.
func (sc *scope) extreme(n *sqlparse.Builtin) *expr {
	args, sign := sc.exprs(n.Args), 1
	typ := sc.unify(strings.ToUpper(n.Name), args)
	requireComparable(typ, "ordering", n.Pos())
	if n.Name == "least" {
		sign = -1
	}
	return sc.node(n.Name, typ, n.Pos(), args, func(r *run) (best datum.Value) {
		for _, arg := range args {
			v := arg.eval(r)
			r.tick(1 + weight(v))
			best = extremeOf(sign, best, v)
		}
		return best
	}).withModifierOf(args...)
}

// extremeOf returns the greater of two values, or with a negative sign the
// lesser, passing over NULL.
func extremeOf(sign int, a, b datum.Value) datum.Value {
	if a.IsNull() || !b.IsNull() && sign*datum.Compare(b, a) > 0 {
		return b
	}
	return a
}
