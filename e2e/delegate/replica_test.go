package delegate

import (
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// These tests follow the recipes of docs/guides/replication.md.

var (
	logicalSettings = testenv.Options{Settings: map[string]string{"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}}
	logical15       = testenv.Shared(testenv.StartPostgres, logicalSettings)
	logical18       = testenv.Shared(testenv.StartPostgres18, logicalSettings)
)

// replica is a database with ReplicatedTables.
type replica struct {
	URL  string
	Conn *pgx.Conn
}

func newReplica(t *testing.T, server *testenv.Postgres, schema string) replica {
	t.Helper()
	url := server.NewDatabase(t)
	RunProgram(t, schema, testenv.Tool(t, "postgresql18/bin/psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-d", url).OK(t)
	return replica{url, Connect(t, url)}
}

func (r replica) Insert(t *testing.T, rows int) {
	t.Helper()
	for _, table := range []string{"users", "orders"} {
		MustExec(t, r.Conn, fmt.Sprintf("INSERT INTO %s (name) SELECT 'a' FROM generate_series(1, %d)", table, rows))
	}
}

// subscriptions keeps two servers from subscribing to each other at once. Each would
// wait for the other's transaction before it made its slot.
var subscriptions sync.Mutex

func (r replica) Subscribe(t *testing.T, name string, to replica, options string) {
	t.Helper()
	subscriptions.Lock()
	defer subscriptions.Unlock()
	MustExec(t, to.Conn, "CREATE PUBLICATION "+name+" FOR ALL TABLES")
	MustExec(t, r.Conn, fmt.Sprintf("CREATE SUBSCRIPTION %[1]s CONNECTION '%[2]s' PUBLICATION %[1]s %[3]s", name, to.URL, options))
}

// Await waits until each table has so many rows. A conflict would stop replication short of that.
func (r replica) Await(t *testing.T, rows int) {
	t.Helper()
	Eventually(t, func() error {
		got := Value[string](t, r.Conn, "SELECT (SELECT count(*) FROM users) || ' ' || (SELECT count(*) FROM orders)")
		if want := fmt.Sprint(rows, rows); got != want {
			return fmt.Errorf("the tables have %s rows, want %s", got, want)
		}
		return nil
	})
}

func (r replica) RangeEnd(t *testing.T) int64 {
	t.Helper()
	return Value[int64](t, r.Conn, "SELECT seqmax FROM pg_sequence WHERE seqrelid = 'orders_id_seq'::regclass")
}
