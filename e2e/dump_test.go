package e2e

import (
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/storeurl"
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

// In each case the value before the next one is outside the sequence's bounds.
func TestARestartNearTheBeginningIsCarried(t *testing.T) {
	t.Parallel()
	source := startNode(t).URL()
	mustExec(t, connect(t, source), `
		CREATE SEQUENCE pooled; CREATE SEQUENCE raised; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE ahead MINVALUE 31;
		CREATE SEQUENCE interleaved START 2 INCREMENT 10;
		SELECT nextval('pooled'), nextval('raised'), nextval('down') FROM generate_series(1, 30);
		ALTER SEQUENCE pooled INCREMENT 50 RESTART 31; ALTER SEQUENCE raised MINVALUE 31 START 31 RESTART;
		ALTER SEQUENCE down INCREMENT -50 RESTART -31`)
	script := writeFile(t, "dump.sql", seqwire(t, "dump", source).ok(t))
	plain := writeFile(t, "plain.sql", seqwire(t, "dump", source, "--plain").ok(t))
	restore := func(script string) func(string) { return func(url string) { psql(t, url, "-f", script).ok(t) } }
	node := startNode(t).URL()
	for _, c := range []struct {
		url  string
		copy func(url string)
		want string
	}{
		{node, restore(script), "81 31 -81 501 2"},
		{node, restore(plain), "81 32 -81 501 2"},
		{node, func(url string) { seqwire(t, "import", url, "--from", source, "--gap", "0").ok(t) }, "81 31 -81 501 2"},
		{sharedPostgres(t).NewDatabase(t), restore(script), "31 32 -31 501 2"},
	} {
		conn := connect(t, c.url)
		mustExec(t, conn, `DROP SEQUENCE IF EXISTS pooled, raised, down, ahead, interleaved;
			CREATE SEQUENCE raised; CREATE SEQUENCE ahead; SELECT setval('raised', 10), setval('ahead', 500)`)
		c.copy(c.url)
		wantEqual(t, "next values", value[string](t, conn,
			"SELECT concat_ws(' ', nextval('pooled'), nextval('raised'), nextval('down'), nextval('ahead'), nextval('interleaved'))"), c.want)
	}
}

func TestAStoreThatLostWritesIsNotCopied(t *testing.T) {
	t.Parallel()
	store := postgresStore(t)
	p, target := startPeer(t, store), startNode(t).URL()
	p.exec("CREATE SEQUENCE s")
	restore := backUp(t, store)
	p.exec("SELECT nextval('s') FROM generate_series(1, 5000)")
	restore()
	p.waitForLog("the store has lost writes")
	dump := seqwire(t, "dump", p.URL())
	dump.fails(t, "seqwire recover")
	wantEqual(t, "what a refused dump wrote", dump.out, "")
	seqwire(t, "import", target, "--from", p.URL()).fails(t, "seqwire recover")

	seqwire(t, "recover", p.URL()).ok(t)
	seqwire(t, "import", target, "--from", p.URL(), "--gap", "0").ok(t)
	wantEqual(t, "the copy is past what was issued", value[bool](t, connect(t, target), "SELECT nextval('s') > 5000"), true)
}

func TestImportCopiesADailySequenceThatIsFarAhead(t *testing.T) {
	t.Parallel()
	source, target := startNode(t).URL(), startNode(t).URL()
	mustExec(t, connect(t, source), "CREATE SEQUENCE d USING daily; SELECT setval('d', 2999010100007)")
	seqwire(t, "import", target, "--from", source, "--gap", "0").ok(t)
	wantEqual(t, "the next value", value[int64](t, connect(t, target), "SELECT nextval('d')"), 2999010100008)
}
