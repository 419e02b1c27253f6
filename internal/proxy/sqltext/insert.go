package sqltext

import (
	"slices"

	"github.com/seqwire/seqwire/sqlparse"
)

// Insert is an INSERT whose rows are a VALUES list or DEFAULT VALUES, with
// nothing after them but ON CONFLICT and RETURNING.
type Insert struct {
	Columns    []string // nil when the statement lists none
	ColumnsEnd int      // the list's closing parenthesis, or where a list would go

	DefaultValues Span   // empty unless those are the rows
	RowEnds       []int  // each row's closing parenthesis
	Width         int    // cells in each row
	Cells         []Cell // those that are DEFAULT or one call, in order

	// Functions are the names that the cells of a single row may call. If one
	// returns a set, the row is evaluated once for each of its members.
	// PostgreSQL allows no such function where there are several rows.
	Functions []string
	// Computed says that some cell has an operator, which may return a set too.
	Computed bool
}

// Cell is a place in a VALUES list where an ID may be wanted.
type Cell struct {
	Span
	Row, Column int
	Call        *Call // nil for DEFAULT
}

// Rows is the number of rows.
func (in *Insert) Rows() int { return max(1, len(in.RowEnds)) }

type insertReader struct {
	Insert
	table   Relation
	scanner sqlparse.Scanner
	t       sqlparse.Token
	calls   map[int]*Call // by Start
}

// readInsert returns the table, and an Insert if the statement is of that kind.
func readInsert(scanner sqlparse.Scanner, calls []Call) (Relation, *Insert) {
	r := &insertReader{scanner: scanner}
	if len(calls) > 0 {
		r.calls = make(map[int]*Call, len(calls))
		for i := range calls {
			r.calls[calls[i].Start] = &calls[i]
		}
	}
	r.next()
	if !r.accept("insert") || !r.accept("into") || !r.target() || !r.rows() {
		return r.table, nil
	}
	if r.t.Kind != sqlparse.EOFToken && !r.t.Is(";") && !r.t.Is("returning") && (!r.accept("on") || !r.t.Is("conflict")) {
		return r.table, nil
	}
	if len(r.RowEnds) > 1 {
		r.Functions, r.Computed = nil, false
	}
	return r.table, &r.Insert
}

func (r *insertReader) next() sqlparse.Token {
	was := r.t
	r.t = r.scanner.Next()
	return was
}

func (r *insertReader) accept(word string) bool {
	if !r.t.Is(word) {
		return false
	}
	r.next()
	return true
}

func (r *insertReader) name(into *string) bool {
	if !isName(r.t) {
		return false
	}
	*into = r.next().Value()
	return true
}

// target reads the table, its alias and its columns.
func (r *insertReader) target() bool {
	if !r.name(&r.table.Name) {
		return false
	}
	if r.accept(".") {
		if r.table.Schema = r.table.Name; !r.name(&r.table.Name) {
			return false
		}
	}
	if r.accept("as") && !isName(r.next()) {
		return false
	}
	r.ColumnsEnd = r.t.Start
	if !r.accept("(") {
		return true
	}
	for more := true; more; more = r.accept(",") {
		var column string
		if !r.name(&column) {
			return false
		}
		r.Columns = append(r.Columns, column)
	}
	r.ColumnsEnd = r.t.Start
	return r.accept(")")
}

func (r *insertReader) rows() bool {
	if start := r.t.Start; r.Columns == nil && r.accept("default") {
		r.DefaultValues = Span{start, r.t.End()}
		return r.accept("values")
	}
	if r.accept("overriding") && (!isName(r.next()) || !r.accept("value")) {
		return false
	}
	if !r.accept("values") {
		return false
	}
	for more := true; more; more = r.accept(",") {
		if !r.row() {
			return false
		}
	}
	return r.Columns == nil || len(r.Columns) == r.Width
}

func (r *insertReader) row() bool {
	if !r.accept("(") {
		return false
	}
	width := 0
	for more := true; more; more = r.accept(",") {
		if !r.cell(width) {
			return false
		}
		width++
	}
	if r.RowEnds == nil {
		r.Width = width
	}
	r.RowEnds = append(r.RowEnds, r.t.Start)
	return r.accept(")") && width == r.Width
}

func (r *insertReader) atCellEnd() bool { return r.t.Is(",") || r.t.Is(")") }

// cell reads up to the comma or parenthesis that ends a cell.
func (r *insertReader) cell(column int) bool {
	if r.atCellEnd() {
		return false
	}
	cell := Cell{Span: Span{r.t.Start, r.t.End()}, Row: len(r.RowEnds), Column: column, Call: r.calls[r.t.Start]}
	switch c := cell.Call; {
	case r.accept("default"):
	case c != nil && (c.Func == SnowflakeID || c.Func == Nextval && c.HasLiteral()):
		for cell.Span = c.Span; r.t.Start < c.End; {
			r.next()
		}
		for r.accept("::") {
			if r.next().Kind != sqlparse.WordToken {
				return false
			}
		}
	default:
		return r.expression()
	}
	r.Cells = append(r.Cells, cell)
	return r.atCellEnd()
}

// expression skips a cell, and notes what it calls.
func (r *insertReader) expression() bool {
	var previous sqlparse.Token
	for depth := 0; depth > 0 || !r.atCellEnd(); previous = r.next() {
		switch t := r.t; {
		case t.Kind == sqlparse.EOFToken, t.Is(";"):
			return false
		case t.Is("*") && previous.Is("."):
			return false // it expands to several cells
		case t.Is("("), t.Is("["):
			if depth++; isName(previous) && t.Is("(") {
				r.function(previous)
			}
		case t.Is(")"), t.Is("]"):
			depth--
		case isName(t) && previous.Is("."):
			r.function(t) // (x).f means f(x)
		case t.Kind == sqlparse.OperatorToken, t.Kind == sqlparse.WordToken && !previous.Is("::"):
			r.Computed = true // some words, such as LIKE, are operators
		}
		if len(r.Functions) > maxFunctions {
			return false
		}
	}
	return true
}

// maxFunctions bounds what the proxy must look up for one statement.
const maxFunctions = 64

func (r *insertReader) function(name sqlparse.Token) {
	if len(r.RowEnds) == 0 && !slices.Contains(r.Functions, name.Value()) {
		r.Functions = append(r.Functions, name.Value())
	}
}
