package installed

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/snowflake"
)

func TestInstallAndUninstall(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "CREATE TABLE t (id bigint)")
	before := s.Definition(t)
	WantText(t, s.Run(t, "install", "--dry-run").OK(t), "would install")
	s.Run(t, "adopt", "--all").Fails(t, "seqwire install")
	closed, release, err := testenv.ReservePort()
	Must(t, err)
	defer release()
	s.Run(t, "install", "--callback", closed, "--callback-timeout", "100ms").Fails(t, "--callback")
	Seqwire(t, "install", s.Node.URL()).Fails(t, "application's database")
	WantDefinition(t, "after failures and a dry run", s.Definition(t), before)

	s.Run(t, "install").OK(t)
	installed := s.Definition(t)
	s.Run(t, "install").OK(t)
	WantDefinition(t, "after a second install", s.Definition(t), installed)
	WantEqual(t, "definer functions with no search_path", Value[int](t, s.DB,
		`SELECT count(*) FROM pg_proc WHERE prosecdef AND proconfig::text NOT LIKE '%search_path=pg_catalog, pg_temp%' IS NOT FALSE
		 AND pronamespace IN ('public'::regnamespace, 'seqwire'::regnamespace)`), 0)

	MustExec(t, s.DB, "ALTER TABLE t ALTER id SET DEFAULT snowflake_id(); INSERT INTO t SELECT FROM generate_series(1, 200)")
	WantEqual(t, "distinct IDs", Value[int](t, s.DB, "SELECT count(DISTINCT id) FROM t"), 200)
	s.Run(t, "uninstall").Fails(t, "column id of table public.t")
	WantEqual(t, "columns listed for the proxy", Value[int](t, s.DB, "SELECT count(*) FROM seqwire.defaults"), 1)

	MustExec(t, s.DB, "ALTER TABLE t ALTER id DROP DEFAULT")
	WantText(t, s.Run(t, "uninstall", "--dry-run").OK(t), "would remove")
	WantDefinition(t, "after a dry run", s.Definition(t), installed)
	s.Run(t, "uninstall").OK(t)
	WantDefinition(t, "after uninstall", s.Definition(t), before)
	WantText(t, s.Run(t, "uninstall").OK(t), "not installed")

	MustExec(t, s.DB, "CREATE FUNCTION snowflake_id() RETURNS bigint LANGUAGE sql AS 'SELECT 1'")
	s.Run(t, "install").Fails(t, "its own public.snowflake_id()")
	MustExec(t, s.DB, "CREATE SCHEMA seqwire")
	s.Run(t, "uninstall").Fails(t, "did not make")
}

func TestInstalledSnowflakeFunctionsAgreeWithTheServer(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"twitter", "js53", "39,10,14,10ms"} {
		s := NewShard(t, "CREATE TABLE t (id bigint)", "--layout", name, "--epoch", "1600000000123")
		s.Run(t, "install").OK(t)
		MustExec(t, s.DB, "SET timezone = 'Pacific/Chatham'; CREATE INDEX ON t (snowflake_time(id), snowflake_worker(id))")
		layout, err := snowflake.ParseLayout(name)
		Must(t, err)
		layout.EpochMillis = 1600000000123
		highest := layout.Floor(layout.End())
		for _, id := range []int64{0, 1, highest / 7, highest / 3, highest - 12345, highest, Value[int64](t, s.DB, "SELECT snowflake_id()")} {
			want, err := layout.Decompose(id)
			Must(t, err)
			got := want
			Must(t, s.DB.QueryRow(t.Context(), "SELECT snowflake_time($1), snowflake_worker($1), snowflake_datacenter($1), snowflake_sequence($1)", id).
				Scan(&got.Time, &got.Worker, &got.Datacenter, &got.Sequence))
			got.Time = got.Time.UTC()
			WantEqual(t, fmt.Sprint(name, " ", id), got, want)
			for _, by := range []time.Duration{-time.Microsecond, 0, layout.Unit - time.Microsecond, layout.Unit} {
				at := want.Time.Add(by)
				WantEqual(t, fmt.Sprint(name, " floor of ", at), Value[int64](t, s.DB, "SELECT snowflake_floor($1)", at), layout.Floor(at))
			}
		}
		WantEqual(t, "floor of infinity", Value[int64](t, s.DB, "SELECT snowflake_floor('infinity')"), highest)
		WantEqual(t, "NULLs", Value[int](t, s.DB, "SELECT num_nulls(snowflake_time(NULL), snowflake_worker(NULL), snowflake_floor(NULL))"), 3)
		WantError(t, s.DB, "22003", "SELECT snowflake_time(-1)")
	}
}

