package eval

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// expr is a compiled expression. The planner may still give it a type or
// replace its eval, so a closure holds the *expr and not a copy of either.
type expr struct {
	typ  datum.Type
	mod  int32
	pos  int // of its leftmost token
	eval func(*run) datum.Value

	// These say what it computes, so that two can be compared.
	op      string
	args    []*expr
	fn      *Function
	column  *column
	param   int
	literal datum.Value

	deps       relationSet // the relations it reads
	volatile   bool
	constant   bool // the same throughout a run
	aggregated bool // contains an aggregate
	setDepth   int  // how deeply set-returning functions nest in it
}

// node returns an expression that is computed from args.
func (sc *scope) node(op string, typ datum.Type, pos int, args []*expr, eval func(*run) datum.Value) *expr {
	sc.p.grow(1)
	e := &expr{op: op, typ: typ, mod: -1, pos: pos, args: args, eval: eval, constant: true}
	for _, arg := range args {
		e.pos = min(e.pos, arg.pos)
		e.deps = e.deps.union(arg.deps)
		e.volatile = e.volatile || arg.volatile
		e.constant = e.constant && arg.constant
		e.aggregated = e.aggregated || arg.aggregated
		e.setDepth = max(e.setDepth, arg.setDepth)
	}
	return e
}

func readSlot(slot int) func(*run) datum.Value {
	return func(r *run) datum.Value { return r.slots[slot] }
}

// variable returns an expression that reads a new slot.
func (sc *scope) variable(typ datum.Type, pos int) (e *expr, slot int) {
	slot = sc.p.newSlots(1)
	e = sc.node("variable", typ, pos, nil, readSlot(slot))
	e.constant = false
	return e, slot
}

// once lets e be used several times for one evaluation: set evaluates it, and
// ref reads the result.
func (sc *scope) once(e *expr) (ref *expr, set func(*run)) {
	if e.typ == datum.Unknown {
		return e, func(*run) {}
	}
	ref, slot := sc.variable(e.typ, e.pos)
	return ref, func(r *run) { r.slots[slot] = e.eval(r) }
}

// memoize makes an expression that is constant be evaluated once in a run.
func (sc *scope) memoize(e *expr) *expr {
	if e.constant {
		id, eval := sc.p.newCache(), e.eval
		e.eval = func(r *run) datum.Value {
			return r.cached(id, relationSet{}, func(c *cache) { c.value = eval(r) }).value
		}
	}
	return e
}

// equal reports whether two expressions are written alike, once resolved.
func (p *planner) equal(a, b *expr) bool {
	if a.op != b.op || a.typ != b.typ || a.mod != b.mod || a.fn != b.fn || a.column != b.column || a.param != b.param ||
		a.literal.Text() != b.literal.Text() || datum.Compare(a.literal, b.literal) != 0 {
		return false
	}
	p.grow(len(a.args))
	return slices.EqualFunc(a.args, b.args, p.equal)
}

func evalAll(r *run, exprs []*expr) []datum.Value {
	values := make([]datum.Value, len(exprs))
	for i, e := range exprs {
		values[i] = e.eval(r)
	}
	return values
}

func typesOf(exprs []*expr) []datum.Type {
	types := make([]datum.Type, len(exprs))
	for i, e := range exprs {
		types[i] = e.typ
	}
	return types
}

func (sc *scope) exprs(nodes []sqlparse.Expr) []*expr {
	exprs := make([]*expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = sc.expr(n)
	}
	return exprs
}

// expr compiles an expression.
func (sc *scope) expr(n sqlparse.Expr) *expr {
	switch n := n.(type) {
	case *sqlparse.Literal:
		return sc.literal(n)
	case *sqlparse.Param:
		return sc.param(n)
	case *sqlparse.ColumnRef:
		return sc.columnRef(n)
	case *sqlparse.Call:
		return sc.call(n)
	case *sqlparse.Builtin:
		return sc.builtin(n)
	case *sqlparse.Operation:
		return sc.operation(n)
	case *sqlparse.Logic:
		args := make([]*expr, len(n.Args))
		for i, arg := range n.Args {
			args[i] = sc.condition(arg, strings.ToUpper(n.Op))
		}
		return sc.logic(n.Op, n.Pos(), args...)
	case *sqlparse.Is:
		return sc.is(n)
	case *sqlparse.IsDistinct:
		return sc.isDistinct(n)
	case *sqlparse.Between:
		return sc.between(n)
	case *sqlparse.In:
		return sc.in(n)
	case *sqlparse.Quantified:
		return sc.quantified(n)
	case *sqlparse.Subquery:
		return sc.subquery(n)
	case *sqlparse.Case:
		return sc.caseExpr(n)
	case *sqlparse.Cast:
		return sc.cast(n)
	case *sqlparse.Collate:
		return sc.collate(n)
	case *sqlparse.Array:
		return sc.array(n, 0)
	case *sqlparse.Subscript:
		return sc.subscript(n)
	}
	unsupported(n.Pos(), "values of composite types")
	return nil
}

func (sc *scope) constant(typ datum.Type, v datum.Value, pos int) *expr {
	e := sc.node("literal", typ, pos, nil, func(*run) datum.Value { return v })
	e.literal = v
	return e
}

