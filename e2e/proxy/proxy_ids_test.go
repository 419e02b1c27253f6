package proxy

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestProxySuppliesIDs(t *testing.T) {
	t.Parallel()
	s := NewShard(t, `CREATE TABLE orders (id bigserial PRIMARY KEY, name text); CREATE TABLE three AS SELECT generate_series(1, 3);
		CREATE SEQUENCE scrambled_too`)
	WantAscending(t, "before install", Column[int64](t, Connect(t, s.Proxied), "SELECT snowflake_id() FROM generate_series(1, $1)", 3), 3)
	s.Run(t, "install").OK(t)
	MustExec(t, s.Store, "CREATE SEQUENCE scrambled_too USING scrambled")
	s.Run(t, "adopt", "--all").OK(t)
	MustExec(t, s.DB, `CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), name text)`)

	for _, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		t.Run(mode, func(t *testing.T) {
			conn := Connect(t, s.Proxied+"&default_query_exec_mode="+mode)
			for table, call := range map[string]string{"orders": "nextval('orders_id_seq')", "events": "snowflake_id()"} {
				var ids []int64
				for range 2 {
					for _, sql := range []string{
						"INSERT INTO TABLE (name) VALUES ($1) RETURNING id",
						"INSERT INTO TABLE (name) VALUES (lower($1)), ('b') ON CONFLICT DO NOTHING RETURNING id",
						"INSERT INTO TABLE VALUES (DEFAULT, $1), (CALL, 'b') RETURNING id",
						"INSERT INTO TABLE DEFAULT VALUES RETURNING id, $1::text",
						"SELECT CALL FROM three WHERE generate_series < 3",
					} {
						sql = strings.NewReplacer("TABLE", table, "CALL", call, "id, $1::text", "id").Replace(sql)
						ids = append(ids, Column[int64](t, conn, sql, []any{"a"}[:strings.Count(sql, "$1")]...)...)
					}
				}
				WantAscending(t, table, ids, 16)
			}
			last := Value[int64](t, conn, "SELECT nextval($1)", "orders_id_seq")
			WantEqual(t, "currval", Value[int64](t, conn, "SELECT currval(pg_get_serial_sequence('orders', 'id'))"), last)
		})
	}

	t.Run("the node answers a bare SELECT, after what came before it", func(t *testing.T) {
		var (
			batch         pgx.Batch
			before, after int64
		)
		batch.Queue("SELECT snowflake_id() FROM pg_sleep(0.05)").QueryRow(func(row pgx.Row) error { return row.Scan(&before) })
		batch.Queue("SELECT snowflake_id()").QueryRow(func(row pgx.Row) error { return row.Scan(&after) })
		Must(t, Connect(t, s.Proxied).SendBatch(t.Context(), &batch).Close())
		WantEqual(t, "its worker", after>>12&1023, Value[int64](t, s.Store, "SELECT snowflake_id()")>>12&1023)
		WantEqual(t, "its millisecond is no earlier", after>>22 >= before>>22, true)
	})

	t.Run("every kind", func(t *testing.T) {
		for _, kind := range []string{"snowflake", "scrambled", "daily", "ordered"} {
			conn, name := Connect(t, s.Proxied), "kind_"+kind
			MustExec(t, s.Store, fmt.Sprintf("CREATE SEQUENCE %s USING %s", name, kind))
			ids := Column[int64](t, conn, fmt.Sprintf("SELECT nextval('%s') FROM generate_series(1, 3)", name))
			ids = append(ids, Value[int64](t, conn, "SELECT nextval($1)", name))
			ids = append(ids, Value[int64](t, conn, fmt.Sprintf("INSERT INTO events VALUES (nextval('%s')) RETURNING id", name)))
			WantEqual(t, "currval", Value[int64](t, conn, fmt.Sprintf("SELECT currval('%s')", name)), ids[4])
			MustExec(t, conn, fmt.Sprintf("CREATE TABLE of_%[1]s (id bigint DEFAULT nextval('%[1]s'))", name))
			ids = append(ids, Column[int64](t, conn, "INSERT INTO of_"+name+" SELECT FROM three RETURNING id")...)
			if kind == "scrambled" {
				slices.Sort(ids)
			}
			WantAscending(t, kind, ids, 8)
		}
		if id := Value[int64](t, Connect(t, s.Proxied), "SELECT nextval('scrambled_too')"); id < 1000 {
			t.Errorf("an adopted scrambled sequence gave %d", id)
		}
	})

	t.Run("setval only moves forward", func(t *testing.T) {
		conn, notices := Listening(t, s.Proxied)
		MustExec(t, conn, "INSERT INTO orders VALUES (5000)")
		MustExec(t, conn, "SELECT setval(pg_get_serial_sequence('orders', 'id'), max(id)) FROM orders")
		WantEqual(t, "after setval", Value[int64](t, conn, "INSERT INTO orders DEFAULT VALUES RETURNING id"), 5001)
		MustExec(t, conn, "SELECT setval('orders_id_seq', 1, false)")
		WantText(t, notices(), "only moves forward")
		WantEqual(t, "after a rewind", Value[int64](t, conn, "SELECT nextval('orders_id_seq')"), 5002)
	})

	t.Run("the node's answer can be cancelled", func(t *testing.T) {
		conn := Connect(t, s.Proxied)
		rows, _ := conn.Query(t.Context(), "SELECT snowflake_id() FROM generate_series(1, 2000000000)")
		WantEqual(t, "a first row", rows.Next(), true)
		Must(t, conn.PgConn().CancelRequest(t.Context()))
		rows.Close()
		WantEqual(t, "SQLSTATE", SQLState(rows.Err()), "57014")
		MustExec(t, conn, "SET statement_timeout = '500ms'")
		WantError(t, conn, "57014", "SELECT snowflake_id() FROM generate_series(1, 2000000000)")
	})
}

func TestTwoDatabasesShareASequence(t *testing.T) {
	t.Parallel()
	const (
		schema  = "CREATE TABLE orders (id bigserial PRIMARY KEY, name text)"
		workers = 3
		rounds  = 40
	)
	first := NewShard(t, schema)
	shards := []*Shard{first, ShardBehind(t, first.Node, schema)}
	for _, s := range shards {
		s.Run(t, "install").OK(t)
		s.Run(t, "adopt", "orders_id_seq").OK(t)
	}
	var inserting sync.WaitGroup
	for _, s := range shards {
		for range workers {
			conn := Connect(t, s.Proxied)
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
	ids := append(Column[int64](t, shards[0].DB, "SELECT id FROM orders"), Column[int64](t, shards[1].DB, "SELECT id FROM orders")...)
	slices.Sort(ids)
	WantAscending(t, "the IDs of both", ids, len(shards)*workers*rounds*2)
}
