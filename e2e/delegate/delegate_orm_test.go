package delegate

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// delegateAll gives every sequence of the databases a range.
func delegateAll(t *testing.T, n *Node, databases []string, flags ...string) {
	t.Helper()
	args := append([]string{"delegate", n.URL(), "--all"}, flags...)
	for _, database := range databases {
		args = append(args, "--database", database)
	}
	Seqwire(t, args...).OK(t)
}

// wantDistinctKeys checks that each database has so many rows in a table, and that no key is in two.
func wantDistinctKeys(t *testing.T, table string, rowsEach int, databases ...string) {
	t.Helper()
	var all []int64
	for _, database := range databases {
		conn := Connect(t, database)
		ids := Column[int64](t, conn, "SELECT id FROM "+table)
		Must(t, conn.Close(t.Context()))
		WantEqual(t, "rows of "+table, len(ids), rowsEach)
		all = append(all, ids...)
	}
	slices.Sort(all)
	WantAscending(t, "the keys of "+table, all, rowsEach*len(databases))
}

// applicationDatabase returns the URL of a new database, as its owner, who is no superuser.
func applicationDatabase(t *testing.T) string {
	t.Helper()
	u, err := url.Parse(SharedPostgres(t).NewDatabase(t))
	Must(t, err)
	name := u.Path[1:]
	Must(t, SharedPostgres(t).Exec(fmt.Sprintf("CREATE ROLE %[1]s_owner LOGIN; ALTER DATABASE %[1]s OWNER TO %[1]s_owner", name)))
	u.User = url.User(name + "_owner")
	return u.String()
}

// shardedApp runs a program of testdata/clients/sharded, whose README gives the arguments.
type shardedApp func(database, version, action string) string

func newShardedApp(t *testing.T, run func(*testing.T, string, ...string) string, program string) shardedApp {
	dir := t.TempDir()
	return func(database, version, action string) string {
		t.Helper()
		return run(t, "sharded/"+program, database, version, action, dir)
	}
}

// testShardedApp takes two shards through two versions of an application. It
// calls delegated after each has been migrated to and delegated.
func testShardedApp(t *testing.T, app shardedApp, delegated func(shard, version string)) {
	t.Parallel()
	n, shards := StartNode(t), []string{applicationDatabase(t), applicationDatabase(t)}
	for _, version := range []string{"1", "2"} {
		for _, shard := range shards {
			WantSteps(t, app(shard, version, "migrate"), "changes true")
		}
		n.Restart()
		delegateAll(t, n, shards)
		n.Kill()
		for _, shard := range shards {
			WantSteps(t, app(shard, version, "insert"), "changes false")
		}
		if delegated != nil {
			delegated(shards[1], version)
		}
	}
	for table, rows := range map[string]int{"users": 6, "orders": 6, "refunds": 3} {
		wantDistinctKeys(t, table, rows, shards...)
	}
}

func TestDelegatedRails(t *testing.T) {
	app, plain := newShardedApp(t, RunRuby, "rails.rb"), applicationDatabase(t)
	testShardedApp(t, app, func(shard, version string) {
		app(plain, version, "migrate")
		want := app(plain, version, "dump")
		WantText(t, want, `create_table "users"`)
		WantEqual(t, "schema.rb", app(shard, version, "dump"), want)
		if version == "2" {
			loaded := applicationDatabase(t)
			app(loaded, version, "load")
			app(loaded, version, "insert")
			WantEqual(t, "the first key where schema.rb was loaded", Value[int64](t, Connect(t, loaded), "SELECT min(id) FROM users"), 1)
		}
	})
}

func TestDelegatedTypeORM(t *testing.T) {
	testShardedApp(t, newShardedApp(t, RunNode, "typeorm.js"), nil)
}

func TestDelegatedAlembic(t *testing.T) {
	testShardedApp(t, newShardedApp(t, RunPython, "app_alembic.py"), nil)
}

func TestDelegatedDjango(t *testing.T) {
	testShardedApp(t, newShardedApp(t, RunPython, "app_django.py"), nil)
}

// The recipe of docs/guides/delegation.md, in both directions.
func TestMovingADjangoTenant(t *testing.T) {
	t.Parallel()
	app := newShardedApp(t, RunPython, "app_django.py")
	n, shards := StartNode(t), []string{applicationDatabase(t), applicationDatabase(t)}
	for _, shard := range shards {
		app(shard, "1", "migrate")
	}
	delegateAll(t, n, shards)
	for i, from := range shards {
		app(from, "1", "insert")
		app(from, "1", "export")
		WantText(t, app(shards[1-i], "1", "import"), "plain loaddata: setval: value", "out of bounds", "Installed")
		delegateAll(t, n, shards)
	}
	for _, shard := range shards {
		app(shard, "1", "insert")
	}
	keys := slices.Concat(Column[int64](t, Connect(t, shards[0]), "SELECT id FROM users"), Column[int64](t, Connect(t, shards[1]), "SELECT id FROM users"))
	slices.Sort(keys)
	WantAscending(t, "the keys", keys, 12)
}

func TestDelegatedEnt(t *testing.T) {
	t.Parallel()
	ent := testenv.Tool(t, "ent/ent")
	f := NewFleet(t, "SELECT", "SELECT")
	for _, db := range f.Databases {
		RunProgram(t, "", ent, db.URL, "delegated", "name").OK(t)
	}
	f.Delegate("--all", "--range=1000")
	b := f.Databases[1]
	RunProgram(t, "", ent, b.URL, "plain", "name").Fails(t, "START value (1)")
	b.Insert("users")
	RunProgram(t, "", ent, b.URL, "delegated", "name", "email").OK(t)
	WantEqual(t, "the next key", b.Number("INSERT INTO users (email) VALUES ('') RETURNING id"), 1002)
}

// EclipseLink takes the 49 keys below each value too, so ranges must leave room for them.
func TestDelegatedEclipseLink(t *testing.T) {
	t.Parallel()
	n, shards := StartNode(t), []string{applicationDatabase(t), applicationDatabase(t)}
	for _, shard := range shards {
		MustExec(t, Connect(t, shard), "CREATE TABLE books (id bigint PRIMARY KEY); CREATE SEQUENCE book_seq INCREMENT 50 START 50")
	}
	delegateAll(t, n, shards, "--range", "4")
	for _, shard := range shards {
		conn := Connect(t, shard)
		blocks := Value[int64](t, conn, "SELECT (seqmax - seqstart) / 50 + 1 FROM pg_sequence")
		WantEqual(t, "blocks in the range", blocks, 4)
		WantEqual(t, "books", len(strings.Fields(RunJPA(t, "commit", shard, "200"))), 200)
	}
	wantDistinctKeys(t, "books", 200, shards...)
}
