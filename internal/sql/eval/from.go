package eval

import (
	"cmp"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// fromNode is a FROM item, or a join of several.
type fromNode struct {
	frame frame
	needs relationSet // relations outside it whose current rows it reads

	scan  source     // of a single item
	table *tableScan // if that is a table

	kind     sqlparse.JoinKind // never RightJoin: its sides are swapped
	children []*fromNode
	on       []*expr
}

func newJoin(kind sqlparse.JoinKind, children ...*fromNode) *fromNode {
	n := &fromNode{kind: kind}
	for _, child := range children {
		n.frame, n.needs = n.frame.plus(child.frame), n.needs.union(child.needs)
		if kind == sqlparse.InnerJoin && child.scan == nil && child.kind == kind {
			n.children, n.on = append(n.children, child.children...), append(n.on, child.on...)
		} else {
			n.children = append(n.children, child)
		}
	}
	n.needs = n.needs.minus(n.frame.rels)
	return n
}

// fromList plans a FROM clause.
func (sc *scope) fromList(items []sqlparse.FromItem) (*fromNode, []*rangeEntry) {
	var ranges []*rangeEntry
	nodes := make([]*fromNode, len(items))
	for i, item := range items {
		node, more := sc.fromItem(item, ranges)
		nodes[i], ranges = node, joinRanges(ranges, more)
	}
	return newJoin(sqlparse.InnerJoin, nodes...), ranges
}

func joinRanges(left, right []*rangeEntry) []*rangeEntry {
	for _, a := range left {
		for _, b := range right {
			if a.name != "" && a.name == b.name && (a.schema == "" || b.schema == "" || a.schema == b.schema) {
				failf(codes.DuplicateAlias, `table name "%s" specified more than once`, a.name)
			}
		}
	}
	return slices.Concat(left, right)
}

// fromItem plans one item. Lateral holds the items before it.
func (sc *scope) fromItem(item sqlparse.FromItem, lateral []*rangeEntry) (*fromNode, []*rangeEntry) {
	var node *fromNode
	var entry *rangeEntry
	switch n := item.(type) {
	case *sqlparse.Join:
		return sc.join(n, lateral)
	case *sqlparse.Table:
		if rel := sc.commonTable(n.Name); rel != nil {
			node, entry = sc.derived(rel, n.Name.Name, n.Alias)
		} else {
			node, entry = sc.table(n)
		}
	case *sqlparse.TableQuery:
		if !n.Lateral {
			lateral = nil
		}
		node, entry = sc.derived(sc.child("", lateral).query(n.Query), "", n.Alias)
	case *sqlparse.TableFunction:
		rel := sc.child("functions in FROM", lateral).tableFunction(n)
		name, _ := sc.p.columnName(n.Func)
		node, entry = sc.derived(rel, name, n.Alias)
	}
	return node, []*rangeEntry{entry}
}

// newRange names the columns of a FROM item, which read returns the values of.
func (sc *scope) newRange(name string, alias sqlparse.Alias, columns []Column, f frame, read func(i int) func(*run) datum.Value) *rangeEntry {
	entry := &rangeEntry{name: name, columns: make([]*column, len(columns))}
	for i, c := range columns {
		entry.columns[i] = sc.newColumn(cmp.Or(alias.Name, name), c, f, read(i))
	}
	entry.rename(alias)
	return entry
}

func (sc *scope) newColumn(table string, c Column, f frame, read func(*run) datum.Value) *column {
	value := sc.node("column", c.Type, 0, nil, read)
	made := &column{name: c.Name, table: table, value: value}
	value.mod, value.column, value.deps, value.constant = c.Modifier, made, f.rels, false
	return made
}

func (entry *rangeEntry) rename(alias sqlparse.Alias) {
	if alias.Name == "" {
		return
	}
	entry.name, entry.aliased = alias.Name, entry.name
	if len(alias.Columns) > len(entry.columns) {
		failf(codes.InvalidColumnReference, `table "%s" has %d columns available but %d columns specified`,
			alias.Name, len(entry.columns), len(alias.Columns))
	}
	for i, name := range alias.Columns {
		renamed := *entry.columns[i]
		renamed.name, entry.columns[i] = name, &renamed
	}
}

// derived makes a FROM item of the result of a query or a function.
func (sc *scope) derived(rel *relation, name string, alias sqlparse.Alias) (*fromNode, *rangeEntry) {
	f := sc.p.newRelation(len(rel.columns))
	entry := sc.newRange(name, alias, rel.columns, f, func(i int) func(*run) datum.Value { return readSlot(f.slots[i]) })
	return &fromNode{frame: f, needs: rel.deps, scan: f.from(rel.open)}, entry
}

// table makes a FROM item of a virtual table. Its one slot holds the number of
// the current row, so only the cells that a query reads are ever computed.
func (sc *scope) table(n *sqlparse.Table) (*fromNode, *rangeEntry) {
	t, err := sc.p.host.Table(sc.p.ctx, n.Name)
	checkAt(n.Pos(), err)
	f := sc.p.newRelation(1)
	entry := sc.newRange(t.Name, n.Alias, t.Columns, f, func(i int) func(*run) datum.Value {
		return func(r *run) datum.Value {
			if row := r.slots[f.slots[0]]; !row.IsNull() {
				return must(r.tables[t].cell(int(row.Int()), i))
			}
			return datum.Null
		}
	})
	for _, c := range t.System {
		entry.system = append(entry.system, sc.newColumn(entry.name, Column{c.Name, c.Type, -1}, f, func(r *run) datum.Value {
			if r.slots[f.slots[0]].IsNull() {
				return datum.Null
			}
			return c.Get(&r.call)
		}))
	}
	if n.Alias.Name == "" {
		entry.schema = t.Schema
	}
	if len(t.Columns) > 0 && t.Columns[0].Name == "oid" {
		for _, c := range slices.Concat(entry.columns, entry.system) {
			c.value.column.key = entry.columns[0].value.column
		}
	}
	scan := &tableScan{table: t, frame: f, pos: n.Pos()}
	for _, c := range entry.columns {
		scan.columns = append(scan.columns, c.value.column)
	}
	return &fromNode{frame: f, scan: scan.all, table: scan}, entry
}

func (sc *scope) tableFunction(n *sqlparse.TableFunction) *relation {
	rel := sc.p.capture(func() *relation {
		var e *expr
		if call, ok := n.Func.(*sqlparse.Call); !ok {
			e = sc.expr(n.Func)
		} else if b := sc.resolveCall(call); b.fn == nil || b.fn.Rows == nil {
			e = sc.boundCall(call, b)
		} else {
			rel := &relation{open: sc.rows(b), columns: []Column{{Type: b.result, Modifier: -1}}}
			if b.fn.Columns != nil {
				rel.columns = slices.Clone(b.fn.Columns)
			}
			for i := range rel.columns {
				rel.columns[i].Modifier = -1
			}
			return rel
		}
		e = sc.defaultToText(e)
		return &relation{columns: []Column{{"", e.typ, e.mod}}, open: func(r *run) RowFunc {
			return RowsOf([][]datum.Value{{e.eval(r)}})
		}}
	})
	name, _ := sc.p.columnName(n.Func)
	rel.columns[0].Name = cmp.Or(rel.columns[0].Name, n.Alias.Name, name)
	if n.Ordinality {
		open := rel.open
		rel.columns = append(rel.columns, Column{"ordinality", datum.Int8, -1})
		rel.open = func(r *run) RowFunc {
			next, count := open(r), 0
			return func() []datum.Value {
				if row := next(); row != nil {
					count++
					return append(slices.Clip(row), datum.NewInt(count))
				}
				return nil
			}
		}
	}
	return rel
}

func (sc *scope) join(n *sqlparse.Join, lateral []*rangeEntry) (*fromNode, []*rangeEntry) {
	left, leftRanges := sc.fromItem(n.Left, lateral)
	right, rightRanges := sc.fromItem(n.Right, slices.Concat(lateral, leftRanges))
	ranges := joinRanges(leftRanges, rightRanges)
	if right.needs.overlaps(left.frame.rels) && (n.Kind == sqlparse.RightJoin || n.Kind == sqlparse.FullJoin) {
		failAt(n.Right.Pos(), codes.InvalidColumnReference, "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}
	node := newJoin(n.Kind, left, right)
	if n.Kind == sqlparse.RightJoin {
		node = newJoin(sqlparse.LeftJoin, right, left)
	}
	// The last entry of each side shows all of its columns.
	columns, on := sc.using(n, leftRanges[len(leftRanges)-1].columns, rightRanges[len(rightRanges)-1].columns)
	if n.On != nil {
		on = conjuncts(sc.child("JOIN conditions", ranges).condition(n.On, "JOIN/ON"))
	}
	node.on = append(node.on, on...)
	for _, e := range on {
		node.needs = node.needs.union(e.deps.minus(node.frame.rels))
	}
	sc.p.grow(len(columns) / 16)
	whole := &rangeEntry{columns: columns}
	whole.rename(n.Alias)
	if n.Alias.Name != "" {
		return node, []*rangeEntry{whole}
	}
	for _, entry := range ranges {
		entry.joined = true
	}
	return node, append(ranges, whole)
}

// using returns the columns of a join, and the conditions of USING or NATURAL.
func (sc *scope) using(n *sqlparse.Join, left, right []*column) (columns []*column, on []*expr) {
	names := slices.Clone(n.Using)
	for _, c := range left {
		if n.Natural && slices.ContainsFunc(right, func(other *column) bool { return other.name == c.name }) {
			names = append(names, c.name)
		}
	}
	find := func(side string, columns []*column, name string) *expr {
		named := func(c *column) bool { return c.name == name }
		i := slices.IndexFunc(columns, named)
		if i < 0 {
			failf(codes.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
		}
		if slices.ContainsFunc(columns[i+1:], named) {
			failf(codes.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name, side)
		}
		return sc.read(columns[i], -1)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			failf(codes.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		sides := []*expr{find("left", left, name), find("right", right, name)}
		on = append(on, sc.operator("", "=", -1, sides[0], sides[1]))
		sc.unify("JOIN/USING", sides)
		merged := sides[0]
		switch n.Kind {
		case sqlparse.RightJoin:
			merged = sides[1]
		case sqlparse.FullJoin:
			merged = sc.coalesce(sides, -1)
		}
		columns = append(columns, &column{name: name, value: merged})
	}
	for _, c := range slices.Concat(left, right) {
		if !slices.Contains(names, c.name) {
			columns = append(columns, c)
		}
	}
	return columns, on
}
