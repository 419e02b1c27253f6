package rewrite

import (
	"slices"
	"strings"

	"github.com/seqwire/seqwire/sqlparse"
)

// Insert is an INSERT. A misreading costs only a gap or a callback.
type Insert struct {
	Table Relation
	// Rows is the length of its VALUES list, or 0 if the text does not show how
	// many rows there are.
	Rows int
	// Waits says that a cell may take a lock before the row takes its IDs.
	Waits bool
	// Calls are the calls of nextval and snowflake_id that begin a cell.
	Calls []*Call

	columns  []string // nil when the statement lists none
	defaults []int    // for each cell of a row, in how many rows it is DEFAULT
}

// Defaults returns how often a column's default is evaluated. position counts
// the table's columns from 0.
func (in *Insert) Defaults(column string, position int) int {
	if in.columns != nil {
		position = slices.Index(in.columns, column)
	}
	if position < 0 || position >= len(in.defaults) {
		return in.Rows
	}
	return in.defaults[position]
}

// Leading returns the INSERT … VALUES statements whose IDs may be drawn before
// any of the text runs. If ordered, that is at most one, with nothing ahead of it
// that could wait for a lock.
func (t *Text) Leading(ordered bool) (inserts []*Insert) {
	if t.Effects.Any(Copies) || ordered && t.Effects.Any(Isolates) {
		return nil
	}
	for _, s := range t.Statements {
		if in := s.Insert; in != nil && in.Rows > 0 && (!ordered || !in.Waits) {
			inserts = append(inserts, in)
		}
		if s.Effects.Any(Resolves|Ends) || ordered && s.Effects.Any(Waits) {
			break
		}
	}
	return inserts
}

// Isolation returns the level that a text sets ahead of its first INSERT, or "".
func (t *Text) Isolation(o sqlparse.Options) (level string) {
	if !t.Effects.Any(Isolates) {
		return ""
	}
	scanner, previous := o.NewScanner(t.SQL), sqlparse.Token{}
	for word := scanner.Next(); word.Kind != sqlparse.EOFToken && !word.Is("insert"); previous, word = word, scanner.Next() {
		switch {
		case previous.Is("level") && word.Is("serializable"):
			level = "serializable"
		case previous.Is("repeatable") && word.Is("read"):
			level = "repeatable read"
		case previous.Is("read") && word.Is("committed"):
			level = "read committed"
		}
	}
	return level
}

type insertReader struct {
	Insert
	scanner sqlparse.Scanner
	t       sqlparse.Token
	calls   []Call // those not yet passed
}

// readInsert returns nil if it cannot read the table's name.
func readInsert(scanner sqlparse.Scanner, calls []Call) *Insert {
	r := &insertReader{scanner: scanner, calls: calls}
	r.next()
	if !r.accept("insert") || !r.accept("into") || !r.name(&r.Table.Name) {
		return nil
	}
	if r.accept(".") {
		r.Table.Schema = r.Table.Name
		if !r.name(&r.Table.Name) || r.t.Is(".") {
			return nil
		}
	}
	if !r.columnList() || !r.rows() || r.t.Kind != sqlparse.EOFToken && !r.t.Is(";") && !r.t.Is("returning") && !r.t.Is("on") {
		return &Insert{Table: r.Table}
	}
	return &r.Insert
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

func (r *insertReader) columnList() bool {
	if r.accept("as") && !isName(r.next()) {
		return false
	}
	if !r.accept("(") {
		return true
	}
	for more := true; more; more = r.accept(",") {
		var column string
		if !r.name(&column) {
			return false
		}
		r.columns = append(r.columns, column)
	}
	return r.accept(")")
}

func (r *insertReader) rows() bool {
	if r.accept("default") {
		r.Rows = 1
		return r.accept("values")
	}
	if r.accept("overriding") && (!isName(r.next()) || !r.accept("value")) || !r.accept("values") {
		return false
	}
	for more := true; more; more = r.accept(",") {
		if !r.accept("(") {
			return false
		}
		for i := 0; i == 0 || r.accept(","); i++ {
			r.cell(i)
		}
		r.Rows++
		if !r.accept(")") {
			return false
		}
	}
	return true
}

// cell reads up to the comma or parenthesis that ends a cell.
func (r *insertReader) cell(i int) {
	if i == len(r.defaults) {
		r.defaults = append(r.defaults, 0)
	}
	for len(r.calls) > 0 && r.calls[0].Start < r.t.Start {
		r.calls = r.calls[1:]
	}
	if r.t.Is("default") {
		r.defaults[i]++
	} else if len(r.calls) > 0 && r.calls[0].Start == r.t.Start && r.calls[0].draws() {
		r.Calls = append(r.Calls, &r.calls[0])
	}
	for depth := 0; r.t.Kind != sqlparse.EOFToken && !r.t.Is(";"); r.next() {
		switch t := r.t; {
		case t.Is("("), t.Is("["):
			depth++
		case depth == 0 && (t.Is(",") || t.Is(")")):
			return
		case t.Is(")"), t.Is("]"):
			depth--
		case t.Is("for"), isName(t) && strings.HasPrefix(t.Value(), "pg_advisory"):
			r.Waits = true
		}
	}
}
