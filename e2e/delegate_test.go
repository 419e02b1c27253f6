package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// ownedDatabase is a database that its sequences' owner reaches, who is no superuser.
type ownedDatabase struct {
	*pgx.Conn
	t        *testing.T
	url      string
	superURL string
}

func newOwnedDatabase(t *testing.T, schema string) *ownedDatabase {
	t.Helper()
	return ownedDatabaseOn(t, sharedPostgres(t), schema)
}

func ownedDatabaseOn(t *testing.T, server *testenv.Postgres, schema string) *ownedDatabase {
	t.Helper()
	superURL := server.NewDatabase(t)
	super := connect(t, superURL)
	name := super.Config().Database
	mustExec(t, super, fmt.Sprintf("CREATE ROLE owner_%s LOGIN; ALTER DATABASE %[1]s OWNER TO owner_%[1]s", name))
	must(t, super.Close(t.Context()))
	db := &ownedDatabase{t: t, superURL: superURL, url: withLogin(t, superURL, url.User("owner_"+name))}
	db.Conn = connect(t, db.url)
	db.do(schema)
	return db
}

// at returns the same role's connection to a copy of the database.
func (d *ownedDatabase) at(old, replacement string) *ownedDatabase {
	d.t.Helper()
	c := &ownedDatabase{t: d.t, url: strings.Replace(d.url, old, replacement, 1), superURL: strings.Replace(d.superURL, old, replacement, 1)}
	c.Conn = connect(d.t, c.url)
	return c
}

func (d *ownedDatabase) do(sql string) {
	d.t.Helper()
	mustExec(d.t, d.Conn, sql)
}

func (d *ownedDatabase) number(sql string) int64 {
	d.t.Helper()
	return value[int64](d.t, d.Conn, sql)
}

func (d *ownedDatabase) insert(table string) int64 {
	d.t.Helper()
	return d.number("INSERT INTO " + table + " DEFAULT VALUES RETURNING id::bigint")
}

func (d *ownedDatabase) address() string {
	c := d.Config()
	return fmt.Sprintf("%s:%d/%s", c.Host, c.Port, c.Database)
}

// bounds are a sequence's MINVALUE and MAXVALUE.
type bounds struct{ min, max int64 }

func (d *ownedDatabase) bounds(sequence string) (b bounds) {
	d.t.Helper()
	must(d.t, d.QueryRow(d.t.Context(), "SELECT seqmin, seqmax FROM pg_sequence WHERE seqrelid = $1::regclass", sequence).Scan(&b.min, &b.max))
	return b
}

func (b bounds) overlaps(o bounds) bool { return b.min <= o.max && o.min <= b.max }

func wantApart(t *testing.T, sequence string, databases ...*ownedDatabase) {
	t.Helper()
	for i, a := range databases {
		for _, b := range databases[:i] {
			if x, y := a.bounds(sequence), b.bounds(sequence); x.overlaps(y) {
				t.Fatalf("%s has %v in %s and %v in %s", sequence, x, a.address(), y, b.address())
			}
		}
	}
}

// fleet is a seqwire and the databases that a command is given.
type fleet struct {
	t         *testing.T
	node      *node
	databases []*ownedDatabase
}

func newFleet(t *testing.T, schemas ...string) fleet {
	t.Helper()
	f := fleet{t: t, node: startNode(t)}
	for _, schema := range schemas {
		f.databases = append(f.databases, newOwnedDatabase(t, schema))
	}
	return f
}

func (f fleet) of(databases ...*ownedDatabase) fleet {
	f.databases = databases
	return f
}

func (f fleet) run(command string, args ...string) result {
	f.t.Helper()
	all := []string{command, f.node.URL()}
	for _, db := range f.databases {
		all = append(all, "--database", db.url)
	}
	return seqwire(f.t, append(all, args...)...)
}

func (f fleet) delegate(args ...string) string {
	f.t.Helper()
	return f.run("delegate", args...).ok(f.t)
}

const usersTable = "CREATE TABLE users (id bigserial PRIMARY KEY);"

