package upgrade

import (
	"flag"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var writeDatabases = flag.String("write-databases", "", "keep what the released install and adopt make, in this `directory` of "+FormatsDir)

// installs are the kinds of database that a fixture has, with the flags that make them.
var installs = map[string][]string{"dblink": nil, "no-dblink": {"--no-dblink"}}

// callbackPort stands in a fixture for the port of the node that its callback reaches.
const callbackPort = "CALLBACK_PORT"

const fixtureTables = `
	CREATE TABLE orders (id bigserial PRIMARY KEY, note text);
	CREATE TABLE tickets (id int GENERATED ALWAYS AS IDENTITY (START 100 INCREMENT 10) PRIMARY KEY, note text);
	INSERT INTO orders (note) VALUES ('native'), ('native');
	INSERT INTO tickets (note) VALUES ('native')`

// TestStoredDatabases restores each database that a release installed in, and
// uses it as it is, after a new install, and after giving everything back.
func TestStoredDatabases(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Glob(filepath.Join(FormatsDir, "*", "database-*"))
	Must(t, err)
	WantEqual(t, "there are fixtures", len(fixtures) >= len(installs), true)
	for _, fixture := range fixtures {
		t.Run(strings.TrimPrefix(fixture, FormatsDir+"/"), func(t *testing.T) {
			t.Parallel()
			flags := installs[strings.TrimPrefix(filepath.Base(fixture), "database-")]
			s := shardOnFixture(t, fixture)
			_, port, err := net.SplitHostPort(s.Node.Addr)
			Must(t, err)
			script := strings.ReplaceAll(string(ContentsOf(t, fixture, "database.sql")), callbackPort, port)
			Psql(t, s.Direct, "-f", WriteFile(t, "database.sql", script)).OK(t)

			last := map[string]int64{}
			for _, table := range []string{"orders", "tickets", "events"} {
				last[table] = Value[int64](t, s.DB, "SELECT max(id) FROM "+table)
			}
			insert := func(conn *pgx.Conn, tables ...string) {
				t.Helper()
				for _, table := range tables {
					id := Value[int64](t, conn, "INSERT INTO "+table+" (note) VALUES ('new') RETURNING id")
					if id <= last[table] {
						t.Fatalf("%s got %d after %d", table, id, last[table])
					}
					last[table] = id
				}
			}
			use := func() {
				t.Helper()
				insert(Connect(t, s.Proxied), "orders", "tickets", "events")
				insert(Connect(t, s.Direct), "orders", "tickets", "events")
				WantEqual(t, "seqwire issued it", Value[int64](t, s.Store, "SELECT last_value FROM orders_id_seq") >= last["orders"], true)
			}
			if flags == nil {
				use()
				WantText(t, s.Run(t, "install").OK(t), "upgraded")
				use()
			} else {
				WantText(t, s.Run(t, "install", flags...).OK(t), "upgraded", "delegated public.orders_id_seq", "delegated public.tickets_id_seq")
				insert(Connect(t, s.Direct), "orders", "tickets")
			}
			fresh := ShardBehind(t, s.Node, "SELECT")
			fresh.Run(t, "install", flags...).OK(t)
			const objects = `SELECT string_agg(name, ' ' ORDER BY name) FROM (SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace
				UNION ALL SELECT relname FROM pg_class WHERE relnamespace = 'seqwire'::regnamespace UNION ALL SELECT srvname FROM pg_foreign_server
				UNION ALL SELECT evtname FROM pg_event_trigger) o (name) WHERE name !~ '_91[0-9]{17}'`
			WantEqual(t, "what is installed", Value[string](t, s.DB, objects), Value[string](t, fresh.DB, objects))

			s.Run(t, "release", "--all").OK(t)
			MustExec(t, s.DB, "DROP TABLE events")
			s.Run(t, "uninstall").OK(t)
			insert(Connect(t, s.Direct), "orders", "tickets")
			WantEqual(t, "the identity", Value[string](t, s.DB,
				"SELECT attidentity::text FROM pg_attribute WHERE attrelid = 'tickets'::regclass AND attname = 'id'"), "a")
		})
	}
}

func TestDetachWhatAReleaseInstalled(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"1", "2"} {
		direct := SharedPostgres(t).NewDatabase(t)
		script := strings.ReplaceAll(string(ContentsOf(t, FormatsDir, format, "database-dblink", "database.sql")), callbackPort, "1")
		Psql(t, direct, "-f", WriteFile(t, "database.sql", script)).OK(t)
		Seqwire(t, "detach", direct, "--force").OK(t)
		db := Connect(t, direct)
		for _, table := range []string{"orders", "tickets", "events"} {
			top := Value[int64](t, db, "SELECT max(id) FROM "+table)
			WantEqual(t, "above the keys of "+table, Value[int64](t, db, "INSERT INTO "+table+" DEFAULT VALUES RETURNING id") > top, true)
		}
	}
}

