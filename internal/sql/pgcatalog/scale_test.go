package pgcatalog

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/sqlparse"
)

// otherNode stands for the rest of a cluster, and counts the waits for it.
type otherNode struct {
	*drawingSession
	broadcasts int
}

func (n *otherNode) Broadcast(ctx context.Context, subjects ...string) ([]string, error) {
	n.broadcasts++
	return nil, n.catalog.Registry.Changed(ctx, subjects, false)
}

// newPair returns a session, its node's link to the store, and a second node.
func newPair(t *testing.T) (*drawingSession, *faultstore.Store, *otherNode) {
	link, other := faultstore.New(), new(otherNode)
	other.drawingSession = newSessionOn(t, registry.Config{Store: link.Client(), Cluster: other}, "public")
	return newSessionOn(t, registry.Config{Store: link, Cluster: other}, "public"), link, other
}

// createMany makes s1 to sn in one transaction, unless they exist.
func (s *drawingSession) createMany(n int) {
	for i := 1; i <= n; i++ {
		statements, _ := sqlparse.Parse(fmt.Sprint("CREATE SEQUENCE IF NOT EXISTS s", i))
		if _, err := s.scope.Exec(s.t.Context(), statements[0]); err != nil {
			s.t.Fatal(err)
		}
	}
	if err := s.scope.Commit(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func TestASecondRestoreWaitsForOtherNodesOnceABatch(t *testing.T) {
	s, link, other := newPair(t)
	s.createMany(300)
	other.expect("SELECT nextval('s1'), nextval('s300')", "1|1")

	other.broadcasts = 0
	before := link.Calls(faultstore.Get)
	s.createMany(300)
	if reads := link.Calls(faultstore.Get) - before; reads > 3 {
		t.Errorf("creating sequences that exist took %d reads", reads)
	}
	s.run("SELECT seqwire.advance('s' || i, 50000 + i) FROM generate_series(1, 300) i")
	if other.broadcasts != 2 {
		t.Errorf("advancing 300 sequences took %d broadcasts, want 2", other.broadcasts)
	}
	other.expect("SELECT nextval('s1'), nextval('s300')", "50002|50301")

	s.expect(
		"SELECT seqwire.advance('s2', v) FROM (VALUES (60000), (70000), (65000)) t(v)", "60000;70000;70000",
		"CREATE SEQUENCE small MAXVALUE 10", "",
		"SELECT seqwire.advance(s::regclass, 90000) FROM (VALUES ('small'), ('s1')) t(s)", "22003@0",
	)
	other.expect("SELECT nextval('s1')", "90001") // it is told of the write that succeeded
}

// lookups are queries for one sequence, with what each shows. The first three are psql's \d.
var lookups = []string{
	`SELECT n.nspname, c.relname FROM pg_catalog.pg_class c LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
	 WHERE c.relname OPERATOR(pg_catalog.~) '^(s7)$' COLLATE pg_catalog.default AND pg_catalog.pg_table_is_visible(c.oid)`, "public|s7",
	`SELECT c.relkind, tc.relname FROM pg_class c LEFT JOIN pg_class tc ON c.reltoastrelid = tc.oid WHERE c.oid = '16390'`, "S|",
	`SELECT attname FROM pg_class c INNER JOIN pg_depend d ON c.oid = d.refobjid INNER JOIN pg_namespace n ON n.oid = c.relnamespace
	 INNER JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid WHERE d.objid = '16390'`, "",
	`SELECT seqstart FROM pg_sequence WHERE seqrelid = 's7'::regclass`, "1",
	`SELECT seqstart FROM pg_sequence s JOIN pg_class c ON c.oid = s.seqrelid WHERE 's7' = relname::text`, "1",
	`SELECT cycle, last_value FROM pg_sequences WHERE schemaname = 'public' AND sequencename = 's7'`, "f|",
	`SELECT data_type FROM information_schema.sequences WHERE sequence_name IN ('s7')`, "bigint",
	`SELECT kind FROM seqwire.segments JOIN (VALUES ('s7'), ('none'), (NULL)) v(name) USING (name)`, "plain",
	`SELECT count(*), max(description) FROM pg_attribute LEFT JOIN pg_description ON objoid = attrelid WHERE attrelid = 's7'::regclass`, "3|",
	`SELECT (SELECT relname FROM pg_class WHERE oid = seqrelid) FROM pg_sequence WHERE seqrelid = 16390`, "s7",
	`SELECT relkind FROM pg_class WHERE relname = 'pg_class'`, "r",
}

func TestALookupDoesNotGrowWithTheSequences(t *testing.T) {
	// A query's memory counts every row that a table has given it.
	costs := func(sequences int) (bytes []int) {
		s := newDrawingSession(t, "public")
		s.createMany(sequences)
		s.expect(lookups...)
		for i := 0; i < len(lookups); i += 2 {
			q, _ := s.plan("SELECT count(*) FROM (" + lookups[i] + ") q")
			cursor, _ := q.Open(t.Context(), nil)
			if _, err := cursor.Next(t.Context()); err != nil {
				t.Fatal(err)
			}
			bytes = append(bytes, cursor.Size())
		}
		return bytes
	}
	few, many := costs(10), costs(200)
	for i := range few {
		if many[i] != few[i] || few[i] == 0 {
			t.Errorf("%s\ntakes %d bytes with 10 sequences, and %d with 200", lookups[2*i], few[i], many[i])
		}
	}
}

func TestAnIndexFindsWhatAScanDoes(t *testing.T) {
	s, _, other := newPair(t)
	s.createMany(300) // more than a join looks up one by one
	s.expect("CREATE SCHEMA app", "", "CREATE SEQUENCE app.s1", "", "CREATE TEMP SEQUENCE s1", "", `CREATE SEQUENCE "a.b$"`, "", "CREATE SEQUENCE axb", "")
	other.expect("CREATE SEQUENCE quiet", "") // a new name is not announced
	s.expect("SELECT name FROM seqwire.segments WHERE name = 'quiet'", "quiet")
	for _, sql := range []string{"ALTER SEQUENCE s2 RENAME TO moved", "DROP SEQUENCE s3", "CREATE SEQUENCE app.s4"} {
		statements, _ := sqlparse.Parse(sql)
		if _, err := s.scope.Exec(t.Context(), statements[0]); err != nil { // and not committed
			t.Fatal(err)
		}
	}
	for _, condition := range []string{
		"c.relname = 's1'", "c.relname = 's2'", "c.relname = 'moved'", "c.relname = 's3'", "c.relname = 's4'", "c.relname = NULL",
		`c.relname ~ '^(a\.b\$)$'`, "c.relname ~ '^(a.b)$'", "c.relname ~ '^(s1|s5)$'", `c.relname ~ '^(s\d)$'`, "c.relname ~ '^(s1)|(s5)$'",
		"c.relname::varchar(2) = 's7'", "c.oid = 16386", "c.oid = 'moved'::regclass", "c.oid = 1259", "c.oid = c.oid", "c.relname <> 's1'",
	} {
		const query = "SELECT c.oid, relname, seqstart FROM pg_class c LEFT JOIN pg_sequence ON (seqrelid = c.oid)%[2]s WHERE (%[1]s)%[2]s"
		if got, want := s.run(fmt.Sprintf(query, condition, "")), s.run(fmt.Sprintf(query, condition, " IS TRUE")); got != want || strings.Contains(got, "@") {
			t.Errorf("%s\n got %s\nwant %s", condition, got, want)
		}
	}
}

func TestAListingReadsPositionsAtOnce(t *testing.T) {
	s, link, other := newPair(t)
	s.createMany(300)
	other.expect("SELECT nextval('s1'), nextval('s300')", "1|1")
	before := link.Calls(faultstore.Get, faultstore.List)
	s.expect("SELECT name FROM seqwire.segments WHERE is_called AND last_value >= 1000", "s1;s300")
	if calls := link.Calls(faultstore.Get, faultstore.List) - before; calls == 0 || calls > minPositions+5 {
		t.Errorf("it took %d calls of the store", calls)
	}
}
