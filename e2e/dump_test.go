package e2e

import (
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/backend/storeurl"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestADumpIsRefusedOverASequenceThatWouldRepeatIt(t *testing.T) {
	t.Parallel()
	source, target := startNode(t), startNode(t)
	from, to := connect(t, source.URL()), connect(t, target.URL())
	for _, c := range []struct{ dumped, existing, refusal string }{
		{"USING scrambled WITH (bits = 20)", "USING scrambled WITH (bits = 20)", "other parameters"},
		{"USING scrambled WITH (bits = 20)", "", "is plain"},
		{"", "USING scrambled", "is scrambled"},
		{"USING snowflake", "", "is plain"},
		{"USING daily WITH (digits = 3)", "USING daily WITH (digits = 4)", "other parameters"},
		{"INCREMENT -1 MAXVALUE 1000", "", "other direction"},
		{"USING ordered", "", ""},
		{"INCREMENT 5", "", ""},
		{"USING daily", "USING daily", ""},
	} {
		mustExec(t, from, "DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s "+c.dumped)
		mustExec(t, from, "SELECT nextval('s') FROM generate_series(1, 100)")
		mustExec(t, to, "DROP SEQUENCE IF EXISTS s; CREATE SEQUENCE s "+c.existing)
		for _, program := range []string{binary(t), testenv.Released(t)} {
			restore := psql(t, target.URL(), "-f", writeFile(t, "dump.sql", runProgram(t, "", program, "dump", source.URL()).ok(t)))
			if c.refusal == "" {
				restore.ok(t)
				continue
			}
			restore.fails(t, c.refusal, "HINT")
			wantEqual(t, "the error shows a key", strings.Contains(restore.err, "key ="), false)
		}
	}
}

func TestDumpLeavesOutOnlyWhatItCannotRead(t *testing.T) {
	t.Parallel()
	store := sharedPostgres(t).NewDatabase(t)
	n := startNode(t, "--store", store)
	conn := connect(t, n.URL())
	mustExec(t, conn, "CREATE SEQUENCE a; CREATE SEQUENCE lost; CREATE SEQUENCE z")
	mustExec(t, conn, "SELECT setval('a', 10), setval('z', 20)")
	oid := value[string](t, conn, "SELECT 'lost'::regclass::oid::text")

	s, err := storeurl.Open(t.Context(), store, storeurl.Options{})
	must(t, err)
	defer s.Close()
	records, err := s.List(t.Context(), "sequences/"+oid+"-")
	must(t, err)
	wantEqual(t, "records of the sequence", len(records), 1)
	must(t, s.Delete(t.Context(), records[0].Key, records[0].Version))

	check := func(source string) {
		dump := seqwire(t, "dump", source)
		dump.fails(t, "public.lost", "missing")
		wantText(t, dump.out, "1 could not be read")
		target := startNode(t).URL()
		psql(t, target, "-f", writeFile(t, "dump.sql", dump.out)).ok(t)
		wantEqual(t, "restored", strings.Join(column[string](t, connect(t, target),
			"SELECT sequencename || nextval(sequencename::text) FROM pg_sequences ORDER BY 1"), " "), "a11 z21")

		seqwire(t, "import", target, "--from", source).fails(t, "public.lost", "--only")
		seqwire(t, "import", target, "--from", source, "--only", "[az]").ok(t)
	}
	check(n.URL())
	check(startNode(t, "--store", store).URL()) // a node that never had the record
}