func fill(table string, rows int) string {
	return fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d);", table, rows)
}

func TestDelegate(t *testing.T) {
	t.Parallel()
	const orders = "CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);"
	f := newFleet(t, usersTable+orders+fill("users", 50), usersTable+orders+fill("users", 80)+"INSERT INTO users VALUES (500)")
	a, b := f.databases[0], f.databases[1]
	own := connect(t, f.node.URL())
	original := a.bounds("orders_id_seq")

	wantText(t, f.delegate("--all", "--dry-run", "--range=1000"), "would delegate 501 to 1500", "would delegate 1501 to 2500", "already overlap")
	wantEqual(t, "bounds after a dry run", a.bounds("orders_id_seq"), original)
	wantEqual(t, "sequences after a dry run", value[int](t, own, "SELECT count(*) FROM pg_sequences"), 0)

	wantText(t, f.delegate("--all", "--range=1000"), "already overlap", "changed 4")
	wantEqual(t, "the first key of the database that was furthest", b.insert("users"), 501)
	wantEqual(t, "the other's first key", a.insert("users"), 1501)
	wantEqual(t, "seqwire's own next value", value[int64](t, own, "SELECT nextval('users_id_seq')"), 2501)
	wantApart(t, "orders_id_seq", a, b)
	wantText(t, f.delegate("--all", "--range=1000"), "changed 0; 4 had enough")
	wantEqual(t, "listed uses", value[int](t, own, "SELECT count(*) FROM seqwire.databases WHERE range_max - range_min = 999"), 4)

	// A range that runs out is an error, and never another's value.
	a.do(fill("users", 999))
	wantError(t, a.Conn, "2200H", "INSERT INTO users DEFAULT VALUES")
	wantError(t, a.Conn, "22003", "SELECT setval('users_id_seq', 7)")
	wantText(t, f.of(a).delegate("users_id_seq", "--range=1000"), "moved on")
	wantAbove(t, "the key after a top-up", a.insert("users"), 2501)

	// A range that adjoins the last leaves no gap.
	a.do(fill("users", 800))
	last := a.insert("users")
	wantText(t, f.of(a).delegate("users_id_seq", "--range=1000"), "extended")
	wantEqual(t, "the key after an extension", a.insert("users"), last+1)

	reached := value[int64](t, own, "SELECT last_value FROM orders_id_seq")
	wantText(t, f.of(a).run("undelegate", "--all", "--dry-run").ok(t), "would undelegate")
	wantText(t, f.of(a).run("undelegate", "--all").ok(t), "undelegated", "still shared by "+b.address())
	wantEqual(t, "bounds afterwards", a.bounds("orders_id_seq"), original)
	wantEqual(t, "START afterwards", a.number("SELECT seqstart FROM pg_sequence WHERE seqrelid = 'orders_id_seq'::regclass"), 1)
	wantEqual(t, "the key afterwards", a.insert("orders"), reached+1)
	if out := f.of(b).run("undelegate", "--all").ok(t); strings.Contains(out, "warning") {
		t.Errorf("the last database got a warning:\n%s", out)
	}
	mustExec(t, own, "SELECT setval('users_id_seq', 1); DROP SEQUENCE users_id_seq")
}

func TestDelegatedSequenceIsGuarded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable)
	own := connect(t, f.node.URL())
	f.delegate("--all", "--range=1000")
	for _, rewind := range []string{
		"SELECT setval('users_id_seq', 999)", "SELECT setval('users_id_seq', 1000, false)", "ALTER SEQUENCE users_id_seq RESTART",
		"ALTER SEQUENCE users_id_seq RESTART 1000", "ALTER SEQUENCE users_id_seq INCREMENT -1", "ALTER SEQUENCE users_id_seq CYCLE",
	} {
		wantText(t, wantError(t, own, "55000", rewind).Detail, f.databases[0].address(), "1 to 1000")
	}
	mustExec(t, own, "ALTER SEQUENCE users_id_seq CACHE 5; SELECT setval('users_id_seq', 2000, false)")
	wantEqual(t, "the value after a setval forward", value[int64](t, own, "SELECT nextval('users_id_seq')"), 2000)
	wantError(t, own, "22003", "SELECT setval('users_id_seq', 0)")

	f.node.restart()
	own = connect(t, f.node.URL())
	wantText(t, wantError(t, own, "2BP01", "DROP SEQUENCE users_id_seq").Detail, f.databases[0].address())
	mustExec(t, own, "DROP SEQUENCE users_id_seq CASCADE; CREATE SEQUENCE users_id_seq")
	wantEqual(t, "uses after CASCADE", value[int](t, own, "SELECT count(*) FROM seqwire.databases"), 0)
}

