package e2e

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/snowflake"
)

// shard is a database with a seqwire in front of it.
type shard struct {
	node            *node
	direct, proxied string    // URLs
	db, store       *pgx.Conn // past the proxy, and to database seqwire
}

// newShard makes a database with the given contents behind a new node.
func newShard(t *testing.T, schema string, flags ...string) *shard {
	t.Helper()
	n := startNode(t, append(flags, "--upstream", "postgres://"+sharedPostgres(t).Addr)...)
	return shardBehind(t, n, schema)
}

func shardBehind(t *testing.T, n *node, schema string) *shard {
	t.Helper()
	direct := sharedPostgres(t).NewDatabase(t)
	s := &shard{node: n, direct: direct, proxied: n.via(direct), db: connect(t, direct), store: connect(t, n.URL())}
	mustExec(t, s.db, schema)
	return s
}

// run runs a command of the binary on the shard.
func (s *shard) run(t *testing.T, command string, args ...string) result {
	t.Helper()
	return seqwire(t, append([]string{command, s.proxied}, args...)...)
}

// definition returns what pg_dump says of the database's structure.
func (s *shard) definition(t *testing.T, args ...string) string {
	t.Helper()
	var lines []string
	for line := range strings.Lines(runProgram(t, "", testenv.Need(t, "pg_dump"), append(args, "-s", s.direct)...).ok(t)) {
		if !strings.HasPrefix(line, `\`) { // \restrict has a random key
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

// wantDefinition compares two results of definition.
func wantDefinition(t *testing.T, when, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got+"(end)", "\n"), strings.Split(want+"(end)", "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		wantEqual(t, fmt.Sprintf("%s, line %d of pg_dump", when, i+1), gotLines[i], wantLines[i])
	}
}

var plainRoles atomic.Int32

// plainRole makes a role with no privileges.
func plainRole(t *testing.T, db *pgx.Conn) string {
	t.Helper()
	name := fmt.Sprintf("plain_%d", plainRoles.Add(1))
	mustExec(t, db, "CREATE ROLE "+name+" LOGIN")
	return name
}

func withLogin(t *testing.T, address string, user *url.Userinfo) string {
	t.Helper()
	u, err := url.Parse(address)
	must(t, err)
	u.User = user
	return u.String()
}

// listening connects, and returns a function that gives the notices since it was last called.
func listening(t *testing.T, address string) (*pgx.Conn, func() string) {
	t.Helper()
	cfg, err := pgx.ParseConfig(address)
	must(t, err)
	var notices strings.Builder
	cfg.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { fmt.Fprintln(&notices, n.Message, n.Hint) }
	conn, err := pgx.ConnectConfig(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn, func() string {
		defer notices.Reset()
		return notices.String()
	}
}

func TestInstallAndUninstall(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE t (id bigint)")
	before := s.definition(t)
	wantText(t, s.run(t, "install", "--dry-run").ok(t), "would install")
	s.run(t, "adopt", "--all").fails(t, "seqwire install")
	closed, release, err := testenv.ReservePort()
	must(t, err)
	defer release()
	s.run(t, "install", "--callback", closed, "--callback-timeout", "100ms").fails(t, "--callback")
	seqwire(t, "install", s.node.URL()).fails(t, "application's database")
	wantDefinition(t, "after failures and a dry run", s.definition(t), before)

	s.run(t, "install").ok(t)
	installed := s.definition(t)
	s.run(t, "install").ok(t)
	wantDefinition(t, "after a second install", s.definition(t), installed)
	wantEqual(t, "definer functions with no search_path", value[int](t, s.db,
		`SELECT count(*) FROM pg_proc WHERE prosecdef AND proconfig::text NOT LIKE '%search_path=pg_catalog, pg_temp%' IS NOT FALSE
		 AND pronamespace IN ('public'::regnamespace, 'seqwire'::regnamespace)`), 0)

	mustExec(t, s.db, "ALTER TABLE t ALTER id SET DEFAULT snowflake_id(); INSERT INTO t SELECT FROM generate_series(1, 200)")
	wantEqual(t, "distinct IDs", value[int](t, s.db, "SELECT count(DISTINCT id) FROM t"), 200)
	s.run(t, "uninstall").fails(t, "column id of table public.t")
	wantEqual(t, "columns listed for the proxy", value[int](t, s.db, "SELECT count(*) FROM seqwire.defaults"), 1)

	mustExec(t, s.db, "ALTER TABLE t ALTER id DROP DEFAULT")
	wantText(t, s.run(t, "uninstall", "--dry-run").ok(t), "would remove")
	wantDefinition(t, "after a dry run", s.definition(t), installed)
	s.run(t, "uninstall").ok(t)
	wantDefinition(t, "after uninstall", s.definition(t), before)
	wantText(t, s.run(t, "uninstall").ok(t), "not installed")

	mustExec(t, s.db, "CREATE FUNCTION snowflake_id() RETURNS bigint LANGUAGE sql AS 'SELECT 1'")
	s.run(t, "install").fails(t, "its own public.snowflake_id()")
	mustExec(t, s.db, "CREATE SCHEMA seqwire")
	s.run(t, "uninstall").fails(t, "did not make")
}

func TestInstalledSnowflakeFunctionsAgreeWithTheServer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"twitter", "js53", "39,10,14,10ms"} {
		s := newShard(t, "CREATE TABLE t (id bigint)", "--layout", name, "--epoch", "1600000000123")
		s.run(t, "install").ok(t)
		mustExec(t, s.db, "SET timezone = 'Pacific/Chatham'; CREATE INDEX ON t (snowflake_time(id), snowflake_worker(id))")
		layout, err := snowflake.ParseLayout(name)
		must(t, err)
		layout.EpochMillis = 1600000000123
		highest := layout.Floor(layout.End())
		for _, id := range []int64{0, 1, highest / 7, highest / 3, highest - 12345, highest, value[int64](t, s.db, "SELECT snowflake_id()")} {
			want, err := layout.Decompose(id)
			must(t, err)
			got := want
			must(t, s.db.QueryRow(t.Context(), "SELECT snowflake_time($1), snowflake_worker($1), snowflake_datacenter($1), snowflake_sequence($1)", id).
				Scan(&got.Time, &got.Worker, &got.Datacenter, &got.Sequence))
			got.Time = got.Time.UTC()
			wantEqual(t, fmt.Sprint(name, " ", id), got, want)
			for _, by := range []time.Duration{-time.Microsecond, 0, layout.Unit - time.Microsecond, layout.Unit} {
				at := want.Time.Add(by)
				wantEqual(t, fmt.Sprint(name, " floor of ", at), value[int64](t, s.db, "SELECT snowflake_floor($1)", at), layout.Floor(at))
			}
		}
		wantEqual(t, "floor of infinity", value[int64](t, s.db, "SELECT snowflake_floor('infinity')"), highest)
		wantEqual(t, "NULLs", value[int](t, s.db, "SELECT num_nulls(snowflake_time(NULL), snowflake_worker(NULL), snowflake_floor(NULL))"), 3)
		wantError(t, s.db, "22003", "SELECT snowflake_time(-1)")
	}
}

func TestCallbackKeepsItsPassword(t *testing.T) {
	t.Parallel()
	const password = "c4llback's secret"
	pg := sharedPostgres(t)
	n := startNode(t, "--upstream", "postgres://"+pg.Addr, "--admin-users", "caller",
		"--auth-file", writeFile(t, "users", `"caller" "`+password+`"`+"\n"))
	direct := pg.NewDatabase(t)
	db, admin := connect(t, direct), withLogin(t, n.URL(), url.UserPassword("caller", password))
	role := plainRole(t, db)
	mustExec(t, db, "CREATE EXTENSION dblink; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO "+role+"; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO "+role)
	seqwire(t, "install", n.via(direct)).fails(t, "--admin-url")
	seen := seqwire(t, "install", n.via(direct), "--admin-url", admin, "--callback-timeout", "2s").ok(t)
	wantText(t, seen, "every role may run dblink")
	mustExec(t, connect(t, admin), "CREATE SEQUENCE only_here")

	asRole := withLogin(t, direct, url.User(role))
	user := connect(t, asRole)
	wantEqual(t, "a draw", value[int64](t, user, "SELECT seqwire.nextval('only_here')"), 1)
	wantEqual(t, "currval and lastval", value[int64](t, user, "SELECT seqwire.currval('only_here') + lastval()"), 2)
	wantError(t, user, "42P01", "SELECT seqwire.setval('only_here', 9)")
	wantError(t, user, "42501", "SELECT seqwire.ask('SELECT 1', true)")
	wantError(t, user, "42501", "DELETE FROM seqwire.adopted")
	wantError(t, user, "42704", "SELECT dblink_connect('seqwire_admin')")
	link := value[string](t, user, "SELECT unnest(dblink_get_connections())")
	wantError(t, user, "42501", "SELECT dblink_exec('"+link+"', 'DROP SEQUENCE only_here')")

	seen += link + value[string](t, user, "SELECT string_agg(m::text, '') FROM pg_user_mappings m")
	seen += runProgram(t, "", testenv.Need(t, "pg_dump"), asRole).ok(t)
	n.Kill()
	seen += fmt.Sprintf("%#v", wantError(t, user, "08006", "SELECT snowflake_id()"))
	if strings.Contains(seen+pg.Log(), "secret") {
		t.Fatalf("the password shows in:\n%s", seen)
	}
}

func TestCallbackReconnectsAndTimesOut(t *testing.T) {
	t.Parallel()
	s := newShard(t, "SELECT")
	link := testenv.NewLink(t, s.node.Addr)
	s.run(t, "install", "--callback", link.Addr, "--callback-timeout", "1m").ok(t)
	mustExec(t, s.store, "CREATE SEQUENCE low; CREATE SEQUENCE high START 1000000000")
	first := value[int64](t, s.db, "SELECT seqwire.nextval('low')")

	// A statement that begins while seqwire is down waits for it.
	s.node.Kill()
	answer := s.db.PgConn().Exec(t.Context(), "SELECT seqwire.nextval('low')")
	s.node.restart()
	must(t, answer.Close())
	if next := value[int64](t, s.db, "SELECT lastval()"); next <= first {
		t.Fatalf("%d after %d", next, first)
	}

	// The answer to an abandoned question must not be taken for the next.
	abandon := func(code, sql string) {
		link.Stall()
		wantError(t, s.db, code, sql)
		link.Heal()
		eventually(t, func() error {
			var got int64
			err := s.db.QueryRow(t.Context(), "SELECT seqwire.nextval('high')").Scan(&got)
			if err == nil && got < 1000000000 {
				t.Fatalf("high gave %d", got)
			}
			return err
		})
	}
	abandon("57014", "SET LOCAL statement_timeout = 200; SELECT seqwire.nextval('low')")
	s.run(t, "install", "--callback", link.Addr, "--callback-timeout", "1s").ok(t)
	abandon("08006", "SELECT seqwire.nextval('low')")
}

func TestInstallWithoutDblink(t *testing.T) {
	t.Parallel()
	s := newShard(t, "SELECT")
	role := plainRole(t, s.db)
	mustExec(t, s.db, fmt.Sprintf("ALTER DATABASE %s OWNER TO %s", s.db.Config().Database, role))
	s.proxied = withLogin(t, s.proxied, url.User(role))
	wantText(t, s.run(t, "install").ok(t), "dblink cannot be used", "permission denied", "event triggers")

	app := connect(t, s.proxied)
	mustExec(t, app, "CREATE TABLE t (id bigint DEFAULT snowflake_id(), n serial)")
	wantEqual(t, "a supplied ID", value[int64](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id") > 1<<50, true)
	wantText(t, wantError(t, app, "0A000", "INSERT INTO t SELECT FROM generate_series(1, 2)").Message, "dblink")
	s.run(t, "adopt", "--all").fails(t, "dblink", "--force")
	s.run(t, "adopt", "--all", "--force").ok(t)
	next := value[int](t, connect(t, s.proxied), "INSERT INTO t DEFAULT VALUES RETURNING n")
	wantEqual(t, "the store's last value", value[int](t, s.store, "SELECT last_value FROM t_n_seq"), next)
}

func TestInstallAsTheDatabaseOwner(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	direct := pg.NewDatabase(t)
	db := connect(t, direct)
	owner, stranger := plainRole(t, db), plainRole(t, db)
	mustExec(t, db, fmt.Sprintf("ALTER DATABASE %s OWNER TO %[2]s; CREATE EXTENSION dblink; GRANT USAGE ON FOREIGN DATA WRAPPER dblink_fdw TO %[2]s",
		db.Config().Database, owner))
	n := startNode(t, "--upstream", "postgres://"+pg.Addr, "--admin-users", owner, "--auth-file", writeFile(t, "users", `"`+owner+`" "pw"`+"\n"))
	login := url.UserPassword(owner, "pw")
	app, proxied := connect(t, withLogin(t, direct, login)), withLogin(t, n.via(direct), login)
	mustExec(t, app, "CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY); INSERT INTO t DEFAULT VALUES")
	seqwire(t, "install", proxied).ok(t)
	seqwire(t, "uninstall", withLogin(t, proxied, url.User(stranger))).fails(t, "role "+owner+" installed")
	seqwire(t, "adopt", proxied, "--all").ok(t)
	wantEqual(t, "next", value[int](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id"), 2)

	mustExec(t, db, "CREATE SEQUENCE anothers")
	wantEqual(t, "a sequence that the installer may not use", value[int](t, db, "SELECT seqwire.nextval('anothers') + seqwire.setval('anothers', 9)"), 10)
	mustExec(t, db, "DROP SEQUENCE anothers")

	// With no event trigger, adopting again is what puts the fence back.
	mustExec(t, app, "ALTER SEQUENCE t_id_seq RESTART 50")
	seqwire(t, "adopt", proxied, "--all").ok(t)
	wantError(t, app, "2200H", "SELECT nextval('t_id_seq')")
	wantEqual(t, "next", value[int](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id"), 50)
}
