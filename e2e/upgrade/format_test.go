package upgrade

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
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
	Answers      []answer  `json:"answers"`
	Ceiling      time.Time `json:"ceiling"`
	LocalCeiling time.Time `json:"local_ceiling,omitzero"`
}

type answer struct {
	SQL  string   `json:"sql"`
	Rows []string `json:"rows"`
}

func TestStoredFormat(t *testing.T) {
	versions, err := os.ReadDir(FormatsDir)
	if err != nil || len(versions) == 0 {
		t.Fatalf("no fixture in %s: %v", FormatsDir, err)
	}
	for _, version := range versions {
		embedded, shared := filepath.Join(FormatsDir, version.Name(), "embedded"), filepath.Join(FormatsDir, version.Name(), "shared")

		t.Run(version.Name()+"/embedded", func(t *testing.T) {
			want := readJSON[expectations](t, embedded, "expected.json")
			wantAnswers(t, openEmbeddedFixture(t, embedded), want.Answers)

			db, err := bolt.Open(unpackDataDir(t, embedded))
			Must(t, err)
			defer db.Close()
			wantHeldBack(t, snowflake.Config{Store: db}, want.Ceiling, snowflake.ErrClockBehind)
		})
		t.Run(version.Name()+"/shared", func(t *testing.T) {
			wantAnswers(t, openSharedFixture(t, shared), readJSON[expectations](t, shared, "expected.json").Answers)
		})
		t.Run(version.Name()+"/workers", func(t *testing.T) {
			want, records, cache := readJSON[expectations](t, shared, "expected.json"), faultstore.New(), t.TempDir()
			loadRecords(t, records, shared)
			wantHeldBack(t, snowflake.Config{Store: records, Shared: true}, want.Ceiling, snowflake.ErrNoWorker)

			Must(t, os.WriteFile(filepath.Join(cache, WorkerCache), ContentsOf(t, shared, WorkerCache), 0o600))
			wantHeldBack(t, snowflake.Config{Store: faultstore.New(), Shared: true, CacheDir: cache}, want.LocalCeiling, snowflake.ErrClockBehind)
		})
	}
}

func wantAnswers(t *testing.T, conn *pgx.Conn, want []answer) {
	if len(want) == 0 {
		t.Fatal("the fixture expects nothing")
	}
	for _, a := range want {
		WantEqual(t, a.SQL, strings.Join(ask(t, conn, a.SQL).Rows, "\n"), strings.Join(a.Rows, "\n"))
	}
}

// wantHeldBack checks that fixtureWorker cannot be had an hour before a stored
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

func openEmbeddedFixture(t *testing.T, fixture string) *pgx.Conn {
	n := StartNode(t)
	n.Kill()
	Must(t, os.RemoveAll(n.DataDir))
	Must(t, os.CopyFS(n.DataDir, os.DirFS(unpackDataDir(t, fixture))))
	n.Restart()
	return Connect(t, n.URL())
}

func openSharedFixture(t *testing.T, fixture string) *pgx.Conn {
	url := SharedPostgres(t).NewDatabase(t)
	s, err := storeurl.Open(t.Context(), url, storeurl.Options{})
	Must(t, err)
	defer s.Close()
	loadRecords(t, s, fixture)
	return Connect(t, StartNode(t, "--store", url, "--worker-id", "0").URL())
}

// unpackDataDir returns a new data directory with the fixture's compressed files.
func unpackDataDir(t *testing.T, fixture string) string {
	dir := t.TempDir()
	files, err := filepath.Glob(filepath.Join(fixture, "*.gz"))
	Must(t, err)
	for _, file := range files {
		r, err := gzip.NewReader(bytes.NewReader(ContentsOf(t, file)))
		Must(t, err)
		data, err := io.ReadAll(r)
		Must(t, err)
		Must(t, os.WriteFile(filepath.Join(dir, strings.TrimSuffix(filepath.Base(file), ".gz")), data, 0o600))
	}
	return dir
}

func loadRecords(t *testing.T, into store.Store, fixture string) {
	for key, indented := range readJSON[map[string]json.RawMessage](t, fixture, "records.json") {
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