func TestReserve(t *testing.T) {
	t.Parallel()
	n := startNode(t, "--admin-users=postgres")
	own := connect(t, n.URL())
	mustExec(t, own, "CREATE SEQUENCE s; CREATE SEQUENCE down INCREMENT -10 MINVALUE -100; CREATE SEQUENCE x USING scrambled")
	wantEqual(t, "the first block", value[int64](t, own, "SELECT seqwire.reserve('s', 100)"), 1)
	wantEqual(t, "the value after it", value[int64](t, own, "SELECT nextval('s')"), 101)
	second := value[int64](t, own, "SELECT seqwire.reserve('s', 5000000)")
	wantEqual(t, "the node's own range goes on", value[int64](t, own, "SELECT nextval('s')"), 102)
	wantEqual(t, "draws inside the block", value[int](t, own,
		fmt.Sprintf("SELECT count(*) FROM (SELECT nextval('s') v FROM generate_series(1, %d)) d WHERE v BETWEEN %[1]d AND %[1]d + 4999999", second)), 0)

	wantEqual(t, "a descending block", value[int64](t, own, "SELECT seqwire.reserve('down', 8)"), -1)
	wantError(t, own, "2200H", "SELECT seqwire.reserve('down', 3)")
	wantEqual(t, "the last block", value[int64](t, own, "SELECT seqwire.reserve('down', 2)"), -81)
	wantError(t, own, "2200H", "SELECT seqwire.reserve('s', 9223372036854775807)")
	wantError(t, own, "22023", "SELECT seqwire.reserve('s', 0)")
	wantError(t, own, "42809", "SELECT seqwire.reserve('x', 1)")
	wantError(t, own, "22023", "SELECT seqwire.set_sharing('s', '{}', 0)")
	wantError(t, connect(t, n.URL()), "25006", "BEGIN READ ONLY; SELECT seqwire.reserve('s', 1)")
	guest := connect(t, withLogin(t, n.URL(), url.User("guest")))
	wantError(t, guest, "42501", "SELECT seqwire.reserve('s', 1)")
	wantError(t, guest, "42501", `SELECT seqwire.set_sharing('s', '{"format": 1}', 0)`)

	// An ALTER gives back what the node holds, but nothing from before a block.
	mustExec(t, own, "CREATE SEQUENCE held; SELECT nextval('held')")
	block := value[int64](t, own, "SELECT seqwire.reserve('held', 100)")
	mustExec(t, own, fmt.Sprintf("SELECT nextval('held') FROM generate_series(1, %d); ALTER SEQUENCE held CACHE 2", block/2))
	wantAbove(t, "the value after an ALTER", value[int64](t, own, "SELECT nextval('held')"), block+99)

	// A clean stop gives back only what the node held after the block.
	last := value[int64](t, own, "SELECT seqwire.reserve('s', 10)") + 9
	n.Stop()
	n.restart()
	wantEqual(t, "the value after a restart", value[int64](t, connect(t, n.URL()), "SELECT nextval('s')"), last+1)
}

