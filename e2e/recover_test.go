package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestRecover(t *testing.T) {
	var lanes errgroup.Group
	lanes.SetLimit(clusterLanes)
	for _, test := range []struct { // the slowest first
		name string
		run  func(*testing.T)
	}{
		{"a missing node comes back", testMissingNodeReturns},
		{"another node starts first", testAnotherNodeStartsFirst},
		{"a released node", testRecoverBesideReleasedNode},
		{"shared, after a crash", func(t *testing.T) { testRestoreWhileDown(t, postgresStore(t), (*node).Kill) }},
		{"shared, after a clean stop", func(t *testing.T) { testRestoreWhileDown(t, postgresStore(t), (*node).Stop) }},
		{"embedded, after a crash", func(t *testing.T) { testRestoreWhileDown(t, "", (*node).Kill) }},
		{"embedded, after a clean stop", func(t *testing.T) { testRestoreWhileDown(t, "", (*node).Stop) }},
		{"running nodes", testRestoreUnderRunningNodes},
		{"deliberate changes", testDeliberateChangesAreNoEvidence},
		{"one record", testOneRecordPutBack},
		{"names that changed hands", testNamesThatChangedHands},
		{"a name that two nodes know apart", testNameThatTwoNodesKnowApart},
		{"a missing node knows of a rename", testMissingNodeKnowsOfARename},
		{"a drop just before a crash", testDropJustBeforeACrash},
		{"keys in tables", testRecoverFromKeys},
		{"delegated ranges", testRecoverDelegatedRanges},
		{"an application that the store has lost", testRecoverLostApplication},
		{"the last range", testRecoverLastRange},
	} {
		lanes.Go(func() error {
			t.Run(test.name, test.run)
			return nil
		})
	}
	must(t, lanes.Wait())
}

// backUp copies a PostgreSQL store, and returns the way to restore it.
func backUp(t *testing.T, store string) (restore func()) {
	admin := connect(t, store)
	mustExec(t, admin, "CREATE TEMP TABLE backup AS SELECT * FROM seqwire_store.records")
	return func() {
		mustExec(t, admin, "TRUNCATE seqwire_store.records; INSERT INTO seqwire_store.records SELECT * FROM backup")
	}
}

// backUpEmbedded is backUp for store.db, which it copies while the node is down.
func backUpEmbedded(p *peer) (restore func()) {
	path := filepath.Join(p.DataDir, "store.db")
	p.Stop()
	data, err := os.ReadFile(path)
	must(p.t, err)
	p.revive()
	return func() { must(p.t, os.WriteFile(path, data, 0o600)) }
}

func (p *peer) revive() {
	p.t.Helper()
	p.restart()
	p.reconnect()
}

// wantStopped checks that none of the calls gives a value.
func (p *peer) wantStopped(calls ...string) {
	p.t.Helper()
	for _, call := range calls {
		wantText(p.t, wantError(p.t, p.conn, "XX001", "SELECT "+call).Hint, "seqwire recover")
	}
}

// issued is the values that each call has given.
type issued map[string][]int64

func (all issued) draw(p *peer, count int, calls ...string) {
	p.t.Helper()
	for _, call := range calls {
		all[call] = append(all[call], p.await(call))
		all[call] = append(all[call], p.draw(call, count)...)
	}
}

func (all issued) wantDistinct(t *testing.T) {
	t.Helper()
	for call, values := range all {
		if distinct := slices.Compact(slices.Sorted(slices.Values(values))); len(distinct) < len(values) {
			t.Errorf("%s repeated %d of %d values", call, len(values)-len(distinct), len(values))
		}
	}
}

