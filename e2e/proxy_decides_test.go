package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// allAdopted is a database on pg in which every sequence is adopted.
func allAdopted(t *testing.T, pg *testenv.Postgres, schema string, installFlags ...string) *shard {
	t.Helper()
	n, direct := startNode(t, "--upstream", "postgres://"+pg.Addr), pg.NewDatabase(t)
	s := &shard{node: n, direct: direct, proxied: n.via(direct), db: connect(t, direct), store: connect(t, n.URL())}
	s.run(t, "install", installFlags...).ok(t)
	mustExec(t, s.db, schema)
	s.run(t, "adopt", "--all", "--force").ok(t)
	return s
}

// behindLock runs sql on conn while the shard's own connection holds a lock and
// then does meanwhile. It returns the first column.
func (s *shard) behindLock(t *testing.T, conn *pgx.Conn, sql, lock string, meanwhile ...string) []int64 {
	t.Helper()
	mustExec(t, s.db, "BEGIN; "+lock)
	var ids []int64
	done := make(chan error)
	go func() {
		rows, _ := conn.Query(t.Context(), sql) // CollectRows has the error
		var err error
		ids, err = pgx.CollectRows(rows, pgx.RowTo[int64])
		done <- err
	}()
	eventually(t, func() error {
		if !value[bool](t, s.db, "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pid = $1)", conn.PgConn().PID()) {
			return errors.New("the statement is not waiting")
		}
		return nil
	})
	for _, step := range slices.Concat([]string{"SELECT pg_sleep(0.005)"}, meanwhile, []string{"COMMIT"}) {
		mustExec(t, s.db, step)
	}
	must(t, <-done)
	return ids
}

func TestPostgresDecidesAfterTheLocks(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		modes := []string{"cache_statement", "simple_protocol"}
		var schema string
		for _, mode := range modes {
			schema += fmt.Sprintf(`CREATE SCHEMA %s; CREATE TABLE %[1]s.t (id bigserial, v text); CREATE TABLE %[1]s.echo (id bigint);
				CREATE FUNCTION %[1]s.f() RETURNS text LANGUAGE sql AS 'SELECT 1';`, mode)
		}
		s := allAdopted(t, pg, schema)
		for _, mode := range modes {
			const insert, lock = "INSERT INTO t (v) VALUES (f()) RETURNING id", "LOCK t"
			conn := connect(t, s.proxied+"&search_path="+mode+"&default_query_exec_mode="+mode)
			mustExec(t, s.db, "SET search_path = "+mode)
			wantEqual(t, "the first", value[int](t, conn, insert), 1)
			wantEqual(t, "the callback was used", calledBack(t, conn), false)

			got := s.behindLock(t, conn, insert, lock, "INSERT INTO t SELECT generate_series(2, 100); SELECT setval('t_id_seq', 100)")
			wantEqual(t, "behind a load and a setval", fmt.Sprint(got), "[101]")
			got = s.behindLock(t, conn, insert, lock, "SELECT seqwire.setval('t_id_seq', 200)")
			wantEqual(t, "behind seqwire.setval", fmt.Sprint(got), "[201]")
			got = s.behindLock(t, conn, "INSERT INTO t (v) VALUES ('a'), ('b') RETURNING id", lock, "SELECT setval('t_id_seq', 250)")
			wantEqual(t, "two rows behind a setval", fmt.Sprint(got), "[251 252]")
			for i, setval := range []string{"setval", "seqwire.setval"} {
				for j, sql := range []string{insert, "SELECT nextval('t_id_seq')"} {
					to := 300 + 200*i + 100*j
					mustExec(t, s.db, fmt.Sprintf("SELECT %s('t_id_seq', %d)", setval, to))
					wantEqual(t, sql+" after "+setval, value[int](t, conn, sql), to+1)
					wantEqual(t, "and the next", value[int](t, conn, sql), to+2)
				}
			}
			got = s.behindLock(t, conn, insert, lock, "INSERT INTO t (v) VALUES ('first')")
			wantEqual(t, "the waiter's ID is the later", got[0] > value[int64](t, s.db, "SELECT id FROM t WHERE v = 'first'"), true)

			// A busy session sends its deposits another way.
			busy := connect(t, s.proxied+"&search_path="+mode+"&default_query_exec_mode="+mode)
			for last := value[int](t, busy, insert); last < 700; last++ {
				wantEqual(t, "a busy session's next", value[int](t, busy, insert), last+1)
			}
			wantEqual(t, "it used the callback", calledBack(t, busy), false)

			got = s.behindLock(t, conn, insert, lock, "DROP FUNCTION f; CREATE FUNCTION f() RETURNS SETOF text LANGUAGE sql AS 'VALUES (1), (2), (3)'")
			wantAscending(t, "a function that has come to return a set", got, 3)
			s.behindLock(t, conn, "INSERT INTO t (v) VALUES ('renamed') RETURNING 1", lock, "ALTER TABLE t RENAME id TO key")
			s.behindLock(t, conn, "INSERT INTO t (v) VALUES ('ruled') RETURNING 1", lock,
				"CREATE RULE r AS ON INSERT TO t DO ALSO INSERT INTO echo VALUES (NEW.key), (NEW.key)")
			wantEqual(t, "IDs under a new rule", value[int](t, s.db, "SELECT count(DISTINCT id) FROM (TABLE echo UNION ALL SELECT key FROM t WHERE v = 'ruled') x"), 3)
		}
	})
}