func TestDelegateEveryShapeOfSequence(t *testing.T) {
	t.Parallel()
	const odd = `"Odd ""s"."it's $$ a \ %d; --"`
	const schema = `CREATE SEQUENCE blocks INCREMENT 50; CREATE TABLE hibernate (id bigint PRIMARY KEY); ALTER SEQUENCE blocks OWNED BY hibernate.id;
		CREATE TABLE down (id int GENERATED BY DEFAULT AS IDENTITY (INCREMENT -3) PRIMARY KEY);
		CREATE TABLE small (id smallserial PRIMARY KEY); CREATE SEQUENCE wheel MAXVALUE 9 CYCLE;
		CREATE SEQUENCE invoices MINVALUE 1000 MAXVALUE 9999 CACHE 20; CREATE SEQUENCE bottom MINVALUE -9223372036854775808;
		CREATE SEQUENCE mixed; CREATE TABLE sharded (id bigint PRIMARY KEY DEFAULT nextval('mixed') * 1000000); INSERT INTO sharded DEFAULT VALUES;
		CREATE TABLE parents (id bigserial PRIMARY KEY); CREATE TABLE children (parent int REFERENCES parents);
		CREATE SCHEMA "Odd ""s"; CREATE SEQUENCE ` + odd + ";"
	f := newFleet(t, schema+"SELECT nextval('blocks'), nextval('blocks'); INSERT INTO hibernate VALUES (60); INSERT INTO down VALUES (-20)", schema)
	a, b := f.databases[0], f.databases[1]
	mustExec(t, connect(t, a.superURL), "CREATE EXTENSION citext; CREATE SEQUENCE theirs; ALTER EXTENSION citext ADD SEQUENCE theirs")

	wantText(t, f.delegate("--all"), "public.wheel: skipped, as it cycles", "public.theirs: skipped, as it belongs to an extension")
	for _, name := range []string{"blocks", "down_id_seq", "small_id_seq", "invoices", "bottom", "mixed", "parents_id_seq", odd} {
		wantApart(t, name, a, b)
	}
	wantEqual(t, "a block that is clear of the keys on both sides", a.number("SELECT nextval('blocks')"), 151)
	wantEqual(t, "the distance between ranges of blocks", b.bounds("blocks").min-a.bounds("blocks").max, 50)
	wantEqual(t, "a descending key", min(-a.insert("down"), -b.insert("down")), 25)
	wantEqual(t, "a value that keys are only computed from", a.number("SELECT nextval('mixed')"), 2)
	if r := b.bounds("parents_id_seq"); r.max > 1<<31/32 {
		t.Errorf("a key that an integer refers to got %v", r)
	}
	wantText(t, f.delegate("--all"), "changed 0")

	// A larger increment than seqwire's keeps a block's worth free at each end.
	a.do("ALTER SEQUENCE mixed INCREMENT 50; SELECT setval('mixed', " + fmt.Sprint(a.bounds("mixed").max) + ")")
	f.delegate("mixed", "--range=100")
	wantEqual(t, "the room below a range of blocks", a.bounds("mixed").min-b.bounds("mixed").max, 50)
	wantEqual(t, "the room above it", value[int64](t, connect(t, f.node.URL()), "SELECT nextval('mixed')")-a.bounds("mixed").max, 50)

	f.run("undelegate", "--all").ok(t)
	wantEqual(t, "the application's own bounds", b.bounds("invoices"), bounds{1000, 9999})
	wantEqual(t, "descending bounds", b.bounds("down_id_seq"), bounds{-1 << 31, -1})
}

func TestDelegateSkipsAnAdoptedSequence(t *testing.T) {
	t.Parallel()
	d := newService(t, sharedPostgres(t)).adopted(t, usersTable)
	mustExec(t, d.db, "CREATE TABLE later (id serial)")
	wantText(t, seqwire(t, "delegate", d.proxied, "--database", d.direct, "--all").ok(t), "users_id_seq: skipped, as it is adopted", "changed 1;")
}

