package eval

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

func (sc *scope) condition(n sqlparse.Expr, construct string) *expr {
	return sc.require(sc.expr(n), datum.Bool, construct)
}

// verdict folds conditions in three-valued logic, for OR and ANY when decisive
// is true, and for AND and ALL when it is false.
type verdict struct{ decisive, decided, unknown bool }

// add takes a condition, and reports whether the rest cannot matter.
func (d *verdict) add(v datum.Value) bool {
	d.unknown = d.unknown || v.IsNull()
	d.decided = !v.IsNull() && v.Bool() == d.decisive
	return d.decided
}

func (d *verdict) value() datum.Value {
	if d.unknown && !d.decided {
		return datum.Null
	}
	return datum.NewBool(d.decided == d.decisive)
}

// logic compiles "and", "or" or "not".
func (sc *scope) logic(op string, pos int, args ...*expr) *expr {
	if op == "not" {
		return sc.node(op, datum.Bool, pos, args, func(r *run) datum.Value {
			r.tick(1)
			if v := args[0].eval(r); !v.IsNull() {
				return datum.NewBool(!v.Bool())
			}
			return datum.Null
		})
	}
	return sc.node(op, datum.Bool, pos, args, func(r *run) datum.Value {
		d := verdict{decisive: op == "or"}
		for _, arg := range args {
			r.tick(1)
			if d.add(arg.eval(r)) {
				break
			}
		}
		return d.value()
	})
}

func (sc *scope) negateIf(not bool, e *expr) *expr {
	if not {
		return sc.logic("not", e.pos, e)
	}
	return e
}

func (sc *scope) is(n *sqlparse.Is) *expr {
	arg := sc.expr(n.Arg)
	if n.What != "null" {
		construct := "IS "
		if n.Not {
			construct = "IS NOT "
		}
		arg = sc.require(arg, datum.Bool, construct+strings.ToUpper(n.What))
	}
	wantNull, want := n.What == "null" || n.What == "unknown", n.What == "true"
	return sc.negateIf(n.Not, sc.node("is "+n.What, datum.Bool, n.Pos(), []*expr{arg}, func(r *run) datum.Value {
		r.tick(1)
		v := arg.eval(r)
		return datum.NewBool(v.IsNull() == wantNull && (wantNull || v.Bool() == want))
	}))
}

func (sc *scope) isDistinct(n *sqlparse.IsDistinct) *expr {
	for _, sides := range [][2]sqlparse.Expr{{n.Left, n.Right}, {n.Right, n.Left}} {
		if literal, ok := sides[1].(*sqlparse.Literal); ok && literal.Kind == sqlparse.NullLiteral {
			return sc.is(&sqlparse.Is{At: n.At, Arg: sides[0], Not: !n.Not, What: "null"})
		}
	}
	equal := sc.operator("", "=", n.Pos(), sc.expr(n.Left), sc.expr(n.Right))
	return sc.negateIf(!n.Not, sc.node("same", datum.Bool, n.Pos(), equal.args, func(r *run) datum.Value {
		return datum.NewBool(same(r, equal.fn, evalAll(r, equal.args)))
	}))
}

// between expands to comparisons, and so evaluates its argument twice, as
// PostgreSQL does.
func (sc *scope) between(n *sqlparse.Between) *expr {
	within := func(low, high sqlparse.Expr) *expr {
		return sc.logic("and", n.Pos(),
			sc.operation(&sqlparse.Operation{At: n.At, Op: ">=", Left: n.Arg, Right: low}),
			sc.operation(&sqlparse.Operation{At: n.At, Op: "<=", Left: n.Arg, Right: high}))
	}
	e := within(n.Low, n.High)
	if n.Symmetric {
		e = sc.logic("or", n.Pos(), e, within(n.High, n.Low))
	}
	return sc.negateIf(n.Not, e)
}

func (sc *scope) compareRows(op string, pos int, left, right []*expr) *expr {
	if len(left) != len(right) {
		failAt(pos, codes.Syntax, "unequal number of entries in row expressions")
	}
	if len(left) == 0 || op != "=" && op != "<>" {
		unsupported(pos, "this comparison of rows")
	}
	pairs := make([]*expr, len(left))
	for i := range pairs {
		pairs[i] = sc.operator("", "=", pos, left[i], right[i])
	}
	return sc.negateIf(op == "<>", sc.logic("and", pos, pairs...))
}

func (sc *scope) in(n *sqlparse.In) *expr {
	if n.Query != nil {
		return sc.negateIf(n.Not, sc.quantifiedQuery(&sqlparse.Quantified{At: n.At, Op: "=", Left: n.Arg, Query: n.Query}))
	}
	op, combine := "=", "or"
	if n.Not {
		op, combine = "<>", "and"
	}
	var tests []*expr
	if _, isRow := n.Arg.(*sqlparse.Row); isRow {
		for _, item := range n.List {
			tests = append(tests, sc.operation(&sqlparse.Operation{At: n.At, Op: op, Left: n.Arg, Right: item}))
		}
		return sc.logic(combine, n.Pos(), tests...)
	}
	left, items := sc.expr(n.Arg), sc.exprs(n.List)
	common, clash := commonType(append([]datum.Type{left.typ}, typesOf(items)...))
	if len(items) > 1 && clash < 0 && common.Array() != 0 && !slices.ContainsFunc(items, func(e *expr) bool { return !implicit(e.typ, common) }) {
		for i, item := range items {
			items[i] = sc.convert(item, common)
		}
		return sc.quantifiedArray(&sqlparse.Quantified{At: n.At, Op: op, All: n.Not}, left, sc.arrayOf(common, items, n.Pos()))
	}
	for i, item := range items {
		if i > 0 {
			left = sc.expr(n.Arg) // each comparison may give it another type
		}
		tests = append(tests, sc.operator("", op, n.Pos(), left, item))
	}
	if len(tests) == 1 {
		return tests[0]
	}
	return sc.logic(combine, n.Pos(), tests...)
}

func (sc *scope) quantified(n *sqlparse.Quantified) *expr {
	if n.Query != nil {
		return sc.quantifiedQuery(n)
	}
	return sc.quantifiedArray(n, sc.expr(n.Left), sc.expr(n.Array))
}

// quantifiedArray compiles left op ANY (array), or ALL.
func (sc *scope) quantifiedArray(n *sqlparse.Quantified, left, array *expr) *expr {
	if array.typ != datum.Unknown && array.typ.Elem() == 0 {
		failAt(n.Pos(), codes.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	subject, set := sc.once(left)
	elem, slot := sc.variable(cmp.Or(array.typ.Elem(), datum.Unknown), array.pos)
	test := sc.operator(n.Schema, n.Op, n.Pos(), subject, elem)
	if test.typ != datum.Bool {
		failAt(n.Pos(), codes.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	if array.typ == datum.Unknown {
		array = sc.convert(array, arrayType(elem.typ))
	}
	all := n.All
	return sc.node(n.Op+strconv.FormatBool(all), datum.Bool, n.Pos(), []*expr{left, array}, func(r *run) datum.Value {
		set(r)
		elems := array.eval(r)
		if elems.IsNull() {
			return datum.Null
		}
		d := verdict{decisive: !all}
		for _, r.slots[slot] = range elems.Elems() {
			if d.add(test.eval(r)) {
				break
			}
		}
		return d.value()
	})
}