func TestIDsFollowLockOrder(t *testing.T) {
	t.Parallel()
	s := allAdopted(t, sharedPostgres(t), `CREATE TABLE t (id bigserial, turn bigint); CREATE TABLE f (id bigint DEFAULT snowflake_id(), turn bigint);
		CREATE TABLE other (id bigint DEFAULT snowflake_id());
		CREATE FUNCTION turn() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.turn = extract(epoch FROM clock_timestamp()) * 1e6; RETURN NEW; END';
		CREATE FUNCTION queue() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE TRIGGER turn BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION turn();
		CREATE TRIGGER turn BEFORE INSERT ON f FOR EACH ROW EXECUTE FUNCTION turn()`)
	conns := make([]*pgx.Conn, 6)
	for i := range conns {
		conns[i] = connect(t, s.proxied)
	}
	race := func(t *testing.T, table string, pipelined bool, statements ...string) {
		mustExec(t, s.db, "DELETE FROM "+table)
		var writers sync.WaitGroup
		for _, conn := range conns {
			writers.Go(func() {
				for range 15 {
					var batch pgx.Batch
					for _, sql := range statements {
						batch.Queue(sql)
					}
					var err error
					if pipelined {
						err = conn.SendBatch(t.Context(), &batch).Close()
					} else {
						_, err = conn.Exec(t.Context(), strings.Join(statements, ";"))
					}
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		wantAscending(t, "IDs in the order of the lock", column[int64](t, s.db, "SELECT id FROM "+table+" ORDER BY turn"), 15*len(conns))
	}
	for _, table := range []string{"t", "f"} {
		insert, lock := "INSERT INTO "+table+" DEFAULT VALUES", "LOCK "+table+" IN EXCLUSIVE MODE"
		t.Run("one string", func(t *testing.T) { race(t, table, false, "BEGIN", lock, insert, "COMMIT") })
		t.Run("a pipeline", func(t *testing.T) { race(t, table, true, "BEGIN", lock, insert, "COMMIT") })
		t.Run("after a batch that has IDs left", func(t *testing.T) {
			race(t, table, false, "BEGIN", "INSERT INTO other SELECT FROM generate_series(1, 2)", lock, insert, "COMMIT")
		})
		t.Run("a statement trigger that the proxy has not seen", func(t *testing.T) {
			mustExec(t, s.db, "CREATE TRIGGER queue BEFORE INSERT ON "+table+" EXECUTE FUNCTION queue()")
			race(t, table, false, insert)
		})
	}
	t.Run("the second of two keys", func(t *testing.T) {
		conn := connect(t, s.proxied+"&default_query_exec_mode=simple_protocol")
		mustExec(t, conn, "CREATE TABLE two (flake bigint DEFAULT snowflake_id(), id bigint DEFAULT nextval('t_id_seq'))")
		const insert = "INSERT INTO two DEFAULT VALUES RETURNING id"
		mustExec(t, conn, insert)
		got := s.behindLock(t, conn, insert, "LOCK two", insert)
		wantEqual(t, "the waiter's ID", got[0], value[int64](t, s.db, "SELECT max(id) FROM two"))
	})
	t.Run("the lock's holder has a local answer", func(t *testing.T) {
		conn, holder := connect(t, s.proxied+"&default_query_exec_mode=simple_protocol"), &shard{db: connect(t, s.proxied)}
		mustExec(t, conn, "CREATE TABLE one (id bigint DEFAULT nextval('t_id_seq'))")
		const insert = "INSERT INTO one DEFAULT VALUES RETURNING id"
		mustExec(t, conn, insert)
		got := holder.behindLock(t, conn, insert, "LOCK one", "SELECT nextval('t_id_seq')", "INSERT INTO one VALUES (lastval())")
		wantEqual(t, "the waiter's ID", got[0], value[int64](t, s.db, "SELECT max(id) FROM one"))
	})
	t.Run("a row trigger that locks and then draws", func(t *testing.T) {
		conn := connect(t, s.proxied)
		mustExec(t, conn, `CREATE FUNCTION redraw() RETURNS trigger LANGUAGE plpgsql
				AS $$BEGIN PERFORM pg_advisory_xact_lock(2); NEW.id = seqwire.nextval('t_id_seq'); RETURN NEW; END$$;
			CREATE TABLE outbox (id bigint DEFAULT nextval('t_id_seq'), v text);
			CREATE TRIGGER redraw BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION redraw()`)
		got := s.behindLock(t, conn, "INSERT INTO outbox (v) VALUES ('a'), ('b'), ('c') RETURNING id",
			"SELECT pg_advisory_xact_lock(2)", "INSERT INTO outbox (v) VALUES ('first')")
		wantAscending(t, "IDs", append(column[int64](t, s.db, "SELECT id FROM outbox WHERE v = 'first'"), got...), 4)
	})
}

func TestHeldIDsAreTakenOnceAndCannotBeChosen(t *testing.T) {
	t.Parallel()
	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{Settings: map[string]string{"max_prepared_transactions": "1"}})
	s := allAdopted(t, pg, `CREATE TABLE t (id bigserial, v text); CREATE TABLE f (id bigint DEFAULT snowflake_id(), v text);
		GRANT INSERT (v), SELECT ON t, f TO PUBLIC; GRANT USAGE ON t_id_seq TO PUBLIC;
		CREATE SEQUENCE short MAXVALUE 100;
		CREATE FUNCTION undone() RETURNS bigint LANGUAGE plpgsql AS $$DECLARE id bigint;
			BEGIN id := seqwire.nextval('t_id_seq'); RAISE 'undo'; EXCEPTION WHEN raise_exception THEN RETURN id; END$$;
		CREATE TABLE early (first bigint DEFAULT undone(), id bigint DEFAULT nextval('t_id_seq'))`)
	conn := connect(t, s.proxied)
	last := func() int { return value[int](t, s.store, "SELECT last_value FROM t_id_seq") }

	t.Run("a caught exception", func(t *testing.T) {
		mustExec(t, conn, "INSERT INTO early DEFAULT VALUES")
		mustExec(t, conn, "INSERT INTO early VALUES (DEFAULT), (DEFAULT), (DEFAULT)")
		mustExec(t, conn, "INSERT INTO early SELECT FROM generate_series(1, 96)")
		wantEqual(t, "distinct IDs", value[int](t, conn, "SELECT count(DISTINCT x) FROM early, unnest(ARRAY[first, id]) x"), 200)
	})
	t.Run("savepoints, cursors and prepared transactions", func(t *testing.T) {
		var ids []int64
		for _, sql := range []string{
			"BEGIN", "DECLARE c CURSOR WITH HOLD FOR SELECT nextval('t_id_seq') FROM generate_series(1, 40)", "FETCH 5 c", "SAVEPOINT p",
			"INSERT INTO t (v) VALUES ('a'), ('b') RETURNING id", "FETCH 5 c", "ROLLBACK TO p", "INSERT INTO t (v) VALUES ('a'), ('b') RETURNING id",
			`INSERT INTO t SELECT FROM generate_series(1, 4) RETURNING id; SAVEPOINT q; INSERT INTO t SELECT FROM generate_series(1, 2) RETURNING id;
			 ROLLBACK TO q; FETCH 3 c; INSERT INTO t SELECT FROM generate_series(1, 4) RETURNING id; COMMIT; FETCH ALL c`,
			`BEGIN; INSERT INTO t SELECT FROM generate_series(1, 4) RETURNING id; PREPARE TRANSACTION 'p'; INSERT INTO t DEFAULT VALUES RETURNING id`,
			"ROLLBACK PREPARED 'p'", "INSERT INTO t DEFAULT VALUES RETURNING id",
		} {
			results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
			must(t, err)
			for _, result := range results {
				for _, row := range result.Rows {
					id, err := strconv.ParseInt(string(row[0]), 10, 64)
					must(t, err)
					ids = append(ids, id)
				}
			}
		}
		slices.Sort(ids)
		wantAscending(t, "IDs, sorted", ids, 60)
	})
	t.Run("a batch's gap is no more than its rows", func(t *testing.T) {
		for _, rows := range []int{1, 2, 4, 100, 5000} {
			before := last()
			mustExec(t, s.db, fmt.Sprintf("INSERT INTO t SELECT FROM generate_series(1, %d)", rows))
			if gap := last() - before - rows; gap < 0 || gap > rows || rows > 1 && gap == 0 {
				t.Errorf("%d rows left a gap of %d", rows, gap)
			}
		}
		wantAscending(t, "a sequence to its end", column[int64](t, s.db, "INSERT INTO t SELECT seqwire.nextval('short') FROM generate_series(1, 100) RETURNING id"), 100)
	})
	t.Run("a setval voids the batch", func(t *testing.T) {
		for i, setval := range []string{"setval", "seqwire.setval"} {
			mustExec(t, s.db, fmt.Sprintf("INSERT INTO t SELECT FROM generate_series(1, 4); SELECT %s('t_id_seq', %d00000); INSERT INTO t (v) VALUES ('%[1]s')", setval, i+1))
			wantEqual(t, "after "+setval, value[int](t, s.db, "SELECT id FROM t WHERE v = $1", setval), (i+1)*100000+1)
		}
	})
	t.Run("a role's own deposit", func(t *testing.T) {
		user := connect(t, withLogin(t, s.proxied, url.User(plainRole(t, s.db)))+"&default_query_exec_mode=simple_protocol")
		mustExec(t, user, "INSERT INTO t (v) VALUES ('so that the session has a seal')")
		for table, column := range map[string]string{"t": "seqwire.guess('', 't') -> 'columns' -> 0", "f": `'{"key": "#"}'::jsonb`} {
			// Each is right in all but the token or the seal.
			entry := fmt.Sprintf(`encode(sha256(current_query()::bytea), 'hex'), '0', %[1]s ->> 'key', coalesce(%[1]s ->> 'stamp', ''), '', '1', '-7:-7'`, column)
			for _, forge := range []string{
				"ARRAY['guessed', 'f', " + entry + "]::seqwire.seqwire_deposit",
				"set_config('seqwire.held', ARRAY['', " + entry + "]::text, true)",
				"set_config('seqwire.ticket', concat('{1,-7,0,', coalesce(" + column + " ->> 'ticket', '0'), '}'), true)",
			} {
				id := value[int64](t, user, "INSERT INTO "+table+" (v) SELECT 'x' WHERE "+forge+" IS NOT NULL RETURNING id")
				wantEqual(t, "the key is seqwire's, after "+forge, id > 0, true)
			}
			mustExec(t, user, "INSERT INTO "+table+" (v) SELECT 'x' FROM generate_series(1, 20) g WHERE g < 6 OR setval('seqwire.run_at', -g) < 0")
			wantEqual(t, "keys chosen through run_at", value[int](t, user, "SELECT count(*) FROM "+table+" WHERE id < 0"), 0)
		}
	})
}

func TestProxyFailsNoStatementOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newShard(t, "REVOKE ALL ON SCHEMA public FROM PUBLIC; CREATE SCHEMA app; CREATE TABLE app.plain (n int); CREATE SEQUENCE app.s")
	role := plainRole(t, s.db)
	mustExec(t, s.db, "GRANT USAGE ON SCHEMA app TO PUBLIC; GRANT ALL ON app.plain, app.s TO PUBLIC")
	s.run(t, "install").ok(t)
	work := func(address string) {
		conn := connect(t, withLogin(t, address, url.User(role)))
		mustExec(t, conn, "INSERT INTO app.plain VALUES (1)")
		mustExec(t, conn, "INSERT INTO app.plain VALUES (nextval('app.s'))")
	}
	work(s.proxied)
	work(startReleased(t, "--upstream", "postgres://"+sharedPostgres(t).Addr).via(s.direct))
	for _, revoke := range []string{"ALL ON ALL FUNCTIONS IN SCHEMA", "ALL ON ALL TABLES IN SCHEMA", "ALL ON SCHEMA"} {
		mustExec(t, connect(t, s.proxied), "REVOKE "+revoke+" seqwire FROM PUBLIC")
		work(s.proxied)
	}

	// The proxy goes on depositing for a table whose default has gone, with all that was installed.
	conn := connect(t, s.proxied)
	mustExec(t, conn, "CREATE TABLE t (id bigint DEFAULT snowflake_id())")
	mustExec(t, conn, "INSERT INTO t DEFAULT VALUES")
	mustExec(t, s.db, "ALTER TABLE t ALTER id SET DEFAULT -1; DROP SCHEMA seqwire CASCADE")
	wantEqual(t, "the new default", value[int](t, conn, "INSERT INTO t DEFAULT VALUES RETURNING id"), -1)
}

// Each of these works on a direct connection, and once failed the proxy's own statements.
func TestProxyWorksUnderAnySettings(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		s := allAdopted(t, pg, "CREATE TABLE t (id bigserial, v text); CREATE SEQUENCE s; GRANT ALL ON t, t_id_seq, s TO PUBLIC")
		address := withLogin(t, s.proxied, url.User(plainRole(t, s.db)))
		work := func(t *testing.T, conn *pgx.Conn, before string) {
			mustExec(t, conn, before+"INSERT INTO t (v) VALUES ('a')")
			mustExec(t, conn, before+"INSERT INTO t (v) VALUES ('a'), (nextval('s'))")
			mustExec(t, conn, before+"SELECT nextval('s')")
		}
		t.Run("every query is parallel", func(t *testing.T) {
			conn := connect(t, address)
			mustExec(t, conn, "SELECT set_config(name, 'on', false) FROM pg_settings WHERE name IN ('force_parallel_mode', 'debug_parallel_query')")
			work(t, conn, "")
		})
		t.Run("a transaction's modes are set by name", func(t *testing.T) {
			work(t, connect(t, address+"&default_transaction_read_only=on"), "SET transaction_read_only = off; ")
			work(t, connect(t, address), "SET transaction_deferrable = on; ")
		})
		t.Run("the catalog is closed to the role", func(t *testing.T) {
			for _, table := range []string{"pg_proc", "pg_class"} {
				mustExec(t, connect(t, s.proxied), "REVOKE SELECT ON "+table+" FROM PUBLIC")
				work(t, connect(t, address), "")
				mustExec(t, s.db, "GRANT SELECT ON "+table+" TO PUBLIC")
			}
		})
	})
}