func TestCallbackKeepsItsPassword(t *testing.T) {
	t.Parallel()
	const password = "c4llback's secret"
	pg := SharedPostgres(t)
	n := StartNode(t, "--upstream", "postgres://"+pg.Addr, "--admin-users", "caller",
		"--auth-file", WriteFile(t, "users", `"caller" "`+password+`"`+"\n"))
	direct := pg.NewDatabase(t)
	db, admin := Connect(t, direct), WithLogin(t, n.URL(), url.UserPassword("caller", password))
	role := PlainRole(t, db)
	MustExec(t, db, "CREATE EXTENSION dblink; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO "+role+"; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO "+role)
	Seqwire(t, "install", n.Via(direct)).Fails(t, "--admin-url")
	seen := Seqwire(t, "install", n.Via(direct), "--admin-url", admin, "--callback-timeout", "2s").OK(t)
	WantText(t, seen, "every role may run dblink")
	MustExec(t, Connect(t, admin), "CREATE SEQUENCE only_here")

	asRole := WithLogin(t, direct, url.User(role))
	user := Connect(t, asRole)
	WantEqual(t, "a draw", Value[int64](t, user, "SELECT seqwire.nextval('only_here')"), 1)
	WantEqual(t, "currval and lastval", Value[int64](t, user, "SELECT seqwire.currval('only_here') + lastval()"), 2)
	WantError(t, user, "42P01", "SELECT seqwire.setval('only_here', 9)")
	WantError(t, user, "42501", "SELECT seqwire.ask('SELECT 1', true)")
	WantError(t, user, "42501", "DELETE FROM seqwire.adopted")
	WantError(t, user, "42704", "SELECT dblink_connect('seqwire_admin')")
	link := Value[string](t, user, "SELECT unnest(dblink_get_connections())")
	WantError(t, user, "42501", "SELECT dblink_exec('"+link+"', 'DROP SEQUENCE only_here')")

	seen += link + Value[string](t, user, "SELECT string_agg(m::text, '') FROM pg_user_mappings m")
	seen += RunProgram(t, "", testenv.Need(t, "pg_dump"), asRole).OK(t)
	n.Kill()
	seen += fmt.Sprintf("%#v", WantError(t, user, "08006", "SELECT snowflake_id()"))
	if strings.Contains(seen+pg.Log(), "secret") {
		t.Fatalf("the password shows in:\n%s", seen)
	}
}

func TestCallbackReconnectsAndTimesOut(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "SELECT")
	link := testenv.NewLink(t, s.Node.Addr)
	s.Run(t, "install", "--callback", link.Addr, "--callback-timeout", "1m").OK(t)
	MustExec(t, s.Store, "CREATE SEQUENCE low; CREATE SEQUENCE high START 1000000000")
	first := Value[int64](t, s.DB, "SELECT seqwire.nextval('low')")

	// A statement that begins while seqwire is down waits for it.
	s.Node.Kill()
	answer := s.DB.PgConn().Exec(t.Context(), "SELECT seqwire.nextval('low')")
	s.Node.Restart()
	Must(t, answer.Close())
	if next := Value[int64](t, s.DB, "SELECT lastval()"); next <= first {
		t.Fatalf("%d after %d", next, first)
	}

	// The answer to an abandoned question must not be taken for the next.
	abandon := func(code, sql string) {
		link.Stall()
		WantError(t, s.DB, code, sql)
		link.Heal()
		Eventually(t, func() error {
			var got int64
			err := s.DB.QueryRow(t.Context(), "SELECT seqwire.nextval('high')").Scan(&got)
			if err == nil && got < 1000000000 {
				t.Fatalf("high gave %d", got)
			}
			return err
		})
	}
	abandon("57014", "SET LOCAL statement_timeout = 200; SELECT seqwire.nextval('low')")
	s.Run(t, "install", "--callback", link.Addr, "--callback-timeout", "1s").OK(t)
	abandon("08006", "SELECT seqwire.nextval('low')")
}