func testRestoreWhileDown(t *testing.T, store string, stop func(*node)) {
	var flags []string
	if store != "" {
		flags = []string{"--store", store, "--worker-id", "7"}
	}
	p := &peer{node: startNode(t, flags...)}
	p.reconnect()
	p.exec(`CREATE SEQUENCE plain; CREATE SEQUENCE down INCREMENT -3; CREATE SEQUENCE strict USING ordered;
		CREATE SEQUENCE mixed USING scrambled; CREATE SEQUENCE today USING daily; CREATE SEQUENCE narrow MAXVALUE 100;
		CREATE SEQUENCE old_name; CREATE SEQUENCE rekeyed USING scrambled WITH (bits = 20); CREATE SEQUENCE idle;
		CREATE SEQUENCE invoice USING keyed`)
	calls := []string{"nextval('plain')", "nextval('down')", "nextval('strict')", "nextval('mixed')", "nextval('today')", "nextval('narrow')",
		"nextval('invoice', 'acme')", "snowflake_id()"}
	all := issued{}
	all.draw(p, 10, calls...)
	var restore func()
	if store == "" {
		restore = backUpEmbedded(p)
	} else {
		restore = backUp(t, store)
	}

	p.exec("ALTER SEQUENCE narrow NO MAXVALUE")
	p.exec(`CREATE SCHEMA later; CREATE SEQUENCE later.plain INCREMENT 5; CREATE SEQUENCE later.mixed USING scrambled WITH (bits = 16);
		ALTER SEQUENCE old_name RENAME TO new_name; DROP SEQUENCE rekeyed; CREATE SEQUENCE rekeyed USING scrambled WITH (bits = 16);
		CREATE SEQUENCE passing; CREATE SEQUENCE later.invoice USING keyed`)
	p.exec("SELECT nextval('passing'); DROP SEQUENCE passing")
	calls = append(calls, "nextval('later.plain')", "nextval('later.mixed')", "nextval('new_name')", "nextval('rekeyed')",
		"nextval('invoice', 'newcomer')", "nextval('later.invoice', 'acme')")
	all.draw(p, 5000, calls...)
	stop(p.node)
	restore()

	for range 2 {
		p.revive()
		p.wantStopped(append(calls, "nextval('idle')", "nextval('unheard_of')", "setval('plain', 1000000)")...)
	}
	wantText(t, seqwire(t, "recover", p.URL(), "--dry-run").ok(t), "is stopped", "heard from", "nothing was changed")
	p.wantStopped(calls...)

	wantText(t, seqwire(t, "recover", p.URL()).ok(t), "Recovered")
	all.draw(p, 5000, calls...)
	wantEqual(t, "a sequence that lost nothing", p.get("nextval('idle')"), 1)
	wantError(t, p.conn, "42P01", "SELECT nextval('passing')")
	p.revive()
	all.draw(p, 10, calls...)

	// The same backup once more loses the recovery too.
	stop(p.node)
	restore()
	p.revive()
	p.wantStopped(calls...)
	seqwire(t, "recover", p.URL()).ok(t)
	all.draw(p, 5000, calls...)
	all.wantDistinct(t)
}

func testRestoreUnderRunningNodes(t *testing.T) {
	store := postgresStore(t)
	web := startSite(t, "--store", store)
	a, b := &peer{node: web.node}, startPeer(t, store)
	a.reconnect()
	a.exec("CREATE SEQUENCE s; CREATE SEQUENCE quiet")
	calls, all := []string{"nextval('s')", "nextval('quiet')", "snowflake_id()"}, issued{}
	all.draw(a, 1, calls...)
	restore := backUp(t, store)
	b.exec("CREATE SEQUENCE later")
	calls = append(calls, "nextval('later')")
	all.draw(b, 20_000, calls...)
	restore()

	// The first node has lost no range, and stops although it holds some.
	web.waitForStatus("/readyz", http.StatusServiceUnavailable, "seqwire recover")
	a.wantStopped(calls...)
	b.waitForLog("the store has lost writes")
	b.wantStopped(calls...)
	wantText(t, web.get("/metrics", http.StatusOK), "seqwire_stopped 1")
	for _, path := range []string{"/api/segment/get/s", "/api/snowflake/get/x"} {
		answer, err := web.request(http.MethodGet, path, nil)
		must(t, err)
		wantText(t, answer.body, "went backward")
	}
	newcomer := startPeer(t, store)
	newcomer.wantStopped(calls...)

	wantEqual(t, "nodes heard from", strings.Count(seqwire(t, "recover", newcomer.URL()).ok(t), "heard from"), 3)
	for _, p := range []*peer{a, b, newcomer} {
		all.draw(p, 20_000, calls...)
	}
	all.wantDistinct(t)
	web.waitForStatus("/readyz", http.StatusOK, "")
	wantText(t, web.get("/metrics", http.StatusOK), "seqwire_stopped 0")
}

