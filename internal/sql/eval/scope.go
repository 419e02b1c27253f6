package eval

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

// scope is what the names in one clause can mean, and what may appear in it.
type scope struct {
	p      *planner
	parent *scope
	ranges []*rangeEntry
	common []*commonTable

	clause     string            // for errors about what it may not contain
	aggregates *[]*aggregateCall // where they go; nil if not allowed
	sets       *[]*setCall       // the same, for set-returning functions
}

// rangeEntry is a FROM item as names see it.
type rangeEntry struct {
	name    string // empty for a join without an alias
	schema  string // of a table without an alias
	aliased string // the name that an alias hides
	columns []*column
	system  []*column // found by name only
	joined  bool      // its columns need qualifying, as a join shows them instead
}

// column is a column of a FROM item.
type column struct {
	name, table string
	value       *expr   // copied for each reference
	key         *column // the table's primary key, if it has one
}

// child returns the scope of a clause that sees ranges, and then what sc sees.
func (sc *scope) child(clause string, ranges []*rangeEntry) *scope {
	return &scope{p: sc.p, parent: sc, clause: clause, ranges: ranges}
}

// read returns a reference to a column.
func (sc *scope) read(c *column, pos int) *expr {
	sc.p.grow(1)
	e := *c.value
	e.pos = pos
	sc.p.reads = append(sc.p.reads, &e)
	return &e
}

// findColumn looks for a column among those of the visible ranges.
func findColumn(name string, pos int, ranges ...*rangeEntry) (found *column) {
	for _, entry := range ranges {
		if entry.joined && len(ranges) > 1 {
			continue
		}
		for _, columns := range [][]*column{entry.columns, entry.system} {
			for _, c := range columns {
				if c.name != name {
					continue
				}
				if found != nil {
					failAt(pos, codes.AmbiguousColumn, `column reference "%s" is ambiguous`, name)
				}
				found = c
			}
		}
	}
	return found
}

// findRange resolves the qualifier of a column: [[database.]schema.]table.
func (sc *scope) findRange(parts []string, pos int) *rangeEntry {
	if len(parts) > 3 {
		failAt(pos, codes.Syntax, "improper qualified name (too many dotted names): %s", strings.Join(parts, "."))
	}
	name, hiddenBy := parts[len(parts)-1], ""
	for s := sc; s != nil; s = s.parent {
		for _, entry := range s.ranges {
			if entry.name == name && (len(parts) == 1 || entry.schema == parts[len(parts)-2]) {
				return entry
			}
			if entry.aliased == name {
				hiddenBy = entry.name
			}
		}
	}
	if hiddenBy != "" {
		fail(sqlerr.New(codes.UndefinedTable, `invalid reference to FROM-clause entry for table "%s"`, name).
			WithHint(`Perhaps you meant to reference the table alias "%s".`, hiddenBy).At(pos))
	}
	failAt(pos, codes.UndefinedTable, `missing FROM-clause entry for table "%s"`, name)
	return nil
}

func (sc *scope) columnRef(n *sqlparse.ColumnRef) *expr {
	if n.Star {
		sc.star(n)
		unsupported(n.Pos(), "whole rows as values")
	}
	qualifier, name := n.Parts[:len(n.Parts)-1], n.Parts[len(n.Parts)-1]
	if len(qualifier) > 0 {
		entry := sc.findRange(qualifier, n.Pos())
		if c := findColumn(name, n.Pos(), entry); c != nil {
			return sc.read(c, n.Pos())
		}
		rejectSystemColumn(name, n.Pos())
		failAt(n.Pos(), codes.UndefinedColumn, "column %s.%s does not exist", entry.name, name)
	}
	for s := sc; s != nil; s = s.parent {
		if c := findColumn(name, n.Pos(), s.ranges...); c != nil {
			return sc.read(c, n.Pos())
		}
	}
	for s := sc; s != nil; s = s.parent {
		for _, entry := range s.ranges {
			rejectSystemColumn(name, n.Pos())
			if entry.name == name {
				unsupported(n.Pos(), "whole rows as values")
			}
		}
	}
	failAt(n.Pos(), codes.UndefinedColumn, `column "%s" does not exist`, name)
	return nil
}

func rejectSystemColumn(name string, pos int) {
	if slices.Contains([]string{"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}, name) {
		unsupported(pos, "the system column "+name)
	}
}

// star returns the columns that * or t.* stands for.
func (sc *scope) star(n *sqlparse.ColumnRef) (columns []*column) {
	if len(n.Parts) > 0 {
		return sc.findRange(n.Parts, n.Pos()).columns
	}
	if len(sc.ranges) == 0 {
		failAt(n.Pos(), codes.Syntax, "SELECT * with no tables specified is not valid")
	}
	for _, entry := range sc.ranges {
		if !entry.joined {
			columns = append(columns, entry.columns...)
		}
	}
	return columns
}

// columnName returns the name that PostgreSQL gives a result without an alias.
// If firm is false, a cast around the expression names the result instead.
func (p *planner) columnName(n sqlparse.Expr) (name string, firm bool) {
	switch n := n.(type) {
	case *sqlparse.ColumnRef:
		return n.Parts[len(n.Parts)-1], true
	case *sqlparse.Call:
		return n.Name.Name, true
	case *sqlparse.Builtin:
		return n.Name, true
	case *sqlparse.Array:
		return "array", true
	case *sqlparse.Subquery:
		return p.subqueryNames[n], true
	case *sqlparse.Subscript:
		return p.columnName(n.Arg)
	case *sqlparse.Collate:
		return p.columnName(n.Arg)
	case *sqlparse.Cast:
		name, firm = p.columnName(n.Arg)
		if firm {
			return name, true
		}
		return n.Type.Name.Name, false
	case *sqlparse.Case:
		name, firm = p.columnName(n.Else)
		if firm {
			return name, true
		}
		return "case", false
	}
	return "?column?", false
}
