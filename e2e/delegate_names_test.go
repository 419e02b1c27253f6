package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// These tests check that a table's sequence shares the same one of seqwire's in every database.

const (
	draftsTable  = "CREATE TABLE drafts (id bigserial PRIMARY KEY);"
	renameDrafts = "ALTER TABLE drafts RENAME TO posts; ALTER SEQUENCE drafts_id_seq RENAME TO posts_id_seq;"
)

// One shard is delegated between two migrations, and the other after both.
func TestDelegateARenameThatOneShardWasSeenBefore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, draftsTable, draftsTable+renameDrafts)
	a, b := f.databases[0], f.databases[1]
	f.delegate("--all", "--range=1000")
	a.do(fill("drafts", 10) + renameDrafts)
	f.status("not-shared")
	wantText(t, f.of(a).run("undelegate", "--all", "--dry-run").ok(t), "would undelegate, to go on from 1001")

	// The first try is held up, and the second finishes what it began.
	long := a.at("", "")
	long.do("BEGIN;" + fill("posts", 10))
	f.run("delegate", "--all", "--range=1000", "--lock-wait=0").fails(t, "held their locks")
	long.do("COMMIT")
	f.delegate("--all", "--range=1000")
	wantApart(t, "posts_id_seq", a, b)
	wantAbove(t, "the lower of their next keys", min(a.insert("posts"), b.insert("posts")), 20)
	f.status()
	wantEqual(t, "what they share", value[string](t, connect(t, f.node.URL()), "SELECT string_agg(name, ' ') FROM seqwire.databases"), "posts_id_seq posts_id_seq")
	f.of(a).run("undelegate", "--all").ok(t)
	wantEqual(t, "its own bounds", a.bounds("posts_id_seq"), bounds{1, 1<<63 - 1})
}

// A renamed table keeps the name of its sequence, and a shard built from the latest schema has another.
func TestDelegateOneColumnWithTwoSequenceNames(t *testing.T) {
	t.Parallel()
	const spare = "CREATE SEQUENCE spare OWNED BY posts.id"
	f := newFleet(t, draftsTable+"ALTER TABLE drafts RENAME TO posts;"+spare, "CREATE TABLE posts (id bigserial PRIMARY KEY);"+spare)
	a, b := f.databases[0], f.databases[1]
	f.status()
	const remedy = "ALTER SEQUENCE public.posts_id_seq RENAME TO drafts_id_seq"
	f.run("delegate", "--all", "--range=1000").fails(t, "public.posts.id", "can overlap", remedy)
	wantEqual(t, "findings", len(f.status("not-shared").Findings), 1)
	manager := startNode(t, append(manageFlags(a, b), "--range=1000")...)
	manager.waitForLog(remedy)
	manager.Stop()

	b.do(remedy)
	f.delegate("--all", "--range=1000")
	wantApart(t, "drafts_id_seq", a, b)
	f.status()
}

func TestManageANewShardThatReplaysARename(t *testing.T) {
	t.Parallel()
	a, b := newOwnedDatabase(t, draftsTable+renameDrafts), newOwnedDatabase(t, draftsTable)
	startNode(t, append(manageFlags(a, b), "--range=1000")...)
	held := a.awaitBounds("posts_id_seq", isRange)
	b.awaitBounds("drafts_id_seq", isRange)
	b.do(renameDrafts)
	b.awaitBounds("posts_id_seq", func(b bounds) bool { return b.min > held.max })
}

func TestManageFollowsARenameInSeqwire(t *testing.T) {
	t.Parallel()
	a := newOwnedDatabase(t, usersTable)
	own := connect(t, startNode(t, "--manage", a.url, "--range=1000").URL())
	a.awaitBounds("users_id_seq", isRange)
	eventually(t, func() error {
		if value[int](t, own, "SELECT count(range_max) FROM seqwire.databases") == 0 {
			return fmt.Errorf("the range of %s is not noted", a.address())
		}
		return nil
	})
	mustExec(t, own, "ALTER SEQUENCE users_id_seq RENAME TO user_ids")
	a.do(fill("users", 900))
	a.awaitBounds("users_id_seq", func(b bounds) bool { return b.max == 2000 })
	wantEqual(t, "seqwire's sequences", value[string](t, own, "SELECT string_agg(sequencename, ' ') FROM pg_sequences"), "user_ids")
}

// A physical clone has the original's ID, and hands out the same OIDs to whatever it creates next.
func TestDelegateClonesThatReuseAnOID(t *testing.T) {
	t.Parallel()
	server := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	a := ownedDatabaseOn(t, server, "CREATE SEQUENCE first")
	cloned, err := server.Copy(false)
	must(t, err)
	t.Cleanup(cloned.Close)
	clone := a.at(server.Addr, cloned.Addr)
	clone.do("ALTER SEQUENCE first RENAME TO second")
	f := newFleet(t).of(a)
	f.delegate("--all", "--range=1000")
	f.of(clone).delegate("--all", "--range=1000")
	wantEqual(t, "what the clone shares", value[string](t, connect(t, f.node.URL()), "SELECT name FROM seqwire.databases WHERE native_name = 'second'"), "second")
}

func TestDelegateACopyOfAnApplication(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable, usersTable, usersTable)
	shop, blog, blog2 := f.databases[0], f.databases[1], f.databases[2]
	f.of(blog, blog2).delegate("--all", "--range=1000", "--app=blog")
	backup := runProgram(t, "", "pg_dump", "--no-owner", blog.url).ok(t)
	restore := func() fleet {
		db := newOwnedDatabase(t, "SELECT")
		runProgram(t, backup, "psql", "-Xq", db.url).ok(t)
		return f.of(db)
	}
	blog.spend("users_id_seq")
	f.of(blog).delegate("--all", "--range=1000")

	// Only one application has a sequence of its name.
	wantText(t, restore().delegate("--all", "--range=1000"), "moved to 3001 to 4000")

	// Now two have, and a guess could give it the range of another of its own application's shards.
	f.of(shop).delegate("--all", "--range=1000")
	unknown := restore()
	unknown.run("delegate", "--all").fails(t, "blog, public", "--app")
	unknown.status("unreadable")
	unknown.databases[0].url += "&seqwire_app=blog"
	unknown.cure(unknown.status("ranges-overlap"))
	wantEqual(t, "its key", unknown.databases[0].insert("users"), 4001)
	wantText(t, restore().delegate("--all", "--range=1000", "--app=public"), "moved to 1001 to 2000")
}

// LIKE copies the bounds of a range. They must not become the copy's limit when a first try is held up.
func TestDelegateALikeCopyBehindALongTransaction(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "CREATE TABLE one (id bigint GENERATED ALWAYS AS IDENTITY)")
	a := f.databases[0]
	f.delegate("--all", "--range=10")
	a.do("CREATE TABLE two (LIKE one INCLUDING ALL)")
	long := a.at("", "")
	long.do("BEGIN;" + fill("two", 1))
	f.run("delegate", "two_id_seq", "--range=1000", "--lock-wait=0").fails(t, "held their locks")
	long.do("COMMIT")
	for range 2 {
		f.delegate("two_id_seq", "--range=1000")
		a.do(fill("two", 900))
	}
	if out := f.run("undelegate", "two_id_seq").ok(t); strings.Contains(out, "warning") {
		t.Error(out)
	}
	wantEqual(t, "its own bounds", a.bounds("two_id_seq"), bounds{1, 1<<63 - 1})
}
