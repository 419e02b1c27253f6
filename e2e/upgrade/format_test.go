package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/storeurl"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/bolt"
)

// expectations are a fixture's expected.json.
type expectations struct {
	Answers      []answer            `json:"answers"`
	Issued       map[string][]string `json:"issued,omitempty"` // by each counter, before the node was killed
	Ceiling      time.Time           `json:"ceiling"`
	LocalCeiling time.Time           `json:"local_ceiling,omitzero"`
}

type answer struct {
	SQL  string   `json:"sql"`
	Rows []string `json:"rows"`
}

func TestStoredFormat(t *testing.T) {
	t.Parallel()
	versions, err := os.ReadDir(FormatsDir)
	if err != nil || len(versions) == 0 {
		t.Fatalf("no fixture in %s: %v", FormatsDir, err)
	}
	for _, version := range versions {
		embedded, shared := filepath.Join(FormatsDir, version.Name(), "embedded"), filepath.Join(FormatsDir, version.Name(), "shared")

		t.Run(version.Name()+"/embedded", func(t *testing.T) {
			want := readJSON[expectations](t, embedded, "expected.json")
			wantAnswers(t, openEmbeddedFixture(t, StartNode, embedded), want.Answers)

			db, err := bolt.Open(unpackDataDir(t, embedded))
			Must(t, err)
			defer db.Close()
			wantHeldBack(t, snowflake.Config{Store: db}, want.Ceiling, snowflake.ErrClockBehind)
		})
		t.Run(version.Name()+"/shared", func(t *testing.T) {
			wantAnswers(t, openSharedFixture(t, StartNode, shared), readJSON[expectations](t, shared, "expected.json").Answers)
		})
		t.Run(version.Name()+"/workers", func(t *testing.T) {
			want, records, cache := readJSON[expectations](t, shared, "expected.json"), faultstore.New(), t.TempDir()
			loadRecords(t, records, shared, "records.json")
			wantHeldBack(t, snowflake.Config{Store: records, Shared: true}, want.Ceiling, snowflake.ErrNoWorker)

			Must(t, os.WriteFile(filepath.Join(cache, WorkerCache), ContentsOf(t, shared, WorkerCache), 0o600))
			wantHeldBack(t, snowflake.Config{Store: faultstore.New(), Shared: true, CacheDir: cache}, want.LocalCeiling, snowflake.ErrClockBehind)
		})
	}
}

// The evidence that the release wrote still catches a store that is older than it.
func TestStoredEvidence(t *testing.T) {
	t.Parallel()
	fixture := filepath.Join(FormatsDir, "2", "shared")
	n := startOnFixture(t, StartNode, fixture, fixtureFlags(t, "--store", storeWith(t, fixture, "backup.json"))...)
	conn := Connect(t, adminURL(t, n))
	WantError(t, conn, "XX001", "SELECT nextval('orders')")

	Seqwire(t, "recover", adminURL(t, n)).OK(t)
	for name, issued := range readJSON[expectations](t, fixture, "expected.json").Issued {
		wantNoneAgain(t, conn, name, issued)
	}
	wantAnswers(t, conn, []answer{{"SELECT nextlabel('member', 'acme'), nextlabel('member', '東京')", []string{"acme/003|東京/002"}}})
}

func TestStoredDump(t *testing.T) {
	t.Parallel()
	fixture, n := filepath.Join(FormatsDir, "2", "embedded"), StartNode(t, fixtureFlags(t)...)
	Psql(t, adminURL(t, n), "-f", filepath.Join(fixture, "dump.sql")).OK(t)
	conn, want := Connect(t, adminURL(t, n)), readJSON[expectations](t, fixture, "expected.json")
	for name, issued := range want.Issued {
		wantNoneAgain(t, conn, name, issued)
	}
	// A dump has no OIDs and no comments on schemas, and leaves another gap than a crash does.
	wantAnswers(t, conn, slices.DeleteFunc(want.Answers, func(a answer) bool {
		return strings.Contains(a.SQL, "obj_description") || strings.Contains(a.SQL, "generate_series")
	}))
}

// wantNoneAgain draws from a counter, and checks that it has issued none of the values before.
func wantNoneAgain(t *testing.T, conn *pgx.Conn, name string, issued []string) answer {
	t.Helper()
	next := ask(t, conn, drawThree(name))
	if slices.ContainsFunc(next.Rows, func(id string) bool { return slices.Contains(issued, id) }) {
		t.Errorf("%s gave %v, and then %v", name, issued, next.Rows)
	}
	return next
}