func TestVanishedClientCommitsNothing(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, flags ...string) {
		s := newShard(t, "", flags...)
		s.run(t, "install").ok(t)
		mustExec(t, s.db, "CREATE TABLE t (id bigint DEFAULT snowflake_id()); SELECT pg_advisory_lock(1)")
		c := loginRaw(t, s.node.Addr, databaseOf(s.direct))
		c.query("SET client_connection_check_interval = 20")
		c.send(exchange(t, "X SELECT pg_advisory_lock(1)", "X INSERT INTO t DEFAULT VALUES", "S")...)
		waiting := func(want int) {
			eventually(t, func() error {
				const waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
				if got := value[int](t, s.db, waiters); got != want {
					return fmt.Errorf("%d sessions wait, want %d", got, want)
				}
				return nil
			})
		}
		waiting(1)
		must(t, c.conn.Close())
		waiting(0)
		wantEqual(t, "rows", value[int](t, s.db, "SELECT count(*) FROM t"), 0)
	})
}

// With no callback, an INSERT works only if its deposit does.
func TestDepositsBehindPgBouncer(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	pool := func(upstream string) string {
		return testenv.Start(t, testenv.StartPgBouncer, testenv.PgBouncerOptions{Upstream: upstream, Settings: map[string]string{"default_pool_size": "2"}}).Addr
	}
	n, direct := startNode(t, "--upstream", "postgres://"+pool(pg.Addr)), pg.NewDatabase(t)
	db := connect(t, direct)
	seqwire(t, "install", direct, "--admin-url", n.URL(), "--no-dblink").ok(t)
	mustExec(t, db, "CREATE TABLE t (id bigserial PRIMARY KEY, flake bigint DEFAULT snowflake_id() UNIQUE, v text)")
	seqwire(t, "adopt", direct, "--admin-url", n.URL(), "--all", "--force").ok(t)
	var clients sync.WaitGroup
	for _, addr := range []string{n.Addr, pool(n.Addr)} {
		for _, mode := range []string{"exec", "simple_protocol"} {
			conn := connect(t, strings.Replace(direct, pg.Addr, addr, 1)+"&default_query_exec_mode="+mode)
			clients.Go(func() {
				for range 10 {
					var batch pgx.Batch
					batch.Queue("INSERT INTO t (v) VALUES ($1), ($1)", "a")
					batch.Queue("INSERT INTO t (v) VALUES ($1), ($1)", "b")
					_, err := conn.Exec(t.Context(), "SELECT nextval($1), snowflake_id()", "t_id_seq")
					if err := errors.Join(err, conn.SendBatch(t.Context(), &batch).Close()); err != nil {
						t.Error(err)
					}
				}
			})
		}
	}
	clients.Wait()
	wantEqual(t, "rows", value[int](t, db, "SELECT count(*) FROM t"), 160)

	// The proxy waits within each of these batches, behind the Sync of the one before.
	c := loginRaw(t, n.Addr, databaseOf(direct))
	c.send(exchange(t, slices.Repeat([]string{"X SELECT 1", "S", "X SELECT pg_sleep(0.02)", "X INSERT INTO t DEFAULT VALUES", "S"}, 3)...)...)
	for range 3 {
		c.until("Complete INSERT")
	}
	wantEqual(t, "the last reply", c.receive(), "Ready I")

	conn := connect(t, n.via(direct))
	for _, begin := range []string{"BEGIN; LOCK t", "BEGIN ISOLATION LEVEL SERIALIZABLE", "BEGIN; SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"} {
		mustExec(t, conn, begin+"; INSERT INTO t DEFAULT VALUES; INSERT INTO t (v) VALUES ('a'), ('b'); COMMIT")
	}
	mustExec(t, conn, "BEGIN")
	// The proxy has no guess yet for this spelling of the name.
	mustExec(t, conn, "LOCK t; INSERT INTO public.t DEFAULT VALUES; COMMIT")
}

