package proxy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/sqlparse"
)

// place is somewhere in an INSERT that takes a value of ours.
type place struct {
	sqltext.Edit
	source *source
}

// fastEdits returns the edits that give an INSERT every ID its rows need, and
// adds those to d. If it cannot be sure of them all, it supplies none, so that
// the IDs of one statement come from one place and ascend.
func (p *planner) fastEdits(s *sqltext.Statement, d *demand) (edits []sqltext.Edit, complete bool) {
	in := s.Insert
	r := p.relation(s.Target)
	if r == nil || r.Table == nil || p.facts.readOnly {
		return nil, false
	}
	if !r.Table.hasOurs() && len(s.Calls) == 0 {
		return nil, !r.Table.Triggers
	}
	listed := listedColumns(in, r.Table)
	if listed == nil || p.mayRepeatRow(in) {
		return nil, false
	}
	places, ok := p.cellPlaces(in, listed)
	if !ok {
		return nil, false
	}
	others, ok := p.otherCalls(s)
	if !ok {
		return nil, false
	}
	edits = p.floorEdits(others, s.Life, 0)
	var omitted []*column
	for i := range r.Table.Columns {
		if c := &r.Table.Columns[i]; c.Default != nil && !slices.Contains(listed, c) {
			// Naming the column takes a privilege that leaving it out does not.
			if c.source == nil || !c.Default.Insertable {
				return nil, false
			}
			omitted = append(omitted, c)
		}
	}
	if len(omitted) > 0 {
		list, ok := p.columnList(in, listed, omitted)
		if !ok {
			return nil, false
		}
		edits = append(edits, list)
		places = append(places, omittedPlaces(in, omitted)...)
		slices.SortStableFunc(places, func(a, b place) int { return a.Start - b.Start })
	}

	keepCurrvals(places, r.Table.Triggers || len(others) > 0 || s.Effects.Any(sqltext.Opaque))
	for _, at := range places {
		edits = append(edits, at.Edit)
		d.add(at.source)
	}
	return edits, true
}

// listedColumns returns the column of each cell in a row, or nil if the
// statement does not fit the table.
func listedColumns(in *sqltext.Insert, t *table) []*column {
	if in.Width > len(t.Columns) {
		return nil
	}
	listed := make([]*column, in.Width)
	for i := range listed {
		at := i
		if in.Columns != nil {
			at = slices.IndexFunc(t.Columns, func(c column) bool { return c.Name == in.Columns[i] })
		}
		if at < 0 {
			return nil
		}
		listed[i] = &t.Columns[at]
	}
	return listed
}

// mayRepeatRow reports whether a set-returning function could make many rows
// of one, as in VALUES (DEFAULT, generate_series(1, 3)).
func (p *planner) mayRepeatRow(in *sqltext.Insert) bool {
	for _, name := range in.Functions {
		if returnsSet, known := p.facts.setFunctions[name]; returnsSet || !known {
			return true
		}
	}
	return in.Computed && p.facts.SetOperators
}

// cellPlaces finds the cells that are a default of ours or a call of ours.
func (p *planner) cellPlaces(in *sqltext.Insert, listed []*column) (places []place, ok bool) {
	for _, cell := range in.Cells {
		at := place{Edit: sqltext.Edit{Span: cell.Span, HasValue: true}}
		switch c := listed[cell.Column]; {
		case cell.Call != nil && p.callee(cell.Call).isNative():
			continue
		case cell.Call != nil:
			at.source, at.After = p.callSource(cell.Call, p.callee(cell.Call)), "::pg_catalog.int8"
		case c.Default != nil && !c.Default.Insertable:
			return nil, false // an identity's values would be drawn before upstream refused the role
		case c.Default != nil:
			at.source = c.source
		default:
			continue
		}
		if at.source == nil {
			return nil, false
		}
		places = append(places, at)
	}
	return places, true
}

// otherCalls returns the calls that are not a cell of their own. It fails if
// one may draw from a sequence of ours or set it, as in ON CONFLICT DO UPDATE.
func (p *planner) otherCalls(s *sqltext.Statement) (others []sqltext.Call, ok bool) {
	cells := map[*sqltext.Call]bool{}
	for _, cell := range s.Insert.Cells {
		if cell.Call != nil {
			cells[cell.Call] = true
		}
	}
	for i := range s.Calls {
		switch c := &s.Calls[i]; {
		case cells[c]:
		case c.Func == sqltext.Currval, c.Func == sqltext.Lastval, p.callee(c).isNative():
			others = append(others, *c)
		default:
			return nil, false
		}
	}
	return others, true
}

// columnList adds the omitted columns to the statement's list, or gives it one.
func (p *planner) columnList(in *sqltext.Insert, listed, omitted []*column) (sqltext.Edit, bool) {
	if in.Columns == nil {
		omitted = append(slices.Clone(listed), omitted...)
	}
	names := make([]string, len(omitted))
	for i, c := range omitted {
		names[i] = sqlparse.QuoteIdent(c.Name)
	}
	list := strings.Join(names, ", ")
	if in.Columns == nil {
		list = "(" + list + ") "
	} else {
		list = ", " + list
	}
	return insertion(in.ColumnsEnd, list), p.prepared.dialect.portable(list) && !strings.ContainsRune(list, '\uFFFD')
}

// omittedPlaces adds a cell to each row for each omitted column.
func omittedPlaces(in *sqltext.Insert, omitted []*column) []place {
	places := make([]place, 0, in.Rows()*len(omitted))
	ends := in.RowEnds
	if ends == nil {
		ends = []int{in.DefaultValues.End}
	}
	for _, end := range ends {
		for _, c := range omitted {
			at := place{insertion(end, ", "), c.source}
			at.HasValue = true
			places = append(places, at)
		}
	}
	if in.RowEnds == nil {
		places[0].Span, places[0].Before = in.DefaultValues, "VALUES ("
		places[len(places)-1].After = ")"
	}
	return places
}

// keepCurrvals wraps the last value of each sequence, or every value, so that
// evaluating it sets the session's currval and lastval. nextval makes the shadow
// the last sequence used, and setval gives it the value.
func keepCurrvals(places []place, every bool) {
	var kept []*source
	for i := len(places) - 1; i >= 0; i-- {
		at, s := &places[i], places[i].source
		if !s.isSequence() || !every && slices.ContainsFunc(kept, func(k *source) bool { return k.values == s.values }) {
			continue
		}
		if !every {
			kept = append(kept, s)
		}
		before, after := s.keeper()
		at.Before, at.After = at.Before+before, after+at.After
	}
}

// keeper returns the SQL that goes around a value to make it the currval.
func (s *source) keeper() (before, after string) {
	if s.before == "" && s.native == 0 {
		s.before, s.after = "seqwire.supplied("+s.argument()+", ", ")"
	} else if s.before == "" {
		s.before = fmt.Sprintf("pg_catalog.setval('%d', ", s.shadow)
		s.after = fmt.Sprintf(", pg_catalog.nextval('%d') IS NOT NULL)", s.shadow)
	}
	return s.before, s.after
}
