// Package eval plans and runs SELECT over read-only virtual tables. It knows
// nothing of sequences: a [Host] supplies the tables and further functions.
//
// A query gives PostgreSQL's rows, column names and types, or PostgreSQL's
// error, or 0A000. Rows are computed only as they are asked for, and a volatile
// function runs exactly once for each row that needs it. The work and memory of
// a query are bounded (see limits.go).
//
// Planning resolves names and types and compiles each expression to a closure.
// At run time the current row of everything in a FROM clause lives in numbered
// slots, which those closures read. Inside the package an error unwinds the
// stack by fail; it becomes a returned error again at the exported functions.
package eval

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// Host is the connection that a query is planned for.
type Host interface {
	datum.Env
	// Table finds a relation. The evaluator adds the position to an error.
	Table(ctx context.Context, name sqlparse.Name) (*Table, error)
	// Functions returns the host's functions that a name may mean. It fails
	// only if the name's schema does not exist.
	Functions(name sqlparse.Name) ([]*Function, error)
	// TransactionStart is the time that now() returns.
	TransactionStart() time.Time
}

// Column describes a column of a result or a table.
type Column struct {
	Name     string
	Type     datum.Type
	Modifier int32 // the type modifier, or -1; filled in by the evaluator
}

// Call is what a function or a table knows of the query that uses it.
type Call struct {
	Ctx   context.Context
	Host  Host
	Types []datum.Type // of the arguments, with polymorphic ones resolved

	// State is the host's own, and lasts for one run of the query.
	State any

	run *run
}

// Function is one overload of a function. It has Scalar or Rows. With both,
// Rows serves FROM and Scalar serves expressions.
type Function struct {
	Schema string // empty for pg_catalog
	Name   string
	Args   []datum.Type
	Result datum.Type // of each row, with Rows; datum.Record with Columns

	// Columns names the results of a function with OUT parameters.
	Columns []Column
	// Variadic lets the last argument repeat.
	Variadic bool
	// Volatile marks a function that has effects or varies within a query.
	Volatile bool
	// CalledOnNull passes NULL arguments on. Without it they give NULL, or no rows.
	CalledOnNull bool

	// Scalar computes the result. It must not keep args.
	Scalar func(c *Call, args []datum.Value) (datum.Value, error)
	// Batch, if set, computes Scalar for several rows of arguments, none of them
	// NULL, with the effects that it would have on each in turn.
	Batch func(c *Call, rows [][]datum.Value) ([]datum.Value, error)
	// Rows starts a set-returning function. It must not keep args.
	Rows func(c *Call, args []datum.Value) (RowFunc, error)

	hashable  bool       // an equality whose sides have the same key when it holds
	aggregate aggregator // instead of Scalar or Rows
}

// Table is a virtual table, made by [NewTable].
type Table struct {
	Schema, Name string
	Columns      []Column
	System       []SystemColumn

	indexed []int // columns, the most selective first
	open    func(c *Call) *snapshot
}

// SystemColumn is a column that * leaves out, with the same value in every row.
type SystemColumn struct {
	Name string
	Type datum.Type
	Get  func(*Call) datum.Value
}

// snapshot is the rows of a table that one run of a query has read.
type snapshot struct {
	// read adds the rows that have key in an indexed column, or with wholeTable all.
	read     func(column int, key datum.Value) (span, error)
	cell     func(row, column int) (datum.Value, error)
	rowBytes int

	whole  *span // nil until it is read
	probes int
}

const wholeTable = -1

// span is the numbers of some rows, from one and up to another.
type span struct{ from, to int }

// Index finds a table's rows by the value of a column, which is never NULL. Find
// may return other rows too. It gives them in the table's order.
type Index[R any] struct {
	Column string
	Find   func(*Call, datum.Value) ([]R, error)
}

// Field is a column of a table whose rows are values of R. Get is called only for
// the cells that a query looks at.
type Field[R any] struct {
	Name string
	Type datum.Type
	Get  func(*Call, R) (datum.Value, error)
}

// NewTable declares a table. Rows is called at most once in each run of a
// query; nil means that the table is always empty, and its fields need no Get.
// Of the indexes that suit a query, the first is used.
func NewTable[R any](schema, name string, rows func(*Call) ([]R, error), fields []Field[R], indexes ...Index[R]) *Table {
	t := &Table{Schema: schema, Name: name, Columns: make([]Column, len(fields))}
	for i, f := range fields {
		t.Columns[i] = Column{f.Name, f.Type, -1}
	}
	for _, index := range indexes {
		t.indexed = append(t.indexed, slices.IndexFunc(fields, func(f Field[R]) bool { return f.Name == index.Column }))
	}
	t.open = func(c *Call) *snapshot {
		var all []R
		read := func(column int, key datum.Value) (_ span, err error) {
			var more []R
			if column != wholeTable {
				more, err = indexes[slices.Index(t.indexed, column)].Find(c, key)
			} else if rows != nil {
				more, err = rows(c)
			}
			if all == nil {
				all = slices.Clip(more)
			} else {
				all = append(all, more...)
			}
			return span{len(all) - len(more), len(all)}, err
		}
		cell := func(row, column int) (datum.Value, error) { return fields[column].Get(c, all[row]) }
		return &snapshot{read: read, cell: cell, rowBytes: rowOverheadBytes + int(reflect.TypeFor[R]().Size())}
	}
	return t
}
