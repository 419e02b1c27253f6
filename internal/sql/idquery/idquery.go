// Package idquery recognises the queries that do nothing but take IDs:
//
//	SELECT nextval('a'), snowflake_id() AS b [FROM generate_series(1, $1)]
//
// A query it accepts returns int8 columns only, each call runs once for each
// row, and the number of rows is known before the first. In any doubt it says
// no, and the query takes the general path.
package idquery

import "github.com/seqwire/seqwire/sqlparse"

// Shape is a query that only takes IDs.
type Shape struct {
	Calls []Call

	// First and Last are the inclusive bounds of the series. Without a FROM
	// clause both are the literal 1.
	First, Last Operand
}

// Call is one column of a Shape.
type Call struct {
	Snowflake bool    // snowflake_id(), or else nextval(Sequence)
	Sequence  Operand // text in the form that regclass reads
	Column    string  // the column's name
}

// Operand is a literal or a parameter, less any casts that leave it as it is.
type Operand struct {
	Param int    // from 1; 0 for a literal
	Text  string // of a literal
}

// Recognize returns the shape of a query, or nil if it is anything more.
func Recognize(q *sqlparse.Select) *Shape {
	if q.With != nil || q.Set != nil || q.Values != nil || q.Distinct || q.Where != nil || q.GroupBy != nil ||
		q.Having != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil || len(q.Targets) == 0 {
		return nil
	}
	shape := &Shape{First: Operand{Text: "1"}, Last: Operand{Text: "1"}}
	if len(q.From) > 1 || len(q.From) == 1 && !shape.series(q.From[0]) {
		return nil
	}
	for _, target := range q.Targets {
		var c Call
		expr := uncast(target.Expr, "int8")
		if args, ok := call(expr, "nextval", "pg_catalog"); ok && len(args) == 1 {
			c.Column = "nextval"
			c.Sequence, ok = operand(uncast(args[0], "regclass", "text", "varchar"), false)
			if !ok {
				return nil
			}
		} else if args, ok := call(expr, "snowflake_id", "public"); ok && len(args) == 0 {
			c.Column, c.Snowflake = "snowflake_id", true
		} else {
			return nil
		}
		if target.Alias != "" {
			c.Column = target.Alias
		}
		shape.Calls = append(shape.Calls, c)
	}
	return shape
}

func (s *Shape) series(item sqlparse.FromItem) bool {
	from, ok := item.(*sqlparse.TableFunction)
	if !ok || len(from.Alias.Columns) > 1 {
		return false
	}
	args, ok := call(from.Func, "generate_series", "pg_catalog")
	if !ok || len(args) != 2 {
		return false
	}
	s.First, ok = operand(uncast(args[0], "int4", "int8"), true)
	if !ok {
		return false
	}
	s.Last, ok = operand(uncast(args[1], "int4", "int8"), true)
	return ok
}

// call returns the arguments of a plain call of the named function.
func call(e sqlparse.Expr, name, schema string) ([]sqlparse.Expr, bool) {
	c, ok := e.(*sqlparse.Call)
	if !ok || !named(c.Name, name, schema) || c.Star || c.Distinct || c.OrderBy != nil || c.Filter != nil {
		return nil, false
	}
	return c.Args, true
}

func named(n sqlparse.Name, name, schema string) bool {
	return n.Name == name && n.Catalog == "" && (n.Schema == "" || n.Schema == schema)
}

// uncast strips casts to any of the types.
func uncast(e sqlparse.Expr, types ...string) sqlparse.Expr {
	if c, ok := e.(*sqlparse.Cast); ok && !c.Type.Array && c.Type.Modifiers == nil {
		for _, name := range types {
			if named(c.Type.Name, name, "pg_catalog") {
				return uncast(c.Arg, types...)
			}
		}
	}
	return e
}

func operand(e sqlparse.Expr, integer bool) (Operand, bool) {
	switch e := e.(type) {
	case *sqlparse.Param:
		return Operand{Param: e.Number}, e.Number > 0
	case *sqlparse.Literal:
		return Operand{Text: e.Value}, e.Kind == sqlparse.StringLiteral || integer && e.Kind == sqlparse.IntegerLiteral
	}
	return Operand{}, false
}
