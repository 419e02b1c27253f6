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
		columns := cells[record]{}
		for _, a := range r.columns {
			columns[a.name] = func(_ *eval.Call, row record) (datum.Value, error) { return row.get(a), nil }
		}
		return fromCells(r, rows, columns)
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
		fields[i] = eval.Field[R]{Name: a.name, Type: a.typ, Get: columns[a.name]}
		if fields[i].Get == nil {
			fields[i].Get = always[R](a.blank())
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

func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func arrayOf[T any](items []T, value func(T) datum.Value) datum.Value {
	return datum.NewArray(mapped(items, value))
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