// A node without evidence takes the restored record past the lost one in every
// respect, so that the record shows nothing.
func testAnotherNodeStartsFirst(t *testing.T) {
	store := postgresStore(t)
	a := startPeer(t, store, "--max-step", "1000")
	a.exec("CREATE SEQUENCE s; CREATE SEQUENCE other")
	a.draw("nextval('s')", 10)
	restore := backUp(t, store)
	a.draw("nextval('s')", 3000)
	a.Kill()
	restore()

	b := startPeer(t, store, "--max-step", "1000")
	b.exec("ALTER SEQUENCE s CACHE 2")
	highest := slices.Max(b.draw("nextval('s')", 20_000))
	a.revive()
	a.wantStopped("nextval('s')", "nextval('other')")
	_, _ = b.awaitError("XX001", "snowflake_id()")
	b.wantStopped("nextval('s')")
	seqwire(t, "recover", b.URL()).ok(t)
	wantAbove(t, "after the recovery", a.get("nextval('s')"), highest)
}

func testMissingNodeReturns(t *testing.T) {
	store := postgresStore(t)
	a := startPeer(t, store)
	a.exec("CREATE SEQUENCE s")
	all := issued{}
	all.draw(a, 10, "nextval('s')")
	restore := backUp(t, store)

	// These two are unknown to the backup.
	near, far := startPeer(t, store), startPeer(t, store)
	all.draw(a, 5000, "nextval('s')")
	all.draw(near, 5000, "nextval('s')")
	far.exec("SELECT setval('s', 5000000)")
	all.draw(far, 5000, "nextval('s')")
	for _, p := range []*peer{a, near, far} {
		p.Stop()
	}
	restore()

	a.revive()
	refusal := seqwire(t, "recover", a.URL(), "--gap", "100000")
	refusal.fails(t, "2 of 3 nodes", "--force")
	wantText(t, refusal.out, near.Addr, far.Addr, "joined after the backup")
	a.wantStopped("nextval('s')")
	wantText(t, seqwire(t, "recover", a.URL(), "--gap", "100000", "--force").ok(t), "Moved public.s")
	all.draw(a, 5000, "nextval('s')")

	// The gap covered the first one's evidence, but not the second's.
	near.revive()
	all.draw(near, 5000, "nextval('s')")
	all.draw(a, 5000, "nextval('s')")
	far.revive()
	far.wantStopped("nextval('s')")
	_, _ = a.awaitError("XX001", "snowflake_id()")
	seqwire(t, "recover", a.URL()).ok(t)
	wantAbove(t, "after the second recovery", near.get("nextval('s')"), 5_005_000)
	all.wantDistinct(t)
}

func testDeliberateChangesAreNoEvidence(t *testing.T) {
	store := postgresStore(t)
	peers := startPeers(t, 2, store)
	a, b := peers[0], peers[1]
	a.exec("CREATE SEQUENCE back; CREATE SEQUENCE restarted; CREATE SEQUENCE ring MAXVALUE 7000 CYCLE; CREATE SEQUENCE again; CREATE SEQUENCE gone")
	issued{}.draw(a, 5000, "nextval('back')", "nextval('restarted')", "nextval('ring')", "nextval('again')", "nextval('gone')")
	a.Stop()
	b.exec("SELECT setval('back', 5); ALTER SEQUENCE restarted RESTART; DROP SEQUENCE again, gone")
	b.exec("CREATE SEQUENCE again")
	b.draw("nextval('ring')", 2500)

	a.revive()
	wantEqual(t, "after setval", a.get("nextval('back')"), 6)
	wantEqual(t, "after RESTART", a.get("nextval('restarted')"), 1)
	wantEqual(t, "after DROP and CREATE", a.get("nextval('again')"), 1)
	wantAbove(t, "where the cycle began", 1000, a.get("nextval('ring')"))
	a.exec("SELECT setval('back', 2)")
	a.revive()
	wantEqual(t, "after its own setval", a.get("nextval('back')"), 3)

	// A backup that lacks nothing is no loss either.
	a.Stop()
	b.Stop()
	backUp(t, store)()
	a.revive()
	wantEqual(t, "after a complete restore", a.get("nextval('back')"), 4)
}

