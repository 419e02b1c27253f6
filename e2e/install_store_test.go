package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestAnotherStoreIsRefused(t *testing.T) {
	t.Parallel()
	s := newService(t, sharedPostgres(t))
	d := s.adopted(t, "CREATE TABLE t (id serial, flake bigint)")
	mustExec(t, d.db, "ALTER TABLE t ALTER flake SET DEFAULT snowflake_id(); CREATE TABLE later (id serial); INSERT INTO t SELECT FROM generate_series(1, 5)")
	stray := startNode(t, s.flags...)
	straysURL, viaStray := withLogin(t, stray.URL(), s.login), stray.via(d.direct)
	straysStore := connect(t, straysURL)

	seqwire(t, "adopt", viaStray, "later_id_seq").fails(t, "another store")
	wantEqual(t, "sequences left behind", value[int](t, straysStore, "SELECT count(*) FROM pg_sequences"), 0)
	seqwire(t, "install", viaStray).fails(t, "another store", "--new-store")
	seqwire(t, "install", viaStray, "--new-store").fails(t, "has no sequence public.t_id_seq")
	mustExec(t, straysStore, "CREATE SEQUENCE t_id_seq AS integer")
	seqwire(t, "release", viaStray, "--all").fails(t, "another store")
	for _, callback := range []string{stray.Addr, s.node.Addr + "," + stray.Addr, straysURL} {
		d.run(t, "install", "--callback", callback).fails(t, "another store")
	}

	// The node comes back on a fresh data directory.
	dump := writeFile(t, "dump.sql", seqwire(t, "dump", withLogin(t, s.node.URL(), s.login)).ok(t))
	s.node.Stop()
	s.node.DataDir = t.TempDir()
	s.node.SetFlags(s.flags...)
	s.node.restart()
	for _, sql := range []string{"INSERT INTO t (flake) VALUES (1)", "SELECT snowflake_id()"} {
		wantText(t, wantError(t, d.db, "55000", sql).Message, "another store")
	}

	// The sequences are moved on purpose.
	psql(t, straysURL, "-f", dump).ok(t)
	seqwire(t, "install", viaStray, "--new-store").ok(t)
	wantEqual(t, "the next ID", value[int](t, d.db, "INSERT INTO t DEFAULT VALUES RETURNING id") > 5, true)
}

func TestACopyDrawsButMovesNothing(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	s := newService(t, pg)
	production := s.adopted(t, "CREATE TABLE t (id serial)")
	mustExec(t, production.db, "CREATE TABLE later (id serial); INSERT INTO t SELECT FROM generate_series(1, 5)")
	name := production.db.Config().Database
	productions, _ := production.credential(t)

	restored := s.database(t, "SELECT")
	psql(t, pg.DatabaseURL(restored.db.Config().Database), "-f",
		writeFile(t, "dump.sql", runProgram(t, "", testenv.Need(t, "pg_dump"), pg.DatabaseURL(name)).ok(t))).ok(t)
	must(t, production.db.Close(t.Context()))
	eventually(t, func() error {
		return pg.Exec(fmt.Sprintf("CREATE DATABASE %s_copy TEMPLATE %[1]s OWNER %s", name, s.owner))
	})
	production.db = connect(t, production.direct)

	position := func() int { return value[int](t, s.store, "SELECT last_value FROM t_id_seq") }
	for how, staging := range map[string]*shard{"a dump": restored, "a template": s.shard(t, pg.DatabaseURL(name+"_copy"))} {
		before := position()
		for _, address := range []string{staging.direct, staging.proxied} {
			conn := connect(t, address)
			wantEqual(t, "a draw in "+how, value[int](t, conn, "INSERT INTO t DEFAULT VALUES RETURNING id") > before, true)
			wantText(t, wantError(t, conn, "42501", "SELECT seqwire.setval('t_id_seq', 2147483000)").Message, "a copy of a database")
		}
		wantError(t, connect(t, staging.proxied), "42501", "SELECT setval('t_id_seq', 2147483000)")
		mustExec(t, staging.db, "ALTER SEQUENCE t_id_seq RESTART 2147483000; INSERT INTO t DEFAULT VALUES")
		staging.run(t, "adopt", "--all").fails(t, "copy", "seqwire install")
		wantEqual(t, "the shared sequence was moved by "+how, position() > before+100, false)

		wantText(t, staging.run(t, "install").ok(t), "was a copy")
		own, _ := staging.credential(t)
		wantEqual(t, "the original's credential is kept by "+how, own == productions, false)
		mustExec(t, staging.db, fmt.Sprintf("SELECT seqwire.setval('t_id_seq', %d)", before+1000))
		wantEqual(t, "the position after install", position(), before+1000)
	}
	mustExec(t, production.db, "SELECT seqwire.setval('t_id_seq', 9000)")
	wantEqual(t, "production's next ID", value[int](t, production.db, "INSERT INTO t DEFAULT VALUES RETURNING id"), 9001)
}