func wantAnswers(t *testing.T, conn *pgx.Conn, want []answer) {
	if len(want) == 0 {
		t.Fatal("the fixture expects nothing")
	}
	for _, a := range want {
		WantEqual(t, a.SQL, strings.Join(ask(t, conn, a.SQL).Rows, "\n"), strings.Join(a.Rows, "\n"))
	}
}

// wantHeldBack checks that FixtureWorker cannot be had an hour before a stored
// ceiling, and that the refusal names it.
func wantHeldBack(t *testing.T, cfg snowflake.Config, ceiling time.Time, want error) {
	t.Helper()
	began := time.Now()
	cfg.WorkerID = new(FixtureWorker)
	cfg.Clock = func() (time.Time, time.Duration) {
		elapsed := time.Since(began)
		return ceiling.Add(elapsed - time.Hour), elapsed
	}
	g, err := snowflake.Open(t.Context(), cfg)
	if err == nil {
		_ = g.Close(t.Context())
	}
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
	WantText(t, err.Error(), ceiling.UTC().Format("15:04:05.000"))
}

// ask returns a query's rows as psql -At prints them.
func ask(t *testing.T, conn *pgx.Conn, sql string) answer {
	t.Helper()
	result, a := conn.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil).Read(), answer{SQL: sql}
	if result.Err != nil {
		t.Fatalf("%s: %v", sql, result.Err)
	}
	for _, row := range result.Rows {
		a.Rows = append(a.Rows, string(bytes.Join(row, []byte("|"))))
	}
	return a
}

// starter is StartNode or StartReleased.
type starter func(t testing.TB, flags ...string) *Node

// accessFlags are those under which the release keeps grants.
func accessFlags(t *testing.T) []string {
	return []string{"--auth-file", WriteFile(t, "users", "\"postgres\" \"pw\"\n\"app\" \"pw\"\n"), "--admin-users", "postgres", "--enforce-grants"}
}

// fixtureFlags are those of a node that opens a fixture.
func fixtureFlags(t *testing.T, more ...string) []string {
	return slices.Concat(more, accessFlags(t), []string{"--worker-id", "0"})
}

func adminURL(t *testing.T, n *Node) string {
	return WithLogin(t, n.URL(), url.UserPassword("postgres", "pw"))
}

// startOnFixture starts a node on a copy of the fixture's data directory.
func startOnFixture(t *testing.T, start starter, fixture string, flags ...string) *Node {
	n := start(t)
	n.Kill()
	Must(t, os.RemoveAll(n.DataDir))
	Must(t, os.CopyFS(n.DataDir, os.DirFS(unpackDataDir(t, fixture))))
	n.SetFlags(flags...)
	n.Restart()
	return n
}

func openEmbeddedFixture(t *testing.T, start starter, fixture string) *pgx.Conn {
	return Connect(t, adminURL(t, startOnFixture(t, start, fixture, fixtureFlags(t)...)))
}

func openSharedFixture(t *testing.T, start starter, fixture string) *pgx.Conn {
	return Connect(t, adminURL(t, startOnFixture(t, start, fixture, fixtureFlags(t, "--store", storeWith(t, fixture, "records.json"))...)))
}

// storeWith returns the URL of a new store that holds a fixture's file of records.
func storeWith(t *testing.T, fixture, records string) string {
	address := SharedPostgres(t).NewDatabase(t)
	s, err := storeurl.Open(t.Context(), address, storeurl.Options{})
	Must(t, err)
	defer s.Close()
	loadRecords(t, s, fixture, records)
	return address
}

// unpackDataDir returns a new data directory with the fixture's compressed files.
func unpackDataDir(t *testing.T, fixture string) string {
	dir := t.TempDir()
	Must(t, fs.WalkDir(os.DirFS(fixture), ".", func(path string, file fs.DirEntry, err error) error {
		Must(t, err)
		if file.IsDir() {
			return os.MkdirAll(filepath.Join(dir, path), 0o700)
		}
		name, compressed := strings.CutSuffix(path, ".gz")
		if !compressed {
			return nil
		}
		r, err := gzip.NewReader(bytes.NewReader(ContentsOf(t, fixture, path)))
		Must(t, err)
		data, err := io.ReadAll(r)
		return errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}))
	return dir
}

func loadRecords(t *testing.T, into store.Store, fixture, records string) {
	for key, indented := range readJSON[map[string]json.RawMessage](t, fixture, records) {
		var record bytes.Buffer
		Must(t, json.Compact(&record, indented))
		_, err := into.Create(t.Context(), key, record.Bytes())
		Must(t, err)
	}
}

func readJSON[T any](t *testing.T, dir, name string) (v T) {
	t.Helper()
	Must(t, json.Unmarshal(ContentsOf(t, dir, name), &v))
	return v
}
