package delegate

import (
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// storedFleet is two databases, and a node on a store that can be backed up.
func storedFleet(t *testing.T) (f Fleet, store string, a, b *OwnedDatabase) {
	store = PostgresStore(t)
	a, b = NewOwnedDatabase(t, UsersTable), NewOwnedDatabase(t, UsersTable)
	return Fleet{T: t, Node: StartNode(t, "--store", store), Databases: []*OwnedDatabase{a, b}}, store, a, b
}

// The backup is older than the first delegate, so it has neither the sequence nor its databases.
func TestDelegateAfterARestoreWithEvidence(t *testing.T) {
	t.Parallel()
	f, store, a, b := storedFleet(t)
	restore := BackUp(t, store)
	f.Delegate("--all", "--range=1000")
	a.Spend("users_id_seq")
	f.Node.Kill()
	restore()
	f.Node.Restart()

	f.Of(a).Run("delegate", "--all", "--range=1000").Fails(t, "XX001")
	WantEqual(t, "bounds during the stop", a.Bounds("users_id_seq"), Bounds{Min: 1, Max: 1000})
	WantText(t, f.Of().Status("sick-node").Findings[0].Remedy, "seqwire recover")
	Seqwire(t, "recover", f.Node.URL()).OK(t)
	f.Of(a).Delegate("--all", "--range=1000")
	WantEqual(t, "the key after the recovery", a.Insert("users"), 2001)
	f.Delegate("--all", "--range=1000")
	f.Status()
	f.Run("undelegate", "--all").OK(t)
	WantEqual(t, "the original bounds", b.Bounds("users_id_seq"), Bounds{Min: 1, Max: 1<<63 - 1})
}

func TestDelegateAfterARestoreWithoutEvidence(t *testing.T) {
	t.Parallel()
	f, store, a, b := storedFleet(t)
	f.Delegate("--all", "--range=1000", "--app=shop")
	restore := BackUp(t, store)
	for _, db := range f.Databases {
		db.Spend("users_id_seq")
		f.Of(db).Delegate("--all", "--range=1000")
	}
	WantEqual(t, "the last range given", b.Bounds("users_id_seq"), Bounds{Min: 3001, Max: 4000})
	a.Spend("users_id_seq")

	// The first database shows that ranges were lost, and the next one would be the second's.
	f.LoseEvidence(restore, "--store", store, "--range=1000", "--manage", a.URL)
	f.Node.WaitForLog("the store has lost writes")
	f.Of(a).Run("delegate", "--all", "--range=1000").Fails(t, "lost writes", b.Address(), "seqwire recover")
	WantText(t, f.Of(a).Run("status").Out, "[store-behind]", "seqwire recover")
	WantEqual(t, "its bounds meanwhile", a.Bounds("users_id_seq"), Bounds{Min: 2001, Max: 3000})

	// No table has a key, so only the bounds tell recover how far to go.
	f.Run("recover", "--force").OK(t)
	WantEqual(t, "its range afterwards", a.AwaitBounds("users_id_seq", func(b Bounds) bool { return b.Min > 3000 }), Bounds{Min: 4001, Max: 5000})

	// With every database in sight there is nothing to wait for.
	f.LoseEvidence(restore, "--store", store)
	WantText(t, f.Delegate("--all", "--range=1000"), "lost writes")
	WantAbove(t, "the lower of their next keys", min(a.Insert("users"), b.Insert("users")), 5000)
	wantApart(t, "users_id_seq", a, b)
}

func TestRangesMoveToAnotherStore(t *testing.T) {
	t.Parallel()
	f := NewFleet(t, UsersTable+`CREATE SEQUENCE "a\'b"`, UsersTable)
	f.Delegate("--all", "--range=1000")
	dump := WriteFile(t, "dump.sql", Seqwire(t, "dump", f.Node.URL()).OK(t))
	Psql(t, SharedPostgres(t).NewDatabase(t), "-f", dump).OK(t)

	restored, imported := f, f
	restored.Node, imported.Node = StartNode(t), StartNode(t)
	for range 2 {
		Psql(t, restored.Node.URL(), "-f", dump).OK(t)
		Seqwire(t, "import", imported.Node.URL(), "--from", f.Node.URL()).OK(t)
	}
	for _, moved := range []Fleet{restored, imported} {
		WantText(t, moved.Delegate("--all", "--range=1000"), "changed 0; 3 had")
		WantError(t, Connect(t, moved.Node.URL()), "2BP01", "DROP SEQUENCE users_id_seq")
	}
}