// A standby that is promoted is the same database. A physical clone looks the same
// too, and must not take anything from its original.
func TestAFailoverNeedsNothingAndACloneTakesNothing(t *testing.T) {
	t.Parallel()
	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	s := newService(t, pg)
	production := s.adopted(t, "CREATE TABLE t (id serial)")
	name, admin := production.db.Config().Database, withLogin(t, s.node.URL(), s.login)

	promoted := testenv.Start(t, pg.Copy, true)
	must(t, promoted.Exec("SELECT pg_promote()"))
	second := s.shard(t, promoted.DatabaseURL(name))
	mustExec(t, second.db, "SELECT seqwire.setval('t_id_seq', 100)")
	wantEqual(t, "the next ID", value[int](t, second.db, "INSERT INTO t DEFAULT VALUES RETURNING id"), 101)

	wantText(t, seqwire(t, "release", second.direct, "--all", "--admin-url", admin).ok(t), "will overlap", s.node.Addr+"/"+name)
	seqwire(t, "install", second.direct, "--admin-url", admin).ok(t)
	wantEqual(t, "credentials", value[int](t, s.store, "SELECT count(*) FROM seqwire.credentials"), 2)
	original := connect(t, production.direct)
	mustExec(t, original, "SELECT seqwire.setval('t_id_seq', 200)")
	wantEqual(t, "the original's next ID", value[int](t, original, "INSERT INTO t DEFAULT VALUES RETURNING id"), 201)
}

func TestTheStoreKnowsItsShards(t *testing.T) {
	t.Parallel()
	s := newService(t, sharedPostgres(t))
	const schema = "CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY)"
	east, west := s.adopted(t, schema), s.adopted(t, schema)
	east.run(t, "adopt", "--all").ok(t)
	wantEqual(t, "uses", value[int](t, s.store, "SELECT count(*) FROM seqwire.databases WHERE way = 'adopted'"), 2)
	wantText(t, wantError(t, s.store, "2BP01", "DROP SEQUENCE t_id_seq").Detail, east.db.Config().Database, west.db.Config().Database)

	wantText(t, east.run(t, "release", "--all").ok(t), "will overlap", "/"+west.db.Config().Database+" ")
	wantEqual(t, "the last release warns", strings.Contains(west.run(t, "release", "--all").ok(t), "overlap"), false)
	mustExec(t, s.store, "DROP SEQUENCE t_id_seq")
}

func TestAReleasedInstallGainsTheProtections(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	s := newService(t, pg, "--store", pg.NewDatabase(t))
	old := startReleased(t, s.flags...)
	d := s.database(t, "CREATE TABLE users (id serial)")
	runProgram(t, "", testenv.Released(t), "install", old.via(d.direct), "--callback", s.node.Addr).ok(t)
	runProgram(t, "", testenv.Released(t), "adopt", old.via(d.direct), "--all").ok(t)
	_, password := d.credential(t)
	wantEqual(t, "the release's password", password, ownersPassword)
	insert := func() {
		t.Helper()
		for _, address := range []string{d.direct, d.proxied, old.via(d.direct)} {
			mustExec(t, connect(t, address), "INSERT INTO users DEFAULT VALUES; INSERT INTO users SELECT FROM generate_series(1, 2)")
		}
	}
	insert()

	mustExec(t, d.db, "CREATE TABLE later (id serial)")
	stray := startNode(t, s.flags[2:]...)
	seqwire(t, "adopt", stray.via(d.direct), "later_id_seq").fails(t, "another store")
	wantEqual(t, "sequences left behind", value[int](t, connect(t, withLogin(t, stray.URL(), s.login)), "SELECT count(*) FROM pg_sequences"), 0)
	seqwire(t, "install", stray.via(d.direct)).fails(t, "has no sequence public.users_id_seq")
	seqwire(t, "install", old.via(d.direct)).fails(t, "too old", "upgrade it")

	// The released node turns the credential away, and the callback goes on to the next.
	d.run(t, "install", "--callback", old.Addr+","+s.node.Addr).ok(t)
	insert()
	wantEqual(t, "the owner's password is in the dump", strings.Contains(d.definition(t), ownersPassword), false)
	wantError(t, s.store, "2BP01", "DROP SEQUENCE users_id_seq")
	other := s.database(t, "SELECT")
	other.run(t, "install").ok(t)
	wantError(t, connect(t, withLogin(t, other.direct, url.User(plainRole(t, connect(t, pg.URL()))))), "42P01", "SELECT seqwire.nextval('users_id_seq')")
	wantEqual(t, "repeated IDs", value[int](t, d.db, "SELECT count(*) - count(DISTINCT id) FROM users"), 0)
}