func TestInstallWithoutDblink(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "SELECT")
	role := PlainRole(t, s.DB)
	MustExec(t, s.DB, fmt.Sprintf("ALTER DATABASE %s OWNER TO %s", s.DB.Config().Database, role))
	s.Proxied = WithLogin(t, s.Proxied, url.User(role))
	WantText(t, s.Run(t, "install").OK(t), "dblink cannot be used", "permission denied", "event triggers")

	app := Connect(t, s.Proxied)
	MustExec(t, app, "CREATE TABLE t (id bigint DEFAULT snowflake_id(), n serial)")
	WantEqual(t, "a supplied ID", Value[int64](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id") > 1<<50, true)
	WantText(t, WantError(t, app, "0A000", "INSERT INTO t SELECT FROM generate_series(1, 2)").Message, "dblink")
	s.Run(t, "adopt", "--all").Fails(t, "dblink", "--force")
	s.Run(t, "adopt", "--all", "--force").OK(t)
	next := Value[int](t, Connect(t, s.Proxied), "INSERT INTO t DEFAULT VALUES RETURNING n")
	WantEqual(t, "the store's last value", Value[int](t, s.Store, "SELECT last_value FROM t_n_seq"), next)
}

func TestInstallAsTheDatabaseOwner(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	direct := pg.NewDatabase(t)
	db := Connect(t, direct)
	owner, stranger := PlainRole(t, db), PlainRole(t, db)
	MustExec(t, db, fmt.Sprintf("ALTER DATABASE %s OWNER TO %[2]s; CREATE EXTENSION dblink; GRANT USAGE ON FOREIGN DATA WRAPPER dblink_fdw TO %[2]s",
		db.Config().Database, owner))
	n := StartNode(t, "--upstream", "postgres://"+pg.Addr, "--admin-users", owner, "--auth-file", WriteFile(t, "users", `"`+owner+`" "pw"`+"\n"))
	login := url.UserPassword(owner, "pw")
	app, proxied := Connect(t, WithLogin(t, direct, login)), WithLogin(t, n.Via(direct), login)
	MustExec(t, app, "CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY); INSERT INTO t DEFAULT VALUES")
	Seqwire(t, "install", proxied).OK(t)
	Seqwire(t, "uninstall", WithLogin(t, proxied, url.User(stranger))).Fails(t, "role "+owner+" installed")
	Seqwire(t, "adopt", proxied, "--all").OK(t)
	WantEqual(t, "next", Value[int](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id"), 2)

	MustExec(t, db, "CREATE SEQUENCE anothers")
	WantEqual(t, "a sequence that the installer may not use", Value[int](t, db, "SELECT seqwire.nextval('anothers') + seqwire.setval('anothers', 9)"), 10)
	MustExec(t, db, "DROP SEQUENCE anothers")

	// With no event trigger, adopting again is what puts the fence back.
	MustExec(t, app, "ALTER SEQUENCE t_id_seq RESTART 50")
	Seqwire(t, "adopt", proxied, "--all").OK(t)
	WantError(t, app, "2200H", "SELECT nextval('t_id_seq')")
	WantEqual(t, "next", Value[int](t, app, "INSERT INTO t DEFAULT VALUES RETURNING id"), 50)
}
