package pgcatalog

import (
	"time"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// record is a row of a small table, by column name. A column left out is blank.
type record map[string]datum.Value

func (row record) get(a attribute) datum.Value {
	if v, ok := row[a.name]; ok {
		return v
	}
	return a.blank()
}

func fromRecords(rows func(*eval.Call) ([]record, error)) definition {
	return func(r *systemRelation) *eval.Table {
		fields := make([]eval.Field[record], len(r.columns))
		for i, a := range r.columns {
			fields[i] = eval.Field[record]{Name: a.name, Type: a.typ, Get: func(row record) datum.Value { return row.get(a) }}
		}
		return eval.NewTable(r.schema, r.name, rows, fields)
	}
}

// cell computes a column of a table that has a row or more for each sequence,
// and so is too large to build as records.
type cell[R any] = func(*eval.Call, R) (datum.Value, error)

// cells holds them by column name. A column left out is blank.
type cells[R any] map[string]cell[R]

func fromCells[R any](r *systemRelation, rows func(*eval.Call) ([]R, error), columns cells[R], indexes ...eval.Index[R]) *eval.Table {
	for name := range columns {
		r.column(name) // panics at a name that is misspelled
	}
	fields := make([]eval.Field[R], len(r.columns))
	for i, a := range r.columns {
		fields[i] = eval.Field[R]{Name: a.name, Type: a.typ, Load: columns[a.name]}
		if fields[i].Load == nil {
			fields[i].Load = always[R](a.blank())
		}
	}
	return eval.NewTable(r.schema, r.name, rows, fields, indexes...)
}

func always[R any](v datum.Value) cell[R] {
	return func(*eval.Call, R) (datum.Value, error) { return v, nil }
}

// infallible makes a cell of a function that cannot fail.
func infallible[R any](f func(*conn, R) datum.Value) cell[R] {
	return func(call *eval.Call, row R) (datum.Value, error) { return f(connOf(call), row), nil }
}

func arrayOf[T any](items []T, value func(T) datum.Value) datum.Value {
	elems := make([]datum.Value, len(items))
	for i, item := range items {
		elems[i] = value(item)
	}
	return datum.NewArray(elems)
}

func typeOID(t datum.Type) datum.Value { return datum.NewInt(uint32(t)) }

func nullUnless(present bool, v datum.Value) datum.Value {
	if present {
		return v
	}
	return datum.Null
}

func textOrNull(s string) datum.Value { return nullUnless(s != "", datum.NewText(s)) }

func timeOrNull(t time.Time) datum.Value {
	if t.IsZero() {
		return datum.Null
	}
	return datum.NewTime(t)
}

// yesOrNo is a boolean as information_schema writes it.
func yesOrNo(b bool) datum.Value {
	if b {
		return datum.NewText("YES")
	}
	return datum.NewText("NO")
}