func testOneRecordPutBack(t *testing.T) {
	store := postgresStore(t)
	admin, p := connect(t, store), startPeer(t, store)
	p.exec("CREATE SEQUENCE s USING ordered")
	p.get("nextval('s')")
	mustExec(t, admin, "CREATE TABLE backup AS SELECT * FROM seqwire_store.records WHERE key LIKE 'sequences/%'")
	for range 20 {
		p.get("nextval('s')")
	}
	p.Kill()
	mustExec(t, admin, "DELETE FROM seqwire_store.records WHERE key LIKE 'sequences/%'; INSERT INTO seqwire_store.records SELECT * FROM backup")
	p.revive()
	p.wantStopped("nextval('s')", "snowflake_id()")
	seqwire(t, "recover", p.URL()).ok(t)
	wantEqual(t, "after the recovery", p.get("nextval('s')"), 22)
}

// Each migration gives a name to a sequence that goes on where its first holder
// stood. If the first holder kept the name, it would repeat the other's values.
func testNamesThatChangedHands(t *testing.T) {
	store := postgresStore(t)
	p := startPeer(t, store, "--max-step", "1000")
	p.exec(`CREATE SEQUENCE replaced; CREATE SEQUENCE replacement START 3000;
		CREATE SEQUENCE successor START 3000; CREATE SEQUENCE retired;
		CREATE SEQUENCE swapped; CREATE SEQUENCE spare START 3000 USING ordered;
		CREATE SCHEMA live; CREATE SEQUENCE live.s; CREATE SCHEMA staged; CREATE SEQUENCE staged.s START 3000`)
	calls, all := []string{"nextval('replaced')", "nextval('retired')", "nextval('swapped')", "nextval('live.s')"}, issued{}
	all.draw(p, 10, calls...)
	restore := backUp(t, store)
	p.exec(`DROP SEQUENCE replaced; ALTER SEQUENCE replacement RENAME TO replaced;
		ALTER SEQUENCE retired RENAME TO archived; ALTER SEQUENCE successor RENAME TO retired;
		ALTER SEQUENCE swapped RENAME TO passing; ALTER SEQUENCE spare RENAME TO swapped; ALTER SEQUENCE passing RENAME TO spare;
		ALTER SCHEMA live RENAME TO former; ALTER SCHEMA staged RENAME TO live`)
	all.draw(p, 1000, calls...)
	p.Kill()
	restore()

	p.revive()
	seqwire(t, "recover", p.URL()).ok(t)
	all.draw(p, 5000, calls...)
	all.wantDistinct(t)
	for _, first := range []string{"archived", "spare", "former.s"} {
		wantAbove(t, "the start of the other sequence", 3000, p.get("nextval('"+first+"')"))
	}
}

// Each node has drawn from only one of the two sequences that had the name. The
// first to repair must not take the old one for the new, since the second renames it.
func testNameThatTwoNodesKnowApart(t *testing.T) {
	store := postgresStore(t)
	peers := startPeers(t, 2, store)
	a, b := peers[0], peers[1]
	b.exec("CREATE SEQUENCE s")
	b.get("nextval('s')")
	a.exec("SELECT last_value FROM s")
	restore := backUp(t, store)
	b.exec("ALTER SEQUENCE s RENAME TO archived")
	a.exec("CREATE SEQUENCE s START 5000")
	last := a.get("nextval('s')")
	a.Stop()
	b.Stop()
	restore()

	a.revive()
	b.revive()
	seqwire(t, "recover", a.URL()).ok(t)
	wantAbove(t, "the new sequence", b.get("nextval('s')"), last)
	wantAbove(t, "the start of the new sequence", 5000, b.get("nextval('archived')"))
}