func TestDelegateRefusals(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+"CREATE SEQUENCE flake; CREATE SEQUENCE backward")
	a := f.databases[0]
	mustExec(t, connect(t, f.node.URL()), "CREATE SEQUENCE flake USING snowflake; CREATE SEQUENCE backward INCREMENT -1")
	mustExec(t, connect(t, a.superURL), "CREATE SEQUENCE foreign_owned")

	f.run("delegate").fails(t, "--all")
	f.of().run("delegate", "--all").fails(t, "--database")
	f.run("delegate", "--all", "--range=1").fails(t, "at least 2")
	f.run("delegate", "absent").fails(t, "no database has a sequence absent")
	f.run("delegate", "--all", "--database", f.node.URL()).fails(t, "seqwire itself")
	f.run("delegate", "--all", "--database", a.url+"&default_transaction_read_only=on", "--dry-run").fails(t, "flake")
	seqwire(t, "delegate", f.node.URL(), "--all", "--database", a.url+"&default_transaction_read_only=on").fails(t, "read-only")
	wantEqual(t, "the end of an untouched sequence", a.bounds("users_id_seq").max, 1<<63-1)

	f.run("delegate", "--all").fails(t, "flake is a snowflake sequence", "must run the same way", "foreign_owned: it belongs to role postgres")
	wantEqual(t, "the one that could be delegated", a.bounds("users_id_seq"), bounds{1, 1_000_000_000})
}

func TestDelegateThroughMigrations(t *testing.T) {
	t.Parallel()
	const schema = "CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE i (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY);" + usersTable
	f := newFleet(t, schema, schema)
	a, b := f.databases[0], f.databases[1]
	f.delegate("--all", "--range=1000")

	// Bounds that were lifted come back. The other skips what was drawn from its range meanwhile.
	a.do("ALTER SEQUENCE users_id_seq NO MAXVALUE NO MINVALUE START 1")
	wantText(t, f.delegate("--all", "--range=1000"), "put back bounds")
	wantEqual(t, "bounds put back", a.bounds("users_id_seq"), bounds{1, 1000})
	a.do("ALTER SEQUENCE users_id_seq NO MAXVALUE;" + fill("users", 1100))
	f.of(a).delegate("--all", "--range=1000")
	f.of(b).delegate("--all", "--range=1000")
	wantEqual(t, "the key after those that strayed", b.insert("users"), 1101)
	wantAbove(t, "the stray's next key", a.insert("users"), 2000)

	// Keys that were loaded into the range are skipped.
	b.do("INSERT INTO users VALUES (1200)")
	wantText(t, f.delegate("--all", "--range=1000"), "skipped to 1201")

	// A renamed sequence stays with the one that it shared, and so does a new shard's.
	a.do("ALTER TABLE users RENAME TO people; ALTER SEQUENCE users_id_seq RENAME TO people_id_seq;" + fill("people", 900))
	f.delegate("--all", "--range=1000")
	c := newOwnedDatabase(t, "CREATE TABLE people (id bigserial PRIMARY KEY)")
	f.of(c).delegate("--all", "--range=1000")
	wantAbove(t, "the new shard's key", c.insert("people"), a.bounds("people_id_seq").max)

	// An integer runs out, and goes on once it is widened.
	mustExec(t, connect(t, f.node.URL()), "SELECT setval('t_id_seq', 2147483000), setval('i_id_seq', 2147483000)")
	for range 2 {
		a.do("SELECT setval(seqrelid, seqmax) FROM pg_sequence WHERE seqrelid IN ('t_id_seq'::regclass, 'i_id_seq'::regclass)")
		f.run("delegate", "--all", "--range=1000")
	}
	wantEqual(t, "the last range", a.bounds("t_id_seq"), bounds{2147483001, 2147483647})
	f.run("delegate", "--all", "--range=1000").fails(t, "no room", "ALTER SEQUENCE public.t_id_seq AS bigint")
	a.do("ALTER SEQUENCE t_id_seq AS bigint")
	f.run("delegate", "--all", "--range=1000").fails(t, "ALTER TABLE public.t ALTER id TYPE bigint")
	a.do("ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE i ALTER id TYPE bigint")
	f.delegate("--all", "--range=1000")
	wantEqual(t, "the widened serial", a.insert("t"), 1<<31)
	wantEqual(t, "the widened identity", a.insert("i"), 1<<31)
	wantEqual(t, "its range's end", a.bounds("i_id_seq").max, 1<<31+999)
	f.of(a).run("undelegate", "t_id_seq").ok(t)
	wantEqual(t, "its own bounds", a.bounds("t_id_seq"), bounds{1, 1<<63 - 1})
}

