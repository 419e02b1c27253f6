package cluster

import (
	"os"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// The backup says that both nodes have answered.
func testBackupFromDuringAStop(t *testing.T) {
	store := PostgresStore(t)
	peers := StartPeers(t, 2, store)
	a, b, all := peers[0], peers[1], Issued{}
	a.Exec("CREATE SEQUENCE s")
	restore := BackUp(t, store)
	all.Draw(a, 3000, "nextval('s')")
	restore()
	WantText(t, Seqwire(t, "recover", a.URL(), "--dry-run").OK(t), "is stopped")
	restore = BackUp(t, store)
	Seqwire(t, "recover", a.URL()).OK(t)
	all.Draw(a, 3000, "nextval('s')")
	all.Draw(b, 3000, "nextval('s')")
	a.Stop()
	b.Stop()
	restore()

	a.Revive()
	Seqwire(t, "recover", a.URL()).Fails(t, "1 of 2 nodes")
	b.Revive()
	Seqwire(t, "recover", a.URL()).OK(t)
	all.Draw(a, 10_000, "nextval('s')")
	all.WantDistinct(t)
}

func testNameWithAnotherKind(t *testing.T) {
	store := PostgresStore(t)
	peers := StartPeers(t, 2, store)
	a, b, all := peers[0], peers[1], Issued{}
	restore := BackUp(t, store)
	a.Exec("CREATE SEQUENCE s; CREATE SEQUENCE other")
	all.Draw(a, 2500, "nextval('s')")
	a.Stop()
	all.Draw(b, 2500, "nextval('s')")
	b.Exec("DROP SEQUENCE s; CREATE SEQUENCE s START 1000000 USING ordered")
	all.Draw(b, 10, "nextval('s')")
	b.Stop()
	restore()

	a.Revive()
	b.Revive()
	WantText(t, Seqwire(t, "recover", a.URL()).OK(t), "public.s issues nothing", "s_plain, s_ordered")
	WantText(t, WantError(t, a.Conn, "55000", "SELECT nextval('s')").Hint, "s_plain, s_ordered")
	a.Get("nextval('other')")
	WantAbove(t, "the other candidate", a.Get("nextval('s_plain')"), 1_000_010)
	a.Exec("DROP SEQUENCE s; ALTER SEQUENCE s_ordered RENAME TO s")
	WantEqual(t, "the chosen one", b.Get("nextval('s')"), 1_000_011)
}

// Each restore makes the store give out OIDs again.
func testBackupsOfAnyAge(t *testing.T) {
	p := &Peer{Node: StartNode(t)}
	p.Reconnect()
	all := Issued{}
	recoverFrom := func(restore func(), choice string) {
		all.Draw(p, 100, "nextval('s')")
		p.Stop()
		restore()
		p.Revive()
		if strings.Contains(Seqwire(t, "recover", p.URL()).OK(t), "issues nothing") {
			p.Exec("DROP SEQUENCE s; ALTER SEQUENCE " + choice + " RENAME TO s")
		}
	}
	b0 := backUpEmbedded(p)
	p.Exec("CREATE SEQUENCE z")
	p.Exec("DROP SEQUENCE z; CREATE SEQUENCE s")
	b1 := backUpEmbedded(p)
	p.Exec("DROP SEQUENCE s; CREATE SEQUENCE s USING ordered")
	recoverFrom(b1, "s_ordered")
	recoverFrom(b0, "s_ordered")
	b2 := backUpEmbedded(p)
	p.Exec("DROP SEQUENCE s; CREATE SEQUENCE s USING daily")
	recoverFrom(b2, "s_daily")
	all.Draw(p, 100, "nextval('s')")
	all.WantDistinct(t)
}

const putCountersBack = "UPDATE seqwire_store.records r SET value = b.value, version = b.version FROM backup b WHERE r.key = b.key"

// The second node takes the record past the lost one in its revision and its mark.
func testOneRecordDrawnPast(t *testing.T) {
	store := PostgresStore(t)
	admin, a := Connect(t, store), StartPeer(t, store, "--max-step", "1000")
	a.Exec("CREATE SEQUENCE s")
	MustExec(t, admin, "CREATE TABLE backup AS SELECT * FROM seqwire_store.records WHERE key LIKE 'sequences/%'")
	a.Draw("nextval('s')", 2000)
	a.Kill()
	MustExec(t, admin, putCountersBack)
	b := StartPeer(t, store, "--max-step", "1000")
	b.Draw("nextval('s')", 20_000)
	a.Revive()
	a.WantStopped("nextval('s')")
	Seqwire(t, "recover", a.URL()).OK(t)
	a.Revive()
	WantAbove(t, "after the recovery", a.Get("nextval('s')"), 20_000)
}

func testDamagedRecordIsMadeAgain(t *testing.T) {
	store := PostgresStore(t)
	peers := StartPeers(t, 2, store)
	a, b, all := peers[0], peers[1], Issued{}
	calls := []string{"nextval('damaged')", "nextval('missing')"}
	a.Exec("CREATE SEQUENCE damaged; CREATE SEQUENCE missing")
	all.Draw(a, 3000, calls...)
	all.Draw(b, 3000, calls...)
	MustExec(t, Connect(t, store), `UPDATE seqwire_store.records SET value = '{}' WHERE key LIKE 'sequences/16384-%';
		DELETE FROM seqwire_store.records WHERE key LIKE 'sequences/16385-%'`)
	a.Revive()
	for _, call := range calls {
		WantText(t, WantError(t, a.Conn, "XX001", "SELECT "+call).Hint, "seqwire recover")
	}
	Seqwire(t, "recover", a.URL()).OK(t)
	all.Draw(a, 10_000, calls...)
	all.Draw(b, 10_000, calls...)
	all.WantDistinct(t)
}

func testMissingNodeWithNoNewKeys(t *testing.T) {
	store := PostgresStore(t)
	peers := StartPeers(t, 2, store)
	a, b := peers[0], peers[1]
	a.Exec("CREATE SEQUENCE invoice USING keyed")
	restore := BackUp(t, store)
	a.Draw("nextval('invoice', 'acme')", 2)
	b.Draw("nextval('invoice', 'acme')", 3)
	a.Stop()
	b.Stop()
	restore()

	a.Revive()
	a.Exec("SELECT seqwire.advance_key('invoice', 'acme', 5)")
	Seqwire(t, "recover", a.URL(), "--force", "--key-gap", "0").OK(t)
	WantEqual(t, "nodes that are remembered", countNodeRecords(t, store), 1)
	b.Revive()
	WantEqual(t, "on the node that was missing", b.Get("nextval('invoice', 'acme')"), 6)
	WantEqual(t, "on the other", a.Get("nextval('invoice', 'acme')"), 7)
}

func countNodeRecords(t *testing.T, store string) int64 {
	return Value[int64](t, Connect(t, store), "SELECT count(*) FROM seqwire_store.records WHERE key LIKE 'evidence/node/%'")
}

// No two of the pods run at once, and only the last one's directory is kept.
func testPodsComeAndGo(t *testing.T) {
	store := PostgresStore(t)
	calls, all := []string{"nextval('s')", "nextval('invoice', 'acme')", "snowflake_id()"}, Issued{}
	pod := StartPeer(t, store)
	pod.Exec("CREATE SEQUENCE s; CREATE SEQUENCE invoice USING keyed")
	restore := BackUp(t, store)
	for range 5 {
		all.Draw(pod, 20, calls...)
		pod.Stop()
		Must(t, os.RemoveAll(pod.DataDir))
		pod = StartPeer(t, store)
	}
	pod.Stop()
	WantEqual(t, "nodes that are remembered", countNodeRecords(t, store), 1)
	restore()

	pod.Revive()
	pod.WantStopped(calls...)
	WantEqual(t, "nodes heard from", strings.Count(Seqwire(t, "recover", pod.URL()).OK(t), "heard from"), 1)
	WantEqual(t, "the next invoice", pod.Get("nextval('invoice', 'acme')"), int64(len(all["nextval('invoice', 'acme')"]))+1)
	all.Draw(pod, 200, calls...)
	all.WantDistinct(t)
}

func testCopiesOfADirectory(t *testing.T) {
	store := PostgresStore(t)
	first, second := StartPeer(t, store), StartPeer(t, store)
	second.Stop()
	Must(t, os.RemoveAll(second.DataDir))
	Must(t, os.CopyFS(second.DataDir, os.DirFS(first.DataDir)))
	second.Revive()
	second.WaitForLog("takes a new identity")
	WantEqual(t, "nodes heard from", strings.Count(Seqwire(t, "recover", first.URL()).OK(t), "heard from"), 2)
}
