package proxy

import (
	"testing"

	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/sqlparse"
)

// FuzzPlan checks that the planner's edits can be made, and keep every statement.
func FuzzPlan(f *testing.F) {
	f.Add("SELECT currval(pg_catalog.nextval('s'))")
	f.Add("SELECT setval(nextval(currval('s')), lastval()); INSERT INTO t VALUES (nextval('s'))")
	f.Fuzz(func(t *testing.T, sql string) {
		text := sqltext.Analyze(sql, sqlparse.Options{})
		front := newFront(&session{proxy: &Proxy{}})
		front.facts.installed = true
		p := planner{front: front, prepared: &prepared{text: text}, plan: &plan{}, known: true}
		p.build()
		edited := p.plan.floorForm(p.prepared).sql
		if again := sqltext.Analyze(edited, sqlparse.Options{}); len(again.Statements) != len(text.Statements) {
			t.Fatalf("%q has %d statements, not %d", edited, len(again.Statements), len(text.Statements))
		}
	})
}