// The new sequence has the old one's name and position, but no bounds.
func TestDelegateASerialThatBecameAnIdentity(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable, usersTable)
	a, b := f.databases[0], f.databases[1]
	f.delegate("--all", "--range=1000")
	a.do(fill("users", 10) + `ALTER TABLE users ALTER id DROP DEFAULT; DROP SEQUENCE users_id_seq;
		ALTER TABLE users ALTER id ADD GENERATED BY DEFAULT AS IDENTITY; SELECT setval('users_id_seq', 10)`)
	f.status("not-shared")
	if out := f.delegate("--all", "--range=1000"); strings.Contains(out, "warning") {
		t.Error(out)
	}
	wantApart(t, "users_id_seq", a, b)
	f.status()
}

// The shards that are widened first must leave room for those that wait their turn.
func TestDelegateWhileShardsAreWidenedInTurn(t *testing.T) {
	t.Parallel()
	const schema = `CREATE TABLE i (id int GENERATED BY DEFAULT AS IDENTITY);
		CREATE TABLE t (id serial); ALTER SEQUENCE t_id_seq AS bigint`
	f := newFleet(t, schema, schema, schema, schema)
	f.delegate("--all")
	for _, db := range f.databases {
		db.spend("i_id_seq")
		db.spend("t_id_seq")
		f.delegate("--all")
		db.do("ALTER TABLE i ALTER id TYPE bigint; ALTER TABLE t ALTER id TYPE bigint")
		f.delegate("--all")
	}
	f.delegate("--all")
	for _, sequence := range []string{"i_id_seq", "t_id_seq"} {
		wantApart(t, sequence, f.databases...)
		held := f.databases[0].bounds(sequence)
		wantAbove(t, "a range once all are wide", held.max-held.min, 999_999_998)
	}
}

func TestDelegateACopyAfterALimitWasRaised(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "CREATE SEQUENCE s MAXVALUE 1000", "SELECT")
	a, restored := f.databases[0], f.databases[1]
	f.delegate("--all", "--range=1000")
	a.do("ALTER SEQUENCE s NO MAXVALUE; SELECT setval('s', 1000)")
	f.run("delegate", "--all", "--range=1000").fails(t, "in seqwire, run ALTER SEQUENCE public.s NO MAXVALUE")
	mustExec(t, connect(t, f.node.URL()), "ALTER SEQUENCE s NO MAXVALUE")
	f.delegate("--all", "--range=1000")
	runProgram(t, runProgram(t, "", "pg_dump", "--no-owner", a.url).ok(t), "psql", "-Xq", restored.url).ok(t)
	f.delegate("--all", "--range=1000")
	wantApart(t, "s", a, restored)
}

func TestDelegateKeepsApplicationsApart(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+fill("users", 5000), usersTable, usersTable)
	shop, blog, blog2 := f.databases[0], f.databases[1], f.databases[2]
	f.of(shop).delegate("--all", "--range=100")
	f.of(blog).delegate("--all", "--range=100", "--app=blog")
	blog2.url += "&seqwire_app=blog"
	f.delegate("--all", "--range=100")
	wantEqual(t, "the second application's key", blog.insert("users"), 1)
	wantEqual(t, "its second shard's key", blog2.insert("users"), 101)

	// The store remembers the application, for new tables too.
	blog.do("CREATE TABLE posts (id serial);" + fill("users", 90))
	f.of(blog).delegate("--all", "--range=100")
	wantEqual(t, "its key after a top-up", blog.insert("users"), 201)
	wantEqual(t, "its sequences", value[int](t, connect(t, f.node.URL()), "SELECT count(*) FROM pg_sequences WHERE schemaname = 'blog'"), 2)
}

