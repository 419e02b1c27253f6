package eval

import (
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// commonTable is a query of a WITH clause.
type commonTable struct {
	node sqlparse.CommonTable
	rel  *relation // nil while it is being planned
	id   int       // of the cache that its readers share

	// These describe the working table, once the first term of a recursive
	// union is planned: the rows that the previous round added.
	working    *relation
	workingID  int
	recursions int // references to the working table
	distinct   bool
}

// with plans the WITH clause of s, and returns the scope that sees it.
func (sc *scope) with(s *sqlparse.Select) *scope {
	if s.With == nil {
		return sc
	}
	sc = sc.child("", nil)
	for _, n := range s.With {
		sc.p.grow(len(sc.common) / 16)
		if slices.ContainsFunc(sc.common, func(t *commonTable) bool { return t.node.Name == n.Name }) {
			failAt(n.Pos(), codes.DuplicateAlias, `WITH query name "%s" specified more than once`, n.Name)
		}
		t := &commonTable{node: n, id: sc.p.newCache()}
		var rel *relation
		if s.Recursive {
			sc.common = append(sc.common, t)
			rel = sc.defaultColumnsToText(sc.openQuery(n.Query, t))
		} else {
			rel = sc.query(n.Query)
			sc.common = append(sc.common, t)
		}
		rel.columns, t.rel = t.named(rel.columns), rel
	}
	return sc
}

func (t *commonTable) named(columns []Column) []Column {
	if len(t.node.Columns) > len(columns) {
		failAt(t.node.Pos(), codes.InvalidColumnReference, `WITH query "%s" has %d columns available but %d columns specified`,
			t.node.Name, len(columns), len(t.node.Columns))
	}
	columns = slices.Clone(columns)
	for i, name := range t.node.Columns {
		columns[i].Name = name
	}
	return columns
}

// commonTable returns a reader of the WITH query that a name means, or nil.
func (sc *scope) commonTable(name sqlparse.Name) *relation {
	for s := sc; s != nil && name.Schema == ""; s = s.parent {
		i := slices.IndexFunc(s.common, func(t *commonTable) bool { return t.node.Name == name.Name })
		if i < 0 {
			continue
		}
		t := s.common[i]
		rel := t.working
		switch {
		case t.rel != nil:
			rel = &relation{columns: t.rel.columns, deps: t.rel.deps, open: t.open}
		case rel == nil && (t.node.Query.Set == nil || t.node.Query.Set.Op != "union"):
			failAt(t.node.Pos(), codes.InvalidRecursion,
				`recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, name.Name)
		case rel == nil:
			failAt(name.Pos(), codes.InvalidRecursion, `recursive reference to query "%s" must not appear within its non-recursive term`, name.Name)
		case t.recursions > 0:
			failAt(name.Pos(), codes.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, name.Name)
		default:
			t.recursions++
		}
		// Whatever reads it depends on what it depends on.
		sc.p.reads = append(sc.p.reads, &expr{deps: rel.deps, pos: name.Pos()})
		return rel
	}
	return nil
}

// open reads the table. Its query runs once for all readers, and only as far
// as the furthest of them has come.
func (t *commonTable) open(r *run) RowFunc {
	c := r.cached(t.id, t.rel.deps, func(c *cache) { c.more = t.rel.open(r) })
	index := 0
	return func() []datum.Value {
		if index == len(c.rows) && c.more != nil {
			if row := c.more(); row != nil {
				c.rows = append(c.rows, r.keep(c, append([]datum.Value{}, row...)))
			} else {
				c.more = nil
			}
		}
		if index >= len(c.rows) {
			return nil
		}
		index++
		return c.rows[index-1]
	}
}

func (t *commonTable) startRecursion(p *planner, columns []Column) {
	t.workingID, t.distinct = p.newCache(), !t.node.Query.Set.All
	t.working = &relation{columns: t.named(columns), deps: p.newRelation(0).rels, open: func(r *run) RowFunc {
		return RowsOf(r.caches[t.workingID].rows)
	}}
}

func (t *commonTable) checkRecursion(s *sqlparse.Select, first, whole *relation) {
	if s.OrderBy != nil || s.Limit != nil || s.Offset != nil {
		failAt(s.Pos(), codes.FeatureNotSupported, "ORDER BY, LIMIT and OFFSET in a recursive query are not implemented")
	}
	for i, c := range first.columns {
		if overall := whole.columns[i].Type; c.Type != overall {
			fail(sqlerr.New(codes.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				t.node.Name, i+1, c.Type, overall).WithHint("Cast the output of the non-recursive term to the correct type.").At(first.targets[i].pos))
		}
	}
}

// recursive gives the rows of the first term, and then runs the second on the
// rows of each round until a round has none.
func (t *commonTable) recursive(openFirst, openSecond func(*run) RowFunc) func(*run) RowFunc {
	return func(r *run) RowFunc {
		c, next := r.reset(t.workingID), openFirst(r)
		isNew := r.firstSeen(c)
		var added [][]datum.Value
		return func() []datum.Value {
			for {
				for row := range next.all {
					if !t.distinct || isNew(row) {
						added = append(added, r.keep(c, append([]datum.Value{}, row...)))
						return row
					}
				}
				if added == nil {
					return nil
				}
				c.rows, added = added, nil
				frame{rels: t.working.deps}.load(r, nil)
				next = openSecond(r)
			}
		}
	}
}
