package e2e

import (
	"os"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// spend uses up a database's range.
func (d *ownedDatabase) spend(sequence string) {
	d.t.Helper()
	d.do("SELECT setval(seqrelid, seqmax) FROM pg_sequence WHERE seqrelid = '" + sequence + "'::regclass")
}

// storedFleet is two databases, and a node on a store that can be backed up.
func storedFleet(t *testing.T) (f fleet, store string, a, b *ownedDatabase) {
	store = postgresStore(t)
	a, b = newOwnedDatabase(t, usersTable), newOwnedDatabase(t, usersTable)
	return fleet{t, startNode(t, "--store", store), []*ownedDatabase{a, b}}, store, a, b
}

// loseEvidence restores a store, and starts the node on a new data directory.
func (f fleet) loseEvidence(restore func(), flags ...string) {
	f.t.Helper()
	f.node.Kill()
	must(f.t, os.RemoveAll(f.node.DataDir))
	restore()
	f.node.SetFlags(flags...)
	f.node.restart()
}

// The backup is older than the first delegate, so it has neither the sequence nor its databases.
func TestDelegateAfterARestoreWithEvidence(t *testing.T) {
	t.Parallel()
	f, store, a, b := storedFleet(t)
	restore := backUp(t, store)
	f.delegate("--all", "--range=1000")
	a.spend("users_id_seq")
	f.node.Kill()
	restore()
	f.node.restart()

	f.of(a).run("delegate", "--all", "--range=1000").fails(t, "XX001")
	wantEqual(t, "bounds during the stop", a.bounds("users_id_seq"), bounds{1, 1000})
	wantText(t, f.of().status("sick-node").Findings[0].Remedy, "seqwire recover")
	seqwire(t, "recover", f.node.URL()).ok(t)
	f.of(a).delegate("--all", "--range=1000")
	wantEqual(t, "the key after the recovery", a.insert("users"), 2001)
	f.delegate("--all", "--range=1000")
	f.status()
	f.run("undelegate", "--all").ok(t)
	wantEqual(t, "the original bounds", b.bounds("users_id_seq"), bounds{1, 1<<63 - 1})
}

func TestDelegateAfterARestoreWithoutEvidence(t *testing.T) {
	t.Parallel()
	f, store, a, b := storedFleet(t)
	f.delegate("--all", "--range=1000", "--app=shop")
	restore := backUp(t, store)
	for _, db := range f.databases {
		db.spend("users_id_seq")
		f.of(db).delegate("--all", "--range=1000")
	}
	wantEqual(t, "the last range given", b.bounds("users_id_seq"), bounds{3001, 4000})
	a.spend("users_id_seq")

	// The first database shows that ranges were lost, and the next one would be the second's.
	f.loseEvidence(restore, "--store", store, "--range=1000", "--manage", a.url)
	f.node.waitForLog("the store has lost writes")
	f.of(a).run("delegate", "--all", "--range=1000").fails(t, "lost writes", b.address(), "seqwire recover")
	wantText(t, f.of(a).run("status").out, "[store-behind]", "seqwire recover")
	wantEqual(t, "its bounds meanwhile", a.bounds("users_id_seq"), bounds{2001, 3000})

	// No table has a key, so only the bounds tell recover how far to go.
	f.run("recover", "--force").ok(t)
	wantEqual(t, "its range afterwards", a.awaitBounds("users_id_seq", func(b bounds) bool { return b.min > 3000 }), bounds{4001, 5000})

	// With every database in sight there is nothing to wait for.
	f.loseEvidence(restore, "--store", store)
	wantText(t, f.delegate("--all", "--range=1000"), "lost writes")
	wantAbove(t, "the lower of their next keys", min(a.insert("users"), b.insert("users")), 5000)
	wantApart(t, "users_id_seq", a, b)
}

func TestRangesMoveToAnotherStore(t *testing.T) {
	t.Parallel()
	f := newFleet(t, usersTable+`CREATE SEQUENCE "a\'b"`, usersTable)
	f.delegate("--all", "--range=1000")
	dump := writeFile(t, "dump.sql", seqwire(t, "dump", f.node.URL()).ok(t))
	psql(t, sharedPostgres(t).NewDatabase(t), "-f", dump).ok(t)

	restored, imported := f, f
	restored.node, imported.node = startNode(t), startNode(t)
	for range 2 {
		psql(t, restored.node.URL(), "-f", dump).ok(t)
		seqwire(t, "import", imported.node.URL(), "--from", f.node.URL()).ok(t)
	}
	for _, moved := range []fleet{restored, imported} {
		wantText(t, moved.delegate("--all", "--range=1000"), "changed 0; 3 had")
		wantError(t, connect(t, moved.node.URL()), "2BP01", "DROP SEQUENCE users_id_seq")
	}
}

func TestDelegateBesideAReleasedNode(t *testing.T) {
	t.Parallel()
	f, store, a, b := storedFleet(t)
	released, err := testenv.StartSeqwire(testenv.Released(t), "--store", store)
	must(t, err)
	t.Cleanup(released.Close)
	old := &peer{node: &node{released, t}}
	old.reconnect()
	old.exec("CREATE SEQUENCE users_id_seq")
	drawn := old.draw("nextval('users_id_seq')", 10)
	seqwire(t, "delegate", old.URL(), "--database", a.url, "--all").fails(t, "upgrade it")
	f.delegate("--all", "--range=1000")

	// It rewrites the counter, gives values back as it stops, and reserves again.
	drawn = append(drawn, old.draw("nextval('users_id_seq')", 10)...)
	old.Stop()
	old.revive()
	old.exec("ALTER SEQUENCE users_id_seq CACHE 5")
	drawn = append(drawn, old.draw("nextval('users_id_seq')", 5000)...)
	for _, r := range []bounds{a.bounds("users_id_seq"), b.bounds("users_id_seq")} {
		for _, v := range drawn {
			if r.overlaps(bounds{v, v}) {
				t.Fatalf("the released node issued %d, which is in %v", v, r)
			}
		}
	}
	wantError(t, connect(t, f.node.URL()), "55000", "SELECT setval('users_id_seq', 1)")

	// It does not refuse a rewind, and the next range is clear of the others all the same.
	old.exec("SELECT setval('users_id_seq', 1)")
	f.of().status("store-behind")
	a.spend("users_id_seq")
	f.of(a).delegate("--all", "--range=1000")
	wantAbove(t, "the next key", a.insert("users"), b.bounds("users_id_seq").max)
}
