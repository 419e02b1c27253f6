package e2e

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// These tests follow the recipes of docs/guides/replication.md.

var (
	logicalSettings = testenv.Options{Settings: map[string]string{"wal_level": "logical", "wal_retrieve_retry_interval": "100ms"}}
	logical15       = testenv.Shared(testenv.StartPostgres, logicalSettings)
	logical18       = testenv.Shared(testenv.StartPostgres18, logicalSettings)
)

const replicatedTables = `
	CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
	CREATE TABLE orders (id serial PRIMARY KEY, name text)`

// replica is a database with replicatedTables.
type replica struct {
	url  string
	conn *pgx.Conn
}

func newReplica(t *testing.T, server *testenv.Postgres, schema string) replica {
	t.Helper()
	url := server.NewDatabase(t)
	runProgram(t, schema, testenv.Tool(t, "postgresql18/bin/psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-d", url).ok(t)
	return replica{url, connect(t, url)}
}

func (r replica) insert(t *testing.T, rows int) {
	t.Helper()
	for _, table := range []string{"users", "orders"} {
		mustExec(t, r.conn, fmt.Sprintf("INSERT INTO %s (name) SELECT 'a' FROM generate_series(1, %d)", table, rows))
	}
}

// subscriptions keeps two servers from subscribing to each other at once. Each would
// wait for the other's transaction before it made its slot.
var subscriptions sync.Mutex

func (r replica) subscribe(t *testing.T, name string, to replica, options string) {
	t.Helper()
	subscriptions.Lock()
	defer subscriptions.Unlock()
	mustExec(t, to.conn, "CREATE PUBLICATION "+name+" FOR ALL TABLES")
	mustExec(t, r.conn, fmt.Sprintf("CREATE SUBSCRIPTION %[1]s CONNECTION '%[2]s' PUBLICATION %[1]s %[3]s", name, to.url, options))
}

// await waits until each table has so many rows. A conflict would stop replication short of that.
func (r replica) await(t *testing.T, rows int) {
	t.Helper()
	eventually(t, func() error {
		got := value[string](t, r.conn, "SELECT (SELECT count(*) FROM users) || ' ' || (SELECT count(*) FROM orders)")
		if want := fmt.Sprint(rows, rows); got != want {
			return fmt.Errorf("the tables have %s rows, want %s", got, want)
		}
		return nil
	})
}

func (r replica) rangeEnd(t *testing.T) int64 {
	t.Helper()
	return value[int64](t, r.conn, "SELECT seqmax FROM pg_sequence WHERE seqrelid = 'orders_id_seq'::regclass")
}

func TestDelegatedTwoWayReplication(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	east := newReplica(t, logical18(t), replicatedTables)
	west := newReplica(t, testenv.Start(t, testenv.StartPostgres18, logicalSettings), replicatedTables)
	both := []string{east.url, west.url}
	east.insert(t, 10)
	delegateAll(t, n, both, "--range", "1000")
	west.subscribe(t, "from_east", east, "WITH (origin = none)")
	west.await(t, 10)
	east.subscribe(t, "from_west", west, "WITH (origin = none, copy_data = false)")

	const rounds, rows = 12, 200
	for round := 1; round <= rounds; round++ {
		east.insert(t, rows)
		west.insert(t, rows)
		east.await(t, 10+2*rows*round)
		west.await(t, 10+2*rows*round)
		delegateAll(t, n, both, "--range", "1000")
	}

	// The other side's keys are in each table, some of them above its own range. That is no reason to move.
	ends := [2]int64{east.rangeEnd(t), west.rangeEnd(t)}
	delegateAll(t, n, both, "--range", "1000")
	wantEqual(t, "the ends of the ranges", [2]int64{east.rangeEnd(t), west.rangeEnd(t)}, ends)
	seqwire(t, "status", n.URL(), "--database", east.url, "--database", west.url).ok(t)
}

func TestDelegatedLogicalUpgrade(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"delegated_before_the_copy", "first_delegated_for_the_upgrade"} {
		t.Run(name, func(t *testing.T) {
			n, old := startNode(t), newReplica(t, logical15(t), replicatedTables)
			old.insert(t, 100)
			if name == "delegated_before_the_copy" { // so the dump has the old database's ranges
				delegateAll(t, n, []string{old.url})
			}
			old.insert(t, 100)
			schema := runProgram(t, "", testenv.Tool(t, "postgresql18/bin/pg_dump"), "--schema-only", old.url).ok(t)
			upgraded := newReplica(t, logical18(t), schema)
			delegateAll(t, n, []string{old.url, upgraded.url})
			upgraded.subscribe(t, name, old, "")
			old.insert(t, 100)
			upgraded.await(t, 300)
			seqwire(t, "status", n.URL(), "--database", old.url, "--database", upgraded.url).ok(t)

			// The cutover touches no sequence, and a client that is late to switch does no harm.
			n.Kill()
			upgraded.insert(t, 1000)
			old.insert(t, 1000)
			upgraded.await(t, 2300)
			mustExec(t, upgraded.conn, "DROP SUBSCRIPTION "+name)

			n.restart()
			seqwire(t, "undelegate", n.URL(), "--forget", logical15(t).Addr+"/"+old.conn.Config().Database).ok(t)
			if out := seqwire(t, "undelegate", n.URL(), "--database", upgraded.url, "--all").ok(t); strings.Contains(out, "warning") {
				t.Error(out)
			}
			wantEqual(t, "the bound after undelegate", upgraded.rangeEnd(t), 1<<31-1)
			upgraded.insert(t, 1000)
		})
	}
}
