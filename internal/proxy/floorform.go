package proxy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

// isNative reports whether a name is known to be none of our business.
func (r *relation) isNative() bool {
	return r != nil && r.source == nil && (r.Sequence == nil || !r.Sequence.Listed)
}

// floorEdits points a statement's calls at the floor, whose functions serve any
// sequence. earlier is the effects of the statements before it in the same text.
func (p *planner) floorEdits(calls []sqltext.Call, life sqltext.Life, earlier sqltext.Effects) (edits []sqltext.Edit) {
	unsure := earlier.Any(sqltext.Sets | sqltext.Opaque | sqltext.Ends) // of what its names will mean
	// In a read-only transaction upstream cannot be told of a local answer.
	var unsent []drawn
	if p.known && p.facts.readOnly && life == sqltext.Now {
		p.confirmCurrvals()
		unsent = p.unsent.values
	}
	// An outer call goes first, so that its edits precede an inner one's at the same place.
	calls = slices.SortedFunc(slices.Values(calls), func(a, b sqltext.Call) int { return a.Start - b.Start })
	for i := range calls {
		c := &calls[i]
		r := p.callee(c)
		switch {
		case c.Func == sqltext.SnowflakeID, !c.Qualified && p.known && p.facts.Rivals:
		case c.Func == sqltext.Lastval:
			if len(unsent) > 0 {
				edits = append(edits, sqltext.Edit{Span: c.Span, Before: fmt.Sprintf("(SELECT '%d'::pg_catalog.int8 AS lastval)", unsent[len(unsent)-1].value)})
			}
		case r.isNative() && (life == sqltext.Stored || life == sqltext.Now && !unsure):
		case life == sqltext.Stored && (r == nil || r.Unclaimed && earlier.Any(sqltext.Creates)):
		case r != nil && r.Unclaimed && r.source != nil:
			edits = append(edits, qualify(c), sqltext.Edit{Span: c.Arg, Before: c.Literal.Text + "::pg_catalog.text"})
		case c.Func == sqltext.Currval && len(unsent) > 0:
			edits = append(edits, unsentCurrval(c, unsent)...)
		default:
			edits = append(edits, qualify(c), insertion(c.Arg.Start, "("), insertion(c.Arg.End, ")::pg_catalog.regclass"))
		}
	}
	return edits
}

func insertion(at int, text string) sqltext.Edit {
	return sqltext.Edit{Span: sqltext.Span{Start: at, End: at}, Before: text}
}

// qualify puts a call in the floor's schema. The space is for a word that
// stands hard against a quoted name.
func qualify(c *sqltext.Call) sqltext.Edit {
	return sqltext.Edit{Span: sqltext.Span{Start: c.Start, End: c.NameStart}, Before: " seqwire."}
}

// unsentCurrval makes a currval call prefer the values that upstream lacks.
func unsentCurrval(c *sqltext.Call, unsent []drawn) []sqltext.Edit {
	var cases strings.Builder
	for _, d := range unsent {
		fmt.Fprintf(&cases, " WHEN '%d' THEN '%d'::pg_catalog.int8", d.source.native, d.value)
	}
	return []sqltext.Edit{
		{Span: sqltext.Span{Start: c.Start, End: c.Arg.Start}, Before: "(SELECT CASE s::pg_catalog.oid" + cases.String() + " ELSE seqwire.currval(s) END AS currval FROM CAST(("},
		insertion(c.Arg.End, ") AS pg_catalog.regclass) s"),
	}
}