func TestDelegateTellsDatabasesApart(t *testing.T) {
	t.Parallel()
	server := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	a := ownedDatabaseOn(t, server, usersTable)
	f := newFleet(t).of(a)
	f.delegate("--all", "--range=1000")
	a.do(fill("users", 10))

	// Behind a pooler it is the same database, and no session is left changed.
	pooler := testenv.Start(t, testenv.StartPgBouncer, testenv.PgBouncerOptions{
		Upstream: server.Addr, User: a.Config().User, Settings: map[string]string{"default_pool_size": "1"},
	})
	pooled := a.at(server.Addr, pooler.Addr)
	session := func() string {
		return psql(t, pooled.url, "-c", "SELECT pg_backend_pid(), md5(string_agg(name || setting, ',' ORDER BY name)), (SELECT count(*) FROM pg_prepared_statements) FROM pg_settings WHERE name !~ '^plpgsql'").ok(t)
	}
	before := session()
	wantText(t, f.of(a, pooled).delegate("--all", "--range=1000"), "changed 0; 1 had")
	a.do(fill("users", 800))
	wantText(t, f.of(pooled).delegate("--all", "--range=1000"), "extended")
	wantEqual(t, "the pooled session", session(), before)
	pooler.Stop()

	// So it is after a restart.
	server.Stop()
	must(t, server.Restart())
	a = a.at("", "")
	wantText(t, f.of(a).delegate("--all", "--range=1000"), "changed 0")

	// A physical clone and a TEMPLATE copy are others, whether or not the original is listed.
	cloned, err := server.Copy(false)
	must(t, err)
	t.Cleanup(cloned.Close)
	clone := a.at(server.Addr, cloned.Addr)
	clone.do(fill("users", 50))
	wantText(t, f.of(clone).delegate("--all", "--range=1000"), "not its own")
	must(t, a.Close(t.Context()))
	must(t, server.Exec("CREATE DATABASE copied TEMPLATE "+a.Config().Database))
	a = a.at("", "")
	copied := a.at("/"+a.Config().Database, "/copied")
	f.of(copied, a).delegate("--all", "--range=1000")
	wantApart(t, "users_id_seq", a, clone, copied)
	wantEqual(t, "the original's range", a.bounds("users_id_seq"), bounds{1, 2000})
	wantEqual(t, "its key, past the clone's", a.insert("users"), 861)
	f.of(clone).run("undelegate", "--all").ok(t)
	wantEqual(t, "the clone's own bounds", clone.bounds("users_id_seq"), bounds{1, 1<<63 - 1})

	f.of().run("undelegate", "--forget=nowhere").fails(t, "no database at nowhere")
	f.of().run("undelegate", "--forget", copied.address()).ok(t)
	wantEqual(t, "the one left", value[string](t, connect(t, f.node.URL()), "SELECT string_agg(database, ',') FROM seqwire.databases"), a.address())
}

func TestDelegateBehindALongTransaction(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+"CREATE TABLE other (id serial)")
	a := f.databases[0]
	long := a.at("", "")
	long.do("BEGIN; INSERT INTO users DEFAULT VALUES")
	for range 2 {
		f.run("delegate", "--all", "--range=1000", "--lock-wait=200ms").fails(t, "users_id_seq: other transactions held their locks")
	}
	wantEqual(t, "the sequence that was free", a.bounds("other_id_seq"), bounds{1, 1000})

	// It goes on drawing inside the range that was set aside for it.
	long.do(fill("users", 20) + "COMMIT")
	f.delegate("--all", "--range=1000")
	wantEqual(t, "the one range that three runs reserved", a.bounds("users_id_seq"), bounds{2, 1001})
	wantEqual(t, "the next key", a.insert("users"), 22)
}

func TestUndelegateLeavesASequenceCycling(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "CREATE SEQUENCE s")
	a := f.databases[0]
	f.delegate("s")
	a.do("ALTER SEQUENCE s CYCLE")
	f.run("undelegate", "s").ok(t)
	wantEqual(t, "it cycles", value[bool](t, a.Conn, "SELECT seqcycle FROM pg_sequence"), true)
}
