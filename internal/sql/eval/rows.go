package eval

import "github.com/seqwire/seqwire/internal/sql/datum"

// RowFunc returns the next row, which is valid until the next call, or nil
// after the last.
type RowFunc func() []datum.Value

// RowsOf returns a RowFunc over rows that are known already.
func RowsOf(rows [][]datum.Value) RowFunc {
	return func() (row []datum.Value) {
		if len(rows) > 0 {
			row, rows = rows[0], rows[1:]
		}
		return row
	}
}

// Pages returns a RowFunc over rows that are read some at a time, until there are none.
func Pages(read func() ([][]datum.Value, error)) RowFunc {
	page := RowsOf(nil)
	return func() []datum.Value {
		if row := page(); row != nil {
			return row
		}
		page = RowsOf(must(read()))
		return page()
	}
}

// all ranges over the rows that are left.
func (next RowFunc) all(yield func([]datum.Value) bool) {
	for row := next(); row != nil && yield(row); row = next() {
	}
}

func (next RowFunc) where(keep func([]datum.Value) bool) RowFunc {
	return func() []datum.Value {
		for row := range next.all {
			if keep(row) {
				return row
			}
		}
		return nil
	}
}