// JDBC does this when it has a fetch size.
func TestAnIDQueryInPartsNeedsNoCallback(t *testing.T) {
	t.Parallel()
	s := allAdopted(t, sharedPostgres(t), "CREATE SEQUENCE s", "--no-dblink")
	c := loginRaw(t, s.node.Addr, databaseOf(s.direct))
	c.send(exchange(t, "P p SELECT nextval($1), snowflake_id() FROM generate_series(1, $2)",
		"B named p s 5", "E named 2", "B - p s 1", "H", "E -", "E named 2", "E named 2", "E named", "S")...)
	var got []string
	for _, reply := range c.until("Ready") {
		if isError(reply) || strings.HasPrefix(reply, "Row") {
			got = append(got, strings.Fields(reply)[1])
		}
	}
	wantEqual(t, "IDs", strings.Join(got, " "), `"1" "2" "3" "4" "5" "6"`)
	wantText(t, c.query("SET quote_all_identifiers = on; CREATE TABLE t (id bigint DEFAULT nextval('s'))"), "Ready I")
	wantText(t, c.query("INSERT INTO t DEFAULT VALUES RETURNING id"), `Row "7"`)
}

func TestANamedPortalGetsSnowflakesBeforeInstall(t *testing.T) {
	t.Parallel()
	s := newShard(t, "")
	c := loginRaw(t, s.node.Addr, databaseOf(s.direct))
	c.send(exchange(t, "P - SELECT snowflake_id() FROM generate_series(1, 2)", "B named -", "DP named", "E named 2", "E named 2", "S")...)
	var got []string
	for _, reply := range c.until("Ready") {
		got = append(got, strings.Fields(reply)[0])
	}
	wantEqual(t, "replies", strings.Join(got, " "), "ParseComplete BindComplete Columns Row Row PortalSuspended Complete Ready")
}

