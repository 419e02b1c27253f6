package delegate

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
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
	f := NewFleet(t, draftsTable, draftsTable+renameDrafts)
	a, b := f.Databases[0], f.Databases[1]
	f.Delegate("--all", "--range=1000")
	a.Do(fill("drafts", 10) + renameDrafts)
	f.Status("not-shared")
	WantText(t, f.Of(a).Run("undelegate", "--all", "--dry-run").OK(t), "would undelegate, to go on from 1001")

	// The first try is held up, and the second finishes what it began.
	long := a.At("", "")
	long.Do("BEGIN;" + fill("posts", 10))
	f.Run("delegate", "--all", "--range=1000", "--lock-wait=0").Fails(t, "held their locks")
	long.Do("COMMIT")
	f.Delegate("--all", "--range=1000")
	wantApart(t, "posts_id_seq", a, b)
	WantAbove(t, "the lower of their next keys", min(a.Insert("posts"), b.Insert("posts")), 20)
	f.Status()
	WantEqual(t, "what they share", Value[string](t, Connect(t, f.Node.URL()), "SELECT string_agg(name, ' ') FROM seqwire.databases"), "posts_id_seq posts_id_seq")
	f.Of(a).Run("undelegate", "--all").OK(t)
	WantEqual(t, "its own bounds", a.Bounds("posts_id_seq"), Bounds{1, 1<<63 - 1})
}

// A renamed table keeps the name of its sequence, and a shard built from the latest schema has another.
func TestDelegateOneColumnWithTwoSequenceNames(t *testing.T) {
	t.Parallel()
	const spare = "CREATE SEQUENCE spare OWNED BY posts.id"
	f := NewFleet(t, draftsTable+"ALTER TABLE drafts RENAME TO posts;"+spare, "CREATE TABLE posts (id bigserial PRIMARY KEY);"+spare)
	a, b := f.Databases[0], f.Databases[1]
	f.Status()
	const remedy = "ALTER SEQUENCE public.posts_id_seq RENAME TO drafts_id_seq"
	f.Run("delegate", "--all", "--range=1000").Fails(t, "public.posts.id", "can overlap", remedy)
	WantEqual(t, "findings", len(f.Status("not-shared").Findings), 1)
	manager := StartNode(t, append(manageFlags(a, b), "--range=1000")...)
	manager.WaitForLog(remedy)
	manager.Stop()

	b.Do(remedy)
	f.Delegate("--all", "--range=1000")
	wantApart(t, "drafts_id_seq", a, b)
	f.Status()
}

func TestManageANewShardThatReplaysARename(t *testing.T) {
	t.Parallel()
	a, b := NewOwnedDatabase(t, draftsTable+renameDrafts), NewOwnedDatabase(t, draftsTable)
	StartNode(t, append(manageFlags(a, b), "--range=1000")...)
	held := a.AwaitBounds("posts_id_seq", isRange)
	b.AwaitBounds("drafts_id_seq", isRange)
	b.Do(renameDrafts)
	b.AwaitBounds("posts_id_seq", func(b Bounds) bool { return b.Min > held.Max })
}

func TestManageFollowsARenameInSeqwire(t *testing.T) {
	t.Parallel()
	a := NewOwnedDatabase(t, UsersTable)
	own := Connect(t, StartNode(t, "--manage", a.URL, "--range=1000").URL())
	a.AwaitBounds("users_id_seq", isRange)
	Eventually(t, func() error {
		if Value[int](t, own, "SELECT count(range_max) FROM seqwire.databases") == 0 {
			return fmt.Errorf("the range of %s is not noted", a.Address())
		}
		return nil
	})
	MustExec(t, own, "ALTER SEQUENCE users_id_seq RENAME TO user_ids")
	a.Do(fill("users", 900))
	a.AwaitBounds("users_id_seq", func(b Bounds) bool { return b.Max == 2000 })
	WantEqual(t, "seqwire's sequences", Value[string](t, own, "SELECT string_agg(sequencename, ' ') FROM pg_sequences"), "user_ids")
}

// A physical clone has the original's ID, and hands out the same OIDs to whatever it creates next.
func TestDelegateClonesThatReuseAnOID(t *testing.T) {
	t.Parallel()
	server := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	a := OwnedDatabaseOn(t, server, "CREATE SEQUENCE first")
	cloned, err := server.Copy(false)
	Must(t, err)
	t.Cleanup(cloned.Close)
	clone := a.At(server.Addr, cloned.Addr)
	clone.Do("ALTER SEQUENCE first RENAME TO second")
	f := NewFleet(t).Of(a)
	f.Delegate("--all", "--range=1000")
	f.Of(clone).Delegate("--all", "--range=1000")
	WantEqual(t, "what the clone shares", Value[string](t, Connect(t, f.Node.URL()), "SELECT name FROM seqwire.databases WHERE native_name = 'second'"), "second")
}

func TestDelegateACopyOfAnApplication(t *testing.T) {
	t.Parallel()
	f := NewFleet(t, UsersTable, UsersTable, UsersTable)
	shop, blog, blog2 := f.Databases[0], f.Databases[1], f.Databases[2]
	f.Of(blog, blog2).Delegate("--all", "--range=1000", "--app=blog")
	backup := RunProgram(t, "", "pg_dump", "--no-owner", blog.URL).OK(t)
	restore := func() Fleet {
		db := NewOwnedDatabase(t, "SELECT")
		RunProgram(t, backup, "psql", "-Xq", db.URL).OK(t)
		return f.Of(db)
	}
	blog.Spend("users_id_seq")
	f.Of(blog).Delegate("--all", "--range=1000")

	// Only one application has a sequence of its name.
	WantText(t, restore().Delegate("--all", "--range=1000"), "moved to 3001 to 4000")

	// Now two have, and a guess could give it the range of another of its own application's shards.
	f.Of(shop).Delegate("--all", "--range=1000")
	unknown := restore()
	unknown.Run("delegate", "--all").Fails(t, "blog, public", "--app")
	unknown.Status("unreadable")
	unknown.Databases[0].URL += "&seqwire_app=blog"
	unknown.Cure(unknown.Status("ranges-overlap"))
	WantEqual(t, "its key", unknown.Databases[0].Insert("users"), 4001)
	WantText(t, restore().Delegate("--all", "--range=1000", "--app=public"), "moved to 1001 to 2000")
}

// LIKE copies the bounds of a range. They must not become the copy's limit when a first try is held up.
func TestDelegateALikeCopyBehindALongTransaction(t *testing.T) {
	t.Parallel()
	f := NewFleet(t, "CREATE TABLE one (id bigint GENERATED ALWAYS AS IDENTITY)")
	a := f.Databases[0]
	f.Delegate("--all", "--range=10")
	a.Do("CREATE TABLE two (LIKE one INCLUDING ALL)")
	long := a.At("", "")
	long.Do("BEGIN;" + fill("two", 1))
	f.Run("delegate", "two_id_seq", "--range=1000", "--lock-wait=0").Fails(t, "held their locks")
	long.Do("COMMIT")
	for range 2 {
		f.Delegate("two_id_seq", "--range=1000")
		a.Do(fill("two", 900))
	}
	if out := f.Run("undelegate", "two_id_seq").OK(t); strings.Contains(out, "warning") {
		t.Error(out)
	}
	WantEqual(t, "its own bounds", a.Bounds("two_id_seq"), Bounds{1, 1<<63 - 1})
}
