package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/storeurl"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/bolt"
)

var writeFormat = flag.String("write-format", "", "keep what TestWriteFormat makes, as this `directory` of "+FormatsDir)

// The daily sequence is on a day far ahead, so that its next value does not
// depend on the date. The long comment spills the journal's head into a page.
var fixtureSetup = `
	CREATE SCHEMA billing;
	CREATE SCHEMA empty;
	COMMENT ON SCHEMA empty IS '` + strings.Repeat("long ", 200) + `';
	CREATE SEQUENCE orders;
	COMMENT ON SEQUENCE orders IS 'Customers'' orders, 注文';
	CREATE SEQUENCE unused START 100;
	CREATE SEQUENCE billing."Down by 3" AS smallint INCREMENT -3 MINVALUE -30000 MAXVALUE 50 START 20 CACHE 5 CYCLE;
	CREATE UNLOGGED SEQUENCE draft;
	CREATE SEQUENCE dropped;
	CREATE SEQUENCE events USING snowflake;
	CREATE SEQUENCE order_no USING scrambled WITH (bits = 53);
	CREATE SEQUENCE ticket USING daily WITH (digits = 4, timezone = 'Asia/Shanghai');
	CREATE SEQUENCE ledger USING ordered;
	COMMIT;
	SELECT setval('ticket', 219901010041), setval('draft', 9007199254740993), nextval('dropped');
	ALTER SEQUENCE draft RENAME TO renamed;
	ALTER SEQUENCE renamed SET SCHEMA billing;
	DROP SEQUENCE dropped`

var fixtureCounters = []string{"orders", `billing."Down by 3"`, "billing.renamed", "order_no", "ticket", "ledger"}

var fixtureQuestions = []string{
	"SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema|seqwire)' ORDER BY 1",
	"SELECT schemaname, sequencename, data_type, start_value, min_value, max_value, increment_by, cycle, cache_size FROM pg_sequences ORDER BY 1, 2",
	"SELECT oid, relname, relpersistence, obj_description(oid, 'pg_class') FROM pg_class WHERE relkind = 'S' ORDER BY 2",
	"SELECT length(obj_description(oid, 'pg_namespace')) FROM pg_namespace WHERE nspname = 'empty'",
	"SELECT nextval('unused')",
	"SELECT snowflake_worker(nextval('events'))",
}

// TestWriteFormat makes a fixture with the binary, and checks that opening it
// repeats nothing. To keep it:
//
//	go test ./e2e/upgrade -run TestWriteFormat -write-format 2
func TestWriteFormat(t *testing.T) {
	dir := t.TempDir()
	done := 0
	t.Run("embedded", func(t *testing.T) { writeEmbeddedFixture(t, filepath.Join(dir, "embedded")); done++ })
	t.Run("shared", func(t *testing.T) { writeSharedFixture(t, filepath.Join(dir, "shared")); done++ })
	if *writeFormat != "" {
		WantEqual(t, "halves of the fixture", done, 2)
		target := filepath.Join(FormatsDir, filepath.Base(*writeFormat))
		for _, half := range []string{"embedded", "shared"} {
			Must(t, os.RemoveAll(filepath.Join(target, half)))
		}
		Must(t, os.CopyFS(target, os.DirFS(dir)))
	}
}

func writeEmbeddedFixture(t *testing.T, fixture string) {
	Must(t, os.Mkdir(fixture, 0o755))
	n, issued := crashedNode(t)
	files, err := os.ReadDir(n.DataDir)
	Must(t, err)
	for _, file := range files {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := w.Write(ContentsOf(t, n.DataDir, file.Name()))
		Must(t, err)
		Must(t, w.Close())
		Must(t, os.WriteFile(filepath.Join(fixture, file.Name()+".gz"), packed.Bytes(), 0o644))
	}
	db, err := bolt.Open(n.DataDir)
	Must(t, err)
	defer db.Close()
	writeJSON(t, fixture, "expected.json", expectations{
		Answers: answersAfter(t, openEmbeddedFixture(t, fixture), issued), Ceiling: storedCeiling(t, db),
	})
}

// machineIdentity is what a worker cache says of its machine, which a fixture does not keep.
var machineIdentity = regexp.MustCompile(`"(boot|machine)":"[^"]*"`)

func writeSharedFixture(t *testing.T, fixture string) {
	Must(t, os.Mkdir(fixture, 0o755))
	url := SharedPostgres(t).NewDatabase(t)
	n, issued := crashedNode(t, "--store", url)
	s, err := storeurl.Open(t.Context(), url, storeurl.Options{})
	Must(t, err)
	defer s.Close()
	listed, err := s.List(t.Context(), "")
	Must(t, err)
	records := map[string]json.RawMessage{}
	for _, r := range listed {
		records[r.Key] = r.Value
	}
	writeJSON(t, fixture, "records.json", records)
	cache := machineIdentity.ReplaceAll(ContentsOf(t, n.DataDir, WorkerCache), []byte(`"$1":"elsewhere"`))
	Must(t, os.WriteFile(filepath.Join(fixture, WorkerCache), cache, 0o644))
	writeJSON(t, fixture, "expected.json", expectations{
		Answers: answersAfter(t, openSharedFixture(t, fixture), issued), Ceiling: storedCeiling(t, s),
		LocalCeiling: readJSON[expectations](t, fixture, WorkerCache).LocalCeiling,
	})
}

// crashedNode sets up a node, draws from it and kills it. It returns what each
// counter issued.
func crashedNode(t *testing.T, flags ...string) (*Node, map[string][]string) {
	n := StartNode(t, append(flags, "--worker-id", fmt.Sprint(FixtureWorker))...)
	conn, issued := Connect(t, n.URL()), map[string][]string{}
	MustExec(t, conn, fixtureSetup)
	for _, name := range fixtureCounters {
		issued[name] = ask(t, conn, drawThree(name)).Rows
	}
	MustExec(t, conn, "SELECT nextval('events')")
	n.Kill()
	return n, issued
}

func drawThree(name string) string {
	return fmt.Sprintf("SELECT nextval('%s') FROM generate_series(1, 3)", name)
}

func answersAfter(t *testing.T, conn *pgx.Conn, issued map[string][]string) (answers []answer) {
	for _, sql := range fixtureQuestions {
		answers = append(answers, ask(t, conn, sql))
	}
	for _, name := range fixtureCounters {
		next := ask(t, conn, drawThree(name))
		if slices.ContainsFunc(next.Rows, func(id string) bool { return slices.Contains(issued[name], id) }) {
			t.Errorf("%s gave %v, and after the crash %v", name, issued[name], next.Rows)
		}
		answers = append(answers, next)
	}
	return answers
}

func storedCeiling(t *testing.T, s store.Store) time.Time {
	record, err := s.Get(t.Context(), fmt.Sprintf("snowflake/worker/%05d", FixtureWorker))
	Must(t, err)
	var worker struct{ Ceiling time.Time }
	Must(t, json.Unmarshal(record.Value, &worker))
	return worker.Ceiling
}

func writeJSON[T any](t *testing.T, dir, name string, v T) {
	text, err := json.MarshalIndent(v, "", "  ")
	Must(t, err)
	Must(t, os.WriteFile(filepath.Join(dir, name), append(text, '\n'), 0o644))
}