// These strings must come before their transaction's snapshot, so the proxy cannot ask upstream about them.
func TestCallsAreReroutedWhereTheProxyCannotAsk(t *testing.T) {
	t.Parallel()
	s := allAdopted(t, sharedPostgres(t), "CREATE TABLE t (id bigserial)")
	s.node.restart()
	conn := connect(t, s.proxied)
	mustExec(t, conn, "BEGIN")
	mustExec(t, conn, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SELECT nextval('t_id_seq'); COMMIT")

	simple := connect(t, s.proxied+"&default_query_exec_mode=simple_protocol")
	mustExec(t, simple, "BEGIN ISOLATION LEVEL REPEATABLE READ")
	s.behindLock(t, simple, "LOCK t; SELECT nextval('t_id_seq')", "LOCK t", "INSERT INTO t DEFAULT VALUES")
	wantEqual(t, "rows that the snapshot has", value[int](t, simple, "SELECT count(*) FROM t"), 1)
}

func TestASetvalDuringTheRefenceHolds(t *testing.T) {
	t.Parallel()
	s := allAdopted(t, sharedPostgres(t), "CREATE TABLE t (id bigserial)")
	conn := connect(t, s.direct)
	mustExec(t, s.db, "SELECT setval('t_id_seq', 100)")
	// To put the fence back, the insert reads the sequence and then notes the change.
	got := s.behindLock(t, conn, "INSERT INTO t DEFAULT VALUES RETURNING id", "ALTER SEQUENCE seqwire.last_change CACHE 1", "SELECT setval('t_id_seq', 200)")
	wantEqual(t, "the next ID", got[0], 201)
}

func TestProxyOnTheWrongStoreIsRefused(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	s := allAdopted(t, pg, "CREATE TABLE t (id bigserial); CREATE TABLE f (id bigint DEFAULT snowflake_id()); CREATE TABLE plain (n int)")
	stray := connect(t, startNode(t, "--upstream", "postgres://"+pg.Addr).via(s.direct))
	for _, sql := range []string{"INSERT INTO t DEFAULT VALUES", "INSERT INTO f DEFAULT VALUES", "SELECT snowflake_id()", "SELECT nextval('t_id_seq')"} {
		wantText(t, wantError(t, stray, "55000", sql).Message, "another store")
	}
	mustExec(t, stray, "INSERT INTO plain VALUES (1)")

	conn := connect(t, s.proxied)
	mustExec(t, conn, "INSERT INTO t VALUES (DEFAULT), (DEFAULT), (DEFAULT)")
	mustExec(t, s.store, "SELECT setval('t_id_seq', 1)")
	wantText(t, wantError(t, conn, "XX001", "INSERT INTO t DEFAULT VALUES").Message, "behind")

	other := shardBehind(t, s.node, "SELECT")
	other.run(t, "install").ok(t)
	wantError(t, connect(t, other.proxied), "42P01", "SELECT nextval('t_id_seq')")
}

func TestUpgradeOfAnInstalledDatabase(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--no-dblink"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			pg := sharedPostgres(t)
			shared := []string{"--upstream", "postgres://" + pg.Addr, "--store", pg.NewDatabase(t)}
			old, direct := startReleased(t, shared...), pg.NewDatabase(t)
			s := &shard{node: startNode(t, shared...), direct: direct}
			s.proxied = s.node.via(direct)
			runProgram(t, "", testenv.Released(t), append([]string{"install", old.via(direct)}, flags...)...).ok(t)
			mustExec(t, connect(t, direct), "CREATE TABLE t (id bigserial PRIMARY KEY, flake bigint DEFAULT snowflake_id() UNIQUE, v text)")
			runProgram(t, "", testenv.Released(t), "adopt", old.via(direct), "--all", "--force").ok(t)
			mustExec(t, connect(t, s.node.URL()), "CREATE SEQUENCE only_here")

			const insert = "INSERT INTO t (v) VALUES ('a'), ('b')"
			conn := connect(t, s.proxied)
			wantEqual(t, "a sequence that only seqwire has", value[int](t, conn, "SELECT nextval($1)", "only_here"), 1)
			mustExec(t, conn, "SELECT snowflake_id()")
			tr := &traffic{t: t}
			tr.repeat(old.via(direct), insert, "SELECT nextval('t_id_seq')")
			// After each SET it reads the catalog again, and so is doing that when the install commits.
			tr.repeat(old.via(direct), "SET search_path = public", "SELECT nextval('t_id_seq')")
			if flags == nil {
				tr.repeat(s.proxied, insert, "SELECT nextval('t_id_seq')")
				tr.repeat(direct, "INSERT INTO t (v) SELECT 'c' FROM generate_series(1, 20)")
			} else {
				wantText(t, wantError(t, conn, "0A000", insert).Hint, "An older seqwire installed", `Run "seqwire install" again`)
			}
			tr.flow()
			s.run(t, "install", flags...).ok(t)
			tr.flow()
			tr.stop()
			mustExec(t, conn, insert)
			mustExec(t, conn, "SELECT 'public.nextval(text, text)'::regprocedure")
		})
	}
}
