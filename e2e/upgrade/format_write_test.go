package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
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
	"github.com/seqwire/seqwire/internal/testing/testenv"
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
	CREATE SEQUENCE member USING keyed WITH (format = '{key}/{number:3}');
	CREATE SEQUENCE invoice USING keyed WITH (reset = 'year', format = 'INV-{year}-{number:4}');
	GRANT USAGE ON SCHEMA billing TO app;
	GRANT USAGE ON SEQUENCE orders TO app WITH GRANT OPTION;
	GRANT SELECT ON SEQUENCE unused TO PUBLIC;
	ALTER DEFAULT PRIVILEGES IN SCHEMA billing GRANT USAGE ON SEQUENCES TO app;
	ALTER SEQUENCE draft OWNER TO app;
	COMMIT;
	SELECT nextval('member', 'acme'), nextlabel('invoice', 'acme', 'order-1');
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
	"SELECT relname, pg_get_userbyid(relowner), relacl FROM pg_class WHERE relacl IS NOT NULL ORDER BY 1",
	"SELECT nspacl, defaclacl FROM pg_namespace n JOIN pg_default_acl ON defaclnamespace = n.oid",
	"SELECT nextlabel('invoice', 'acme', 'order-1'), nextlabel('invoice', 'acme', 'order-2')",
	"SELECT nextlabel('member', 'acme', 'ann'), nextlabel('member', 'acme'), nextlabel('member', '東京')",
	"SELECT nextval('accounts_id_seq')",
}

// fixtureKeyedDraws come after the backup, so only the node's evidence and the
// newer store know of them.
const fixtureKeyedDraws = `SELECT nextval('member', 'acme', 'ann'), nextval('member', '東京'), nextval('invoice', 'acme', 'order-2')`

// TestWriteFormat makes a fixture with the released binary, and checks that
// opening it repeats nothing. To keep it:
//
//	go test ./e2e/upgrade -run TestWriteFormat -write-format 2
func TestWriteFormat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeEmbeddedFixture(t, filepath.Join(dir, "embedded"))
	writeSharedFixture(t, filepath.Join(dir, "shared"))
	if *writeFormat != "" {
		Must(t, os.CopyFS(filepath.Join(FormatsDir, filepath.Base(*writeFormat)), os.DirFS(dir)))
	}
}

func writeEmbeddedFixture(t *testing.T, fixture string) {
	n := startFixtureNode(t)
	issued := drawFromFixture(t, n)
	dump := RunProgram(t, "", testenv.Released(t), "dump", adminURL(t, n)).OK(t)
	n.Kill()
	packDataDir(t, n, fixture)
	Must(t, os.WriteFile(filepath.Join(fixture, "dump.sql"), []byte(dump), 0o644))
	db, err := bolt.Open(n.DataDir)
	Must(t, err)
	defer db.Close()
	writeJSON(t, fixture, "expected.json", expectations{
		Answers: answersAfter(t, openEmbeddedFixture(t, StartReleased, fixture), issued), Issued: issued, Ceiling: storedCeiling(t, db),
	})
}

// machineIdentity is what a worker cache says of its machine, which a fixture does not keep.
var machineIdentity = regexp.MustCompile(`"(boot|machine)":"[^"]*"`)

func writeSharedFixture(t *testing.T, fixture string) {
	url := SharedPostgres(t).NewDatabase(t)
	n := startFixtureNode(t, "--store", url)
	s, err := storeurl.Open(t.Context(), url, storeurl.Options{})
	Must(t, err)
	defer s.Close()
	backup := recordsOf(t, s)
	issued := drawFromFixture(t, n)
	n.Kill()

	cache := machineIdentity.ReplaceAll(ContentsOf(t, n.DataDir, WorkerCache), []byte(`"$1":"elsewhere"`))
	Must(t, os.WriteFile(filepath.Join(n.DataDir, WorkerCache), cache, 0o600))
	packDataDir(t, n, fixture)
	Must(t, os.WriteFile(filepath.Join(fixture, WorkerCache), cache, 0o644))
	writeJSON(t, fixture, "backup.json", backup)
	writeJSON(t, fixture, "records.json", recordsOf(t, s))
	writeJSON(t, fixture, "expected.json", expectations{
		Answers: answersAfter(t, openSharedFixture(t, StartReleased, fixture), issued), Issued: issued,
		Ceiling: storedCeiling(t, s), LocalCeiling: readJSON[expectations](t, fixture, WorkerCache).LocalCeiling,
	})
}

// startFixtureNode runs the released binary, with fixtureSetup and a range
// delegated to each of two databases.
func startFixtureNode(t *testing.T, flags ...string) *Node {
	n := StartReleased(t, slices.Concat(flags, accessFlags(t), []string{"--worker-id", fmt.Sprint(FixtureWorker)})...)
	MustExec(t, Connect(t, adminURL(t, n)), fixtureSetup)
	for range 2 {
		shard := SharedPostgres(t).NewDatabase(t)
		MustExec(t, Connect(t, shard), "CREATE TABLE accounts (id bigserial PRIMARY KEY)")
		RunProgram(t, "", testenv.Released(t), "delegate", adminURL(t, n), "--database", shard, "--all").OK(t)
	}
	return n
}

// drawFromFixture returns what each counter issued.
func drawFromFixture(t *testing.T, n *Node) map[string][]string {
	conn, issued := Connect(t, adminURL(t, n)), map[string][]string{}
	for _, name := range fixtureCounters {
		issued[name] = ask(t, conn, drawThree(name)).Rows
	}
	MustExec(t, conn, "SELECT nextval('events')")
	MustExec(t, conn, fixtureKeyedDraws)
	return issued
}

func packDataDir(t *testing.T, n *Node, fixture string) {
	Must(t, fs.WalkDir(os.DirFS(n.DataDir), ".", func(name string, file fs.DirEntry, err error) error {
		Must(t, err)
		if file.IsDir() {
			return os.Mkdir(filepath.Join(fixture, name), 0o755)
		}
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err = w.Write(ContentsOf(t, n.DataDir, name))
		return errors.Join(err, w.Close(), os.WriteFile(filepath.Join(fixture, name+".gz"), packed.Bytes(), 0o644))
	}))
}

func recordsOf(t *testing.T, s store.Store) map[string]json.RawMessage {
	listed, err := s.List(t.Context(), "")
	Must(t, err)
	records := map[string]json.RawMessage{}
	for _, r := range listed {
		records[r.Key] = r.Value
	}
	return records
}

func drawThree(name string) string {
	return fmt.Sprintf("SELECT nextval('%s') FROM generate_series(1, 3)", name)
}

func answersAfter(t *testing.T, conn *pgx.Conn, issued map[string][]string) (answers []answer) {
	for _, sql := range fixtureQuestions {
		answers = append(answers, ask(t, conn, sql))
	}
	for _, name := range fixtureCounters {
		answers = append(answers, wantNoneAgain(t, conn, name, issued[name]))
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
