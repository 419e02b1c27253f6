package eval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// joinWriter writes random queries that exercise the planning of joins: which
// conditions move where, what is looked up, and what is kept between rows.
type joinWriter struct {
	*rand.Rand
	aliases int
}

func (w *joinWriter) pick(options ...string) string { return options[w.IntN(len(options))] }

func (w *joinWriter) condition(tables []string, depth int) string {
	column := func() string { return w.pick(tables...) + w.pick(".a", ".b") }
	switch kind := w.IntN(10); {
	case kind < 4:
		return column() + " = " + column()
	case kind < 5:
		return column() + w.pick(" IS NULL", " IS NOT NULL", " > 1", " = 2")
	case kind < 6 || depth == 0:
		return "coalesce(" + column() + ", 1)" + w.pick(" = ", " <= ") + column()
	case kind < 8:
		return "(" + w.condition(tables, depth-1) + w.pick(" AND ", " AND ", " OR ") + w.condition(tables, depth-1) + ")"
	}
	query := w.query(tables, depth-1)
	return w.pick("EXISTS ("+query+")", column()+w.pick(" IN", " NOT IN")+" (SELECT a FROM ("+query+") q)")
}

func (w *joinWriter) item(outer, lateral []string, depth int) (sql string, tables []string) {
	if depth > 0 && w.IntN(2) == 0 {
		kind := w.pick(" JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN ")
		left, leftTables := w.item(outer, nil, depth-1)
		right, rightTables := w.item(outer, nil, depth-1)
		tables = slices.Concat(leftTables, rightTables)
		on := w.condition(slices.Concat(tables, outer), depth-1)
		if kind == " FULL JOIN " { // PostgreSQL needs an equality for it
			on = w.pick(leftTables...) + ".a = " + w.pick(rightTables...) + ".b"
		}
		return "(" + left + kind + right + " ON " + on + ")", tables
	}
	w.aliases++
	alias := fmt.Sprint("t", w.aliases)
	if depth > 0 && w.IntN(3) == 0 {
		return "LATERAL (" + w.query(slices.Concat(outer, lateral), depth-1) + ") " + alias, []string{alias}
	}
	return w.pick("x ", "y ") + alias, []string{alias}
}

func (w *joinWriter) query(outer []string, depth int) string {
	var items, tables []string
	for range 1 + w.IntN(2) {
		item, more := w.item(outer, tables, depth)
		items, tables = append(items, item), append(tables, more...)
	}
	return fmt.Sprintf("SELECT %s.a, %s.b FROM %s WHERE %s", w.pick(tables...), w.pick(tables...),
		strings.Join(items, ", "), w.condition(slices.Concat(tables, outer), depth))
}

func TestRandomJoinsAgreeWithPostgres(t *testing.T) {
	c := newComparison(t)
	for seed := range uint64(600) {
		w := &joinWriter{Rand: rand.New(rand.NewPCG(seed, 0))}
		sql := `WITH x(a, b) AS (VALUES (1, 2), (2, NULL), (2, 2)), y(a, b) AS (VALUES (NULL, 1), (2::int8, 3)) ` +
			"SELECT a, b, count(*) FROM (" + w.query(nil, 2) + ") q GROUP BY 1, 2 ORDER BY 1, 2"
		if got, want := fmt.Sprint(c.ours(sql, datum.TextFormat)), fmt.Sprint(c.theirs(sql, datum.TextFormat)); got != want {
			t.Fatalf("seed %d: %s\n got %s\nwant %s", seed, sql, got, want)
		}
	}
}