func TestUpgradeUnderTraffic(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	flags := []string{"--store", pg.NewDatabase(t), "--upstream", "postgres://" + pg.Addr}
	old := StartReleased(t, flags...)
	s := ShardBehind(t, StartNode(t, flags...), fixtureTables)
	RunProgram(t, "", testenv.Released(t), "install", old.Via(s.Direct), "--callback", s.Node.Addr).OK(t)
	RunProgram(t, "", testenv.Released(t), "adopt", old.Via(s.Direct), "--all").OK(t)
	old.Stop()
	role := PlainRole(t, s.DB)
	MustExec(t, s.Store, "CREATE SEQUENCE ref USING scrambled; CREATE SEQUENCE invoice USING keyed; CREATE SEQUENCE unseen")
	MustExec(t, s.DB, `CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), ref bigint UNIQUE DEFAULT seqwire.nextval('ref'),
			number bigint UNIQUE DEFAULT nextval('invoice', 'acme'));
		CREATE VIEW next_order AS SELECT seqwire.nextval('orders_id_seq'::regclass) AS id;
		ALTER SEQUENCE orders_id_seq RENAME TO order_no; GRANT INSERT ON tickets, events TO `+role)

	tr := &Traffic{T: t}
	for _, address := range []string{s.Direct, s.Proxied} {
		tr.Repeat(address, "INSERT INTO orders (note) SELECT '' FROM generate_series(1, 20)")
		tr.Repeat(address, "BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT pg_sleep(0.01)", "INSERT INTO orders (id) TABLE next_order", "COMMIT")
		tr.Repeat(WithLogin(t, address, url.User(role)), "INSERT INTO tickets DEFAULT VALUES", "INSERT INTO events DEFAULT VALUES")
	}
	tr.Repeat(s.Proxied, "BEGIN", "SELECT nextval('order_no')", "INSERT INTO orders (id) SELECT currval('order_no')", "COMMIT")
	tr.Repeat(s.Proxied, "SELECT nextval('unseen')")
	tr.Repeat(s.Direct, "SELECT seqwire.nextval('unseen')")
	tr.Flow()

	// An open transaction stops the first run halfway.
	holder := Connect(t, s.Direct)
	MustExec(t, holder, "BEGIN; SELECT 1")
	s.Run(t, "install", "--lock-wait", "3s").Fails(t, "again")
	tr.Flow()
	MustExec(t, holder, "COMMIT")
	WantText(t, s.Run(t, "install").OK(t), "upgraded")
	tr.Flow()
	tr.Stop()
	MustExec(t, Connect(t, s.Proxied), "CREATE TABLE later (id bigint DEFAULT nextval('unseen'))")
	WantEqual(t, "the defaults", Value[string](t, s.DB, `SELECT string_agg(column_default, ' ' ORDER BY column_default) FROM information_schema.columns
		WHERE table_schema = 'public' AND column_default ~ 'seqwire'`),
		"seqwire.nextval('order_no'::regclass) seqwire.nextval('ref'::regclass) seqwire.nextval('tickets_id_seq'::regclass) seqwire.nextval('unseen'::regclass)")
	s.Checkup(t).OK(t)
}

