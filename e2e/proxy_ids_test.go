package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// calledBack reports whether a session's backend has ever called back.
func calledBack(t *testing.T, conn *pgx.Conn) bool {
	t.Helper()
	return value[bool](t, conn, "SELECT seqwire_dblink.dblink_get_connections() IS NOT NULL")
}

func wantAscending(t *testing.T, what string, ids []int64, n int) {
	t.Helper()
	if len(ids) != n || !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) != n {
		t.Fatalf("%s: got %v, want %d ascending IDs", what, ids, n)
	}
}

func TestProxySuppliesIDs(t *testing.T) {
	t.Parallel()
	s := newShard(t, `CREATE TABLE orders (id bigserial PRIMARY KEY, name text); CREATE TABLE three AS SELECT generate_series(1, 3);
		CREATE SEQUENCE scrambled_too`)
	wantAscending(t, "before install", column[int64](t, connect(t, s.proxied), "SELECT snowflake_id() FROM generate_series(1, $1)", 3), 3)
	s.run(t, "install").ok(t)
	mustExec(t, s.store, "CREATE SEQUENCE scrambled_too USING scrambled")
	s.run(t, "adopt", "--all").ok(t)
	mustExec(t, s.db, `CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), name text)`)

	for _, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			conn := connect(t, s.proxied+"&default_query_exec_mode="+mode)
			for table, call := range map[string]string{"orders": "nextval('orders_id_seq')", "events": "snowflake_id()"} {
				var ids []int64
				for range 2 {
					for _, sql := range []string{
						"INSERT INTO TABLE (name) VALUES ($1) RETURNING id",
						"INSERT INTO TABLE (name) VALUES (lower($1)), ('b') ON CONFLICT DO NOTHING RETURNING id",
						"INSERT INTO TABLE VALUES (DEFAULT, $1), (CALL, 'b') RETURNING id",
						"INSERT INTO TABLE DEFAULT VALUES RETURNING id, $1::text",
						"SELECT CALL FROM generate_series(1, 2)",
					} {
						sql = strings.NewReplacer("TABLE", table, "CALL", call, "id, $1::text", "id").Replace(sql)
						ids = append(ids, column[int64](t, conn, sql, []any{"a"}[:strings.Count(sql, "$1")]...)...)
					}
				}
				wantAscending(t, table, ids, 16)
			}
			last := value[int64](t, conn, "SELECT nextval($1)", "orders_id_seq")
			wantEqual(t, "currval", value[int64](t, conn, "SELECT currval(pg_get_serial_sequence('orders', 'id'))"), last)
			wantEqual(t, "the callback was used", calledBack(t, conn), false)

			wantAscending(t, "a table's rows", column[int64](t, conn, "SELECT snowflake_id() FROM three"), 3)
			wantEqual(t, "the callback was used", calledBack(t, conn), true)
		})
	}

	t.Run("a pipeline keeps its order across the three paths", func(t *testing.T) {
		var (
			batch pgx.Batch
			ids   = make([]int64, 30)
		)
		for i := range ids {
			batch.Queue([]string{
				"INSERT INTO orders (name) SELECT 'called' FROM pg_sleep(0.01) RETURNING id",
				"INSERT INTO orders (name) VALUES ('deposited') RETURNING id",
				"SELECT nextval('orders_id_seq')",
			}[i%3]).QueryRow(func(row pgx.Row) error { return row.Scan(&ids[i]) })
		}
		must(t, connect(t, s.proxied).SendBatch(t.Context(), &batch).Close())
		wantAscending(t, "IDs", ids, len(ids))
	})

	t.Run("every kind", func(t *testing.T) {
		for _, kind := range []string{"snowflake", "scrambled", "daily", "ordered"} {
			conn, name := connect(t, s.proxied), "kind_"+kind
			mustExec(t, s.store, fmt.Sprintf("CREATE SEQUENCE %s USING %s", name, kind))
			ids := column[int64](t, conn, fmt.Sprintf("SELECT nextval('%s') FROM generate_series(1, 3)", name))
			ids = append(ids, value[int64](t, conn, "SELECT nextval($1)", name))
			ids = append(ids, value[int64](t, conn, fmt.Sprintf("INSERT INTO events VALUES (nextval('%s')) RETURNING id", name)))
			wantEqual(t, "currval", value[int64](t, conn, fmt.Sprintf("SELECT currval('%s')", name)), ids[4])
			wantEqual(t, "the callback was used", calledBack(t, conn), false)
			mustExec(t, conn, fmt.Sprintf("CREATE TABLE of_%[1]s (id bigint DEFAULT nextval('%[1]s'))", name))
			ids = append(ids, column[int64](t, conn, "INSERT INTO of_"+name+" SELECT FROM three RETURNING id")...)
			if kind == "scrambled" {
				slices.Sort(ids)
			}
			wantAscending(t, kind, ids, 8)
		}
		if id := value[int64](t, connect(t, s.proxied), "SELECT nextval('scrambled_too')"); id < 1000 {
			t.Errorf("an adopted scrambled sequence gave %d", id)
		}
	})

	t.Run("a script makes a native sequence with a name that the store has", func(t *testing.T) {
		mustExec(t, s.store, "CREATE SEQUENCE namesake")
		mustExec(t, connect(t, s.proxied), "CREATE SEQUENCE namesake; CREATE TABLE its (id bigint DEFAULT nextval('namesake'))")
		wantEqual(t, "the default", value[string](t, s.db, "SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = 'its'::regclass"),
			"nextval('namesake'::regclass)")
	})

	t.Run("setval only moves forward", func(t *testing.T) {
		conn, notices := listening(t, s.proxied)
		mustExec(t, conn, "INSERT INTO orders VALUES (5000)")
		mustExec(t, conn, "SELECT setval(pg_get_serial_sequence('orders', 'id'), max(id)) FROM orders")
		wantEqual(t, "after setval", value[int64](t, conn, "INSERT INTO orders DEFAULT VALUES RETURNING id"), 5001)
		mustExec(t, conn, "SELECT setval('orders_id_seq', 1, false)")
		wantText(t, notices(), "only moves forward")
		wantEqual(t, "after a rewind", value[int64](t, conn, "SELECT nextval('orders_id_seq')"), 5002)
	})

	t.Run("a default changed by another session", func(t *testing.T) {
		const insert = "INSERT INTO changing DEFAULT VALUES RETURNING id"
		conn, other := connect(t, s.proxied), connect(t, s.proxied)
		mustExec(t, other, "CREATE TABLE changing (id bigint)")
		for range 5 {
			mustExec(t, other, "ALTER TABLE changing ALTER id SET DEFAULT snowflake_id()")
			wantEqual(t, "it is a snowflake", value[int64](t, conn, insert) > 0, true)
			mustExec(t, other, "ALTER TABLE changing ALTER id SET DEFAULT -1")
			wantEqual(t, "after a change through the proxy", value[int64](t, conn, insert), -1)
		}
		mustExec(t, other, "ALTER TABLE changing ALTER id SET DEFAULT snowflake_id()")
		mustExec(t, conn, insert)
		mustExec(t, s.db, "ALTER TABLE changing ALTER id SET DEFAULT -2")
		wantEqual(t, "after a change past the proxy", value[int64](t, conn, insert), -2)
	})

	t.Run("a batch can be cancelled, and outlasts a setval", func(t *testing.T) {
		conn := connect(t, s.proxied)
		rows, _ := conn.Query(t.Context(), "SELECT nextval('orders_id_seq') FROM generate_series(1, 2000000000)")
		wantEqual(t, "a first row", rows.Next(), true)
		mustExec(t, s.db, "SELECT seqwire.setval('orders_id_seq', 2)")
		for range 1_500_000 {
			if !rows.Next() {
				t.Fatal(rows.Err())
			}
		}
		must(t, conn.PgConn().CancelRequest(t.Context()))
		rows.Close()
		wantEqual(t, "SQLSTATE", sqlstate(rows.Err()), "57014")
		mustExec(t, conn, "SET statement_timeout = '500ms'")
		wantError(t, conn, "57014", "SELECT snowflake_id() FROM generate_series(1, 2000000000)")
	})
}

func TestTwoDatabasesShareASequence(t *testing.T) {
	t.Parallel()
	const (
		schema  = "CREATE TABLE orders (id bigserial PRIMARY KEY, name text)"
		workers = 3
		rounds  = 40
	)
	first := newShard(t, schema)
	shards := []*shard{first, shardBehind(t, first.node, schema)}
	for _, s := range shards {
		s.run(t, "install").ok(t)
		s.run(t, "adopt", "orders_id_seq").ok(t)
	}
	var inserting sync.WaitGroup
	for _, s := range shards {
		for range workers {
			conn := connect(t, s.proxied)
			inserting.Go(func() {
				for i := range rounds {
					if _, err := conn.Exec(t.Context(), []string{
						"INSERT INTO orders (name) VALUES ($1), ($1)",
						"INSERT INTO orders (name) SELECT $1 FROM generate_series(1, 2)",
					}[i%2], "x"); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	inserting.Wait()
	ids := append(column[int64](t, shards[0].db, "SELECT id FROM orders"), column[int64](t, shards[1].db, "SELECT id FROM orders")...)
	slices.Sort(ids)
	wantAscending(t, "the IDs of both", ids, len(shards)*workers*rounds*2)
}
