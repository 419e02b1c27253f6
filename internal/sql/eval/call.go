package eval

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// bound is an overload with its arguments converted.
type bound struct {
	fn     *Function
	args   []*expr
	types  []datum.Type
	result datum.Type
}

func (sc *scope) bind(c candidate, args []*expr) bound {
	for i, param := range c.params {
		// An int2vector passes as it is, so that its lower bound is known.
		if to := c.concrete(param); param != datum.Any && (param != datum.AnyArray || args[i].typ.Elem() != c.elem) {
			args[i] = sc.convert(args[i], to)
		}
	}
	sc.p.volatile = sc.p.volatile || c.fn.Volatile
	return bound{c.fn, args, typesOf(args), c.concrete(c.fn.Result)}
}

func inCatalog(schema string) bool { return schema == "" || schema == "pg_catalog" }

// function resolves a call. If it is a cast written as one, such as text(1),
// the result has no fn and its one argument is the cast.
func (sc *scope) function(name sqlparse.Name, args []*expr) bound {
	// pgJDBC passes the result of a {? = call ...} as a parameter of type void.
	args = slices.DeleteFunc(args, func(e *expr) bool { return e.param > 0 && e.typ == datum.Void })
	if len(args) > maxArguments {
		failAt(name.Pos(), codes.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	overloads, err := sc.p.host.Functions(name)
	checkAt(name.Pos(), err)
	types := typesOf(args)
	if inCatalog(name.Schema) {
		overloads = slices.Concat(builtins()[name.Name], overloads)
		if to, ok := datum.TypeNamed(name.Name); ok && len(args) == 1 && len(overloads) == 0 &&
			to.Category() != datum.CategoryPseudo && datum.CoercionOf(types[0], to) != datum.NoCast {
			return bound{args: []*expr{sc.convert(args[0], to)}}
		}
	}
	found := choose(overloads, types, false)
	if inCatalog(name.Schema) {
		found = orAmbiguous(found, types, false)
	}
	if len(found) == 1 {
		return sc.bind(found[0], args)
	}
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	signature := name.String() + "(" + strings.Join(names, ", ") + ")"
	switch {
	case len(found) > 1:
		fail(sqlerr.New(codes.AmbiguousFunction, "function %s is not unique", signature).
			WithHint("Could not choose a best candidate function. You might need to add explicit type casts.").At(name.Pos()))
	case inCatalog(name.Schema) && len(choose(inPostgres()[name.Name], types, false)) > 0,
		name.Name == "unnest" && len(args) > 1, name.Schema == "information_schema" && strings.HasPrefix(name.Name, "_pg_"):
		unsupported(name.Pos(), "the function "+signature)
	}
	fail(sqlerr.New(codes.UndefinedFunction, "function %s does not exist", signature).
		WithHint("No function matches the given name and argument types. You might need to add explicit type casts.").At(name.Pos()))
	return bound{}
}

// operator resolves a prefix or a binary operator.
func (sc *scope) operator(schema, op string, pos int, args ...*expr) *expr {
	types := typesOf(args)
	var found []candidate
	if inCatalog(schema) {
		found = orAmbiguous(choose(builtins()[op], types, true), types, true)
	}
	if len(found) == 1 {
		return sc.scalar(sc.bind(found[0], args), pos)
	}
	signature := strings.TrimPrefix(schema+"."+op, ".") + " " + types[len(types)-1].String()
	if len(types) == 2 {
		signature = types[0].String() + " " + signature
	}
	switch {
	case len(found) > 1:
		fail(sqlerr.New(codes.AmbiguousFunction, "operator is not unique: %s", signature).
			WithHint("Could not choose a best candidate operator. You might need to add explicit type casts.").At(pos))
	case inCatalog(schema) && len(choose(inPostgres()[op], types, true)) > 0:
		unsupported(pos, "the operator "+signature)
	}
	fail(sqlerr.New(codes.UndefinedFunction, "operator does not exist: %s", signature).
		WithHint("No operator matches the given name and argument types. You might need to add explicit type casts.").At(pos))
	return nil
}

func (sc *scope) operation(n *sqlparse.Operation) *expr {
	if n.Left == nil {
		return sc.operator(n.Schema, n.Op, n.Pos(), sc.expr(n.Right))
	}
	left, leftIsRow := n.Left.(*sqlparse.Row)
	if right, ok := n.Right.(*sqlparse.Row); ok && leftIsRow {
		return sc.compareRows(n.Op, n.Pos(), sc.exprs(left.Fields), sc.exprs(right.Fields))
	}
	return sc.operator(n.Schema, n.Op, n.Pos(), sc.expr(n.Left), sc.expr(n.Right))
}

// arguments returns a function that evaluates b's arguments into slots of
// their own, and reports whether the function is to be called with them.
func (sc *scope) arguments(b bound) func(*run) ([]datum.Value, bool) {
	first, mayCopy := sc.p.newSlots(len(b.args)), b.result.Len() < 0 && b.fn.Scalar != nil
	return func(r *run) ([]datum.Value, bool) {
		values, steps, complete := r.slots[first:first+len(b.args)], 1, true
		for i, arg := range b.args {
			values[i] = arg.eval(r)
			steps += weight(values[i])
			complete = complete && !values[i].IsNull()
		}
		r.tick(steps)
		if mayCopy {
			r.reserve(steps * bytesPerStep)
		}
		r.call.Types = b.types
		return values, complete || b.fn.CalledOnNull
	}
}

func (sc *scope) callNode(b bound, pos int, eval func(*run) datum.Value) *expr {
	e := sc.node("call", b.result, pos, b.args, eval)
	e.fn = b.fn
	e.volatile = e.volatile || b.fn.Volatile
	e.constant = e.constant && !e.volatile && b.fn.Scalar != nil
	return e
}

func (sc *scope) scalar(b bound, pos int) *expr {
	if b.fn == nil {
		return b.args[0]
	}
	arguments, maker := sc.arguments(b), sc.p.newMaker()
	return sc.callNode(b, pos, func(r *run) datum.Value {
		args, ok := arguments(r)
		if !ok {
			return datum.Null
		}
		v := must(b.fn.Scalar(&r.call, args))
		checkTextSize(len(v.Text()))
		r.tick(weight(v))
		return r.made(maker, v)
	})
}

func checkTextSize(bytes int) {
	if bytes > maxTextBytes {
		failf(codes.ProgramLimitExceeded, "requested length too large: a string may have %d MB", maxTextBytes>>20)
	}
}

// rows returns what starts a set-returning function.
func (sc *scope) rows(b bound) func(*run) RowFunc {
	arguments := sc.arguments(b)
	return func(r *run) RowFunc {
		if args, ok := arguments(r); ok {
			return must(b.fn.Rows(&r.call, args))
		}
		return RowsOf(nil)
	}
}

// resolveCall resolves a call and checks that it is written as its kind must be.
func (sc *scope) resolveCall(n *sqlparse.Call) bound {
	b := sc.function(n.Name, sc.exprs(n.Args))
	if b.fn != nil && b.fn.aggregate != nil {
		return b
	}
	var misplaced string
	switch {
	case n.Star:
		misplaced = n.String() + "(*)"
	case n.Distinct:
		misplaced = "DISTINCT"
	case n.OrderBy != nil:
		misplaced = "ORDER BY"
	case n.Filter != nil:
		misplaced = "FILTER"
	default:
		return b
	}
	failAt(n.Pos(), codes.WrongObjectType, "%s specified, but %s is not an aggregate function", misplaced, n.Name)
	return b
}

func (sc *scope) call(n *sqlparse.Call) *expr { return sc.boundCall(n, sc.resolveCall(n)) }

func (sc *scope) boundCall(n *sqlparse.Call, b bound) *expr {
	switch {
	case b.fn != nil && b.fn.aggregate != nil:
		return sc.aggregate(n, b)
	case b.fn != nil && b.fn.Rows != nil && b.fn.Scalar == nil:
		return sc.setReturning(b, n.Pos())
	}
	return sc.scalar(b, n.Pos())
}

// setCall is a set-returning function in a select list.
type setCall struct {
	open        func(*run) RowFunc
	slot, depth int
}

func (sc *scope) setReturning(b bound, pos int) *expr {
	if sc.clause == "functions in FROM" {
		failAt(pos, codes.FeatureNotSupported, "set-returning functions must appear at top level of FROM")
	}
	if sc.sets == nil {
		failAt(pos, codes.FeatureNotSupported, "set-returning functions are not allowed in %s", sc.clause)
	}
	if len(b.fn.Columns) > 1 {
		unsupported(pos, "values of composite types")
	}
	slot := sc.p.newSlots(1)
	e := sc.callNode(b, pos, readSlot(slot))
	e.setDepth++
	*sc.sets = append(*sc.sets, &setCall{sc.rows(b), slot, e.setDepth})
	return e
}

// expandSets repeats each row of input for the results of the set-returning
// functions. Those of one depth advance together, the shorter padded with NULL.
func expandSets(input source, calls []*setCall) source {
	for depth := 1; ; depth++ {
		level := slices.DeleteFunc(slices.Clone(calls), func(c *setCall) bool { return c.depth != depth })
		if len(level) == 0 {
			return input
		}
		input = nestedLoop(input, func(r *run) func() bool {
			running := make([]RowFunc, len(level))
			for i, c := range level {
				running[i] = c.open(r)
			}
			return func() (more bool) {
				r.tick(len(level))
				for i, c := range level {
					if row := running[i](); row != nil {
						r.slots[c.slot], more = row[0], true
					} else {
						r.slots[c.slot], running[i] = datum.Null, RowsOf(nil)
					}
				}
				return more
			}
		})
	}
}

// builtin compiles the keywords that act as functions.
func (sc *scope) builtin(n *sqlparse.Builtin) *expr {
	call := func(name string) *expr {
		return sc.scalar(sc.function(sqlparse.Name{At: n.At, Name: name}, nil), n.Pos())
	}
	now := func(t datum.Type) *expr {
		return sc.fit(sc.convert(call("now"), t), typeModifier(t, n.Args, n.Pos()))
	}
	switch n.Name {
	case "coalesce":
		return sc.coalesce(sc.exprs(n.Args), n.Pos())
	case "nullif":
		return sc.nullIf(n)
	case "greatest", "least":
		return sc.extreme(n)
	case "current_user", "current_role", "user":
		return call("current_user")
	case "session_user", "current_schema":
		return call(n.Name)
	case "current_catalog":
		return call("current_database")
	case "current_date":
		return now(datum.Date)
	case "current_timestamp":
		return now(datum.TimestampTZ)
	case "localtimestamp":
		return now(datum.Timestamp)
	}
	unsupported(n.Pos(), n.Name)
	return nil
}