// The gap covers every value that the missing node drew, but under the wrong name.
func testMissingNodeKnowsOfARename(t *testing.T) {
	store := postgresStore(t)
	peers := startPeers(t, 2, store)
	a, b := peers[0], peers[1]
	a.exec("CREATE SEQUENCE s; CREATE SEQUENCE successor START 5000000; CREATE SEQUENCE other")
	restore := backUp(t, store)
	issued{}.draw(a, 5000, "nextval('other')")
	a.Stop()
	b.get("nextval('s')")
	b.exec("ALTER SEQUENCE s RENAME TO archived; ALTER SEQUENCE successor RENAME TO s")
	last := b.get("nextval('s')")
	b.Stop()
	restore()

	a.revive()
	seqwire(t, "recover", a.URL(), "--gap", "100000", "--force").ok(t)
	b.revive()
	b.wantStopped("nextval('s')")
	seqwire(t, "recover", a.URL()).ok(t)
	wantAbove(t, "the sequence that has the name", a.get("nextval('s')"), last)
}

// The node dies before its count covers the draws, so only its note of the
// dropped sequence shows the loss.
func testDropJustBeforeACrash(t *testing.T) {
	p := &peer{node: startNode(t)}
	p.reconnect()
	p.exec("CREATE SEQUENCE s")
	all := issued{}
	all.draw(p, 10, "nextval('s')")
	path := filepath.Join(p.DataDir, "store.db")
	p.signal(syscall.SIGSTOP)
	backup, err := os.ReadFile(path)
	must(t, err)
	p.signal(syscall.SIGCONT)
	all.draw(p, 5000, "nextval('s')")
	p.exec("DROP SEQUENCE s")
	p.Kill()
	must(t, os.WriteFile(path, backup, 0o600))

	p.revive()
	p.wantStopped("nextval('s')")
	seqwire(t, "recover", p.URL()).ok(t)
	all.draw(p, 5000, "nextval('s')")
	all.wantDistinct(t)
}

func testRecoverBesideReleasedNode(t *testing.T) {
	store := postgresStore(t)
	released, err := testenv.StartSeqwire(testenv.Released(t), "--store", store)
	must(t, err)
	t.Cleanup(released.Close)
	old, p := &peer{node: &node{released, t}}, startPeer(t, store)
	old.reconnect()
	p.exec("CREATE SEQUENCE s")
	all := issued{}
	all.draw(old, 10, "nextval('s')")
	restore := backUp(t, store)
	all.draw(p, 20_000, "nextval('s')")
	all.draw(old, 20_000, "nextval('s')")
	restore()

	p.waitForLog("this node's evidence is in the store")
	refusal := seqwire(t, "recover", p.URL())
	refusal.fails(t, "--force")
	wantText(t, refusal.out, old.Addr, "keeps no evidence")
	seqwire(t, "recover", old.URL()).fails(t, "upgraded")
	seqwire(t, "recover", p.URL(), "--force", "--gap", "1000000").ok(t)
	all.draw(p, 20_000, "nextval('s')")
	all.draw(old, 20_000, "nextval('s')")
	all.wantDistinct(t)
}

func TestOnlyAnAdminRecovers(t *testing.T) {
	n := startNode(t, "--admin-users", "boss")
	seqwire(t, "recover", n.URL()).fails(t, "permission denied")
	admin := strings.Replace(n.URL(), "postgres@", "boss@", 1)
	wantError(t, connect(t, admin), "22023", `SELECT seqwire.recover('{"gap": -1}')`)
	wantText(t, seqwire(t, "recover", admin).ok(t), "not stopped", "Recovered")
}