func (sc *scope) literal(n *sqlparse.Literal) *expr {
	switch n.Kind {
	case sqlparse.NullLiteral:
		return sc.constant(datum.Unknown, datum.Null, n.Pos())
	case sqlparse.BoolLiteral:
		return sc.constant(datum.Bool, datum.NewBool(n.Value == "true"), n.Pos())
	case sqlparse.StringLiteral:
		return sc.constant(datum.Unknown, datum.NewText(n.Value), n.Pos())
	case sqlparse.BitLiteral:
		unsupported(n.Pos(), "bit strings")
	}
	if i, err := strconv.ParseInt(n.Value, 10, 64); err == nil {
		if datum.Int4.Holds(i) {
			return sc.constant(datum.Int4, datum.NewInt(i), n.Pos())
		}
		return sc.constant(datum.Int8, datum.NewInt(i), n.Pos())
	}
	return sc.convert(sc.constant(datum.Unknown, datum.NewText(n.Value), n.Pos()), datum.Numeric)
}

func (sc *scope) param(n *sqlparse.Param) *expr {
	p, i := sc.p, n.Number-1
	if i < 0 || i >= maxParams || p.standalone {
		failAt(n.Pos(), codes.UndefinedParameter, "there is no parameter $%d", n.Number)
	}
	for len(p.params) <= i {
		p.params = append(p.params, 0)
	}
	e := sc.node("parameter", cmp.Or(p.params[i], datum.Unknown), n.Pos(), nil, func(r *run) datum.Value { return r.params[i] })
	e.param = n.Number
	p.paramUses = append(p.paramUses, e)
	return e
}

func (sc *scope) collate(n *sqlparse.Collate) *expr {
	e := sc.expr(n.Arg)
	if t := cmp.Or(e.typ.Elem(), e.typ); t != datum.Unknown && !t.IsString() {
		failAt(n.Pos(), codes.DatatypeMismatch, "collations are not supported by type %s", e.typ)
	}
	if !slices.Contains([]string{"default", "C", "POSIX", "ucs_basic"}, n.Collation.Name) {
		failAt(n.Pos(), codes.UndefinedObject, `collation "%s" for encoding "UTF8" does not exist`, n.Collation)
	}
	return e
}

// array compiles ARRAY[...]. Elem is the element type that a cast around it
// asks for, or 0.
func (sc *scope) array(n *sqlparse.Array, elem datum.Type) *expr {
	elems := sc.exprs(n.Elements)
	for i, e := range elems {
		if e.typ.IsArray() {
			fail(datum.UnsupportedShape().At(n.Pos()))
		}
		if elem != 0 {
			elems[i] = sc.convertExplicitly(e, elem, e.pos)
		}
	}
	if elem == 0 {
		if len(elems) == 0 {
			fail(sqlerr.New(codes.IndeterminateDatatype, "cannot determine type of empty array").
				WithHint("Explicitly cast to the desired type, for example ARRAY[]::integer[].").At(n.Pos()))
		}
		elem = sc.unify("ARRAY", elems)
	}
	return sc.arrayOf(elem, elems, n.Pos())
}

func (sc *scope) arrayOf(elem datum.Type, elems []*expr, pos int) *expr {
	return sc.memoize(sc.node("array", arrayType(elem), pos, elems, func(r *run) datum.Value {
		array := datum.NewArray(evalAll(r, elems))
		r.tick(weight(array))
		return array
	}))
}

func arrayType(elem datum.Type) datum.Type {
	if elem.IsArray() {
		fail(datum.UnsupportedShape())
	}
	if elem.Array() == 0 {
		failf(codes.UndefinedObject, "could not find array type for data type %s", elem)
	}
	return elem.Array()
}

func (sc *scope) subscript(n *sqlparse.Subscript) *expr {
	if inner, ok := n.Arg.(*sqlparse.Subscript); ok && !inner.Slice {
		fail(datum.UnsupportedShape().At(n.Pos()))
	}
	array := sc.expr(n.Arg)
	if array.typ.Elem() == 0 {
		if array.typ == datum.Name {
			unsupported(array.pos, "subscripts on a name")
		}
		failAt(array.pos, codes.DatatypeMismatch, "cannot subscript type %s because it does not support subscripting", array.typ)
	}
	bound := func(n sqlparse.Expr, missing int) *expr {
		if n == nil {
			return sc.constant(datum.Int4, datum.NewInt(missing), array.pos)
		}
		e := sc.expr(n)
		if datum.CoercionOf(e.typ, datum.Int4) < datum.Assignment {
			failAt(e.pos, codes.DatatypeMismatch, "array subscript must have type integer")
		}
		return sc.convert(e, datum.Int4)
	}
	first, low, high := array.typ.LowerBound(), bound(n.Index, math.MinInt32), bound(n.Upper, math.MaxInt32)
	args := []*expr{array, low, high}
	if !n.Slice {
		return sc.node("subscript", array.typ.Elem(), array.pos, args, func(r *run) datum.Value {
			elems, index := array.eval(r).Elems(), low.eval(r)
			if i := index.Int() - first; !index.IsNull() && i >= 0 && i < int64(len(elems)) {
				return elems[i]
			}
			return datum.Null
		})
	}
	return sc.node("slice", array.typ.Elem().Array(), array.pos, args, func(r *run) datum.Value {
		a := evalAll(r, args)
		if slices.ContainsFunc(a, datum.Value.IsNull) {
			return datum.Null
		}
		from, to := max(a[1].Int()-first, 0), min(a[2].Int()-first+1, int64(len(a[0].Elems())))
		if from >= to {
			return datum.NewArray(nil)
		}
		return datum.NewArray(a[0].Elems()[from:to])
	})
}