// The owner is no superuser, so the release had no event triggers.
func TestUpgradeAsTheDatabaseOwner(t *testing.T) {
	t.Parallel()
	OnBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		service := NewService(t, pg, "--store", pg.NewDatabase(t))
		old := StartReleased(t, service.Flags...)
		s := service.Database(t, "CREATE TABLE lifted (id serial); CREATE TABLE gone (id serial); CREATE SEQUENCE ring MAXVALUE 2 CYCLE")
		RunProgram(t, "", testenv.Released(t), "install", old.Via(s.Direct), "--callback", service.Node.Addr).OK(t)
		RunProgram(t, "", testenv.Released(t), "adopt", old.Via(s.Direct), "--all").OK(t)
		old.Stop()
		MustExec(t, s.DB, "INSERT INTO lifted DEFAULT VALUES; SELECT setval('lifted_id_seq', 500); DROP TABLE gone")
		WantText(t, s.Status(t, service).Out, "[old-install]")
		s.Run(t, "adopt", "--all").Fails(t, "seqwire install")
		WantText(t, s.Run(t, "install", "--dry-run").OK(t), "would install")
		WantText(t, s.Run(t, "install").OK(t), "upgraded", service.Node.Addr, "revoke_credential")
		WantEqual(t, "after a lifted fence", Value[int](t, s.DB, "INSERT INTO lifted DEFAULT VALUES RETURNING id"), 501)
		s.Run(t, "release", "--all").OK(t)
		WantEqual(t, "it cycles again", Value[bool](t, s.DB, "SELECT cycle FROM pg_sequences WHERE sequencename = 'ring'"), true)
		s.Run(t, "uninstall").OK(t)
	})
}

// shardOnFixture returns an empty database behind a node that has the fixture's
// sequences. From format 2 on a database is tied to its store, so the fixture has
// the node's data directory.
func shardOnFixture(t *testing.T, fixture string) *Shard {
	flags := []string{"--upstream", "postgres://" + SharedPostgres(t).Addr}
	if _, err := os.Stat(filepath.Join(fixture, "node")); err == nil {
		return ShardBehind(t, startOnFixture(t, StartNode, filepath.Join(fixture, "node"), flags...), "SELECT")
	}
	n := StartNode(t, flags...)
	Psql(t, n.URL(), "-f", filepath.Join(fixture, "sequences.sql")).OK(t)
	return ShardBehind(t, n, "SELECT")
}

// TestWriteDatabases makes those fixtures with the released binary. To keep them:
//
//	go test ./e2e/upgrade -run TestWriteDatabases -write-databases 2
func TestWriteDatabases(t *testing.T) {
	t.Parallel()
	for name, flags := range installs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := ShardBehind(t, StartReleased(t, "--upstream", "postgres://"+SharedPostgres(t).Addr), fixtureTables)
			released := func(args ...string) string { return RunProgram(t, "", testenv.Released(t), args...).OK(t) }
			released(append([]string{"install", s.Proxied}, flags...)...)
			released("adopt", s.Proxied, "--all", "--force")
			conn := Connect(t, s.Proxied)
			MustExec(t, conn, "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), note text)")
			for _, table := range []string{"orders", "tickets", "events"} {
				MustExec(t, conn, "INSERT INTO "+table+" (note) VALUES ('adopted'), ('adopted')")
			}

			_, port, err := net.SplitHostPort(s.Node.Addr)
			Must(t, err)
			database := RunProgram(t, "", testenv.Need(t, "pg_dump"), s.Direct).OK(t)
			database = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAllString(database, "") // older psql lacks them
			database = regexp.MustCompile(`\b`+port+`\b`).ReplaceAllString(database, callbackPort)
			WantEqual(t, "the dump has a callback", strings.Contains(database, callbackPort), flags == nil)
			if *writeDatabases == "" {
				return
			}
			dir := filepath.Join(FormatsDir, filepath.Base(*writeDatabases), fmt.Sprint("database-", name))
			Must(t, os.MkdirAll(dir, 0o755))
			Must(t, os.WriteFile(filepath.Join(dir, "database.sql"), []byte(database), 0o644))
			Must(t, os.WriteFile(filepath.Join(dir, "sequences.sql"), []byte(released("dump", s.Node.URL())), 0o644))
			s.Node.Kill()
			packDataDir(t, s.Node, filepath.Join(dir, "node"))
		})
	}
}
