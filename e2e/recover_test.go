package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
		{"keys in tables", testRecoverFromKeys},
		{"delegated ranges", testRecoverDelegatedRanges},
		{"setval forward", testForwardMeansForward},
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

// With every data directory gone, nothing stops the cluster, and only the tables
// tell what was issued.
func testRecoverFromKeys(t *testing.T) {
	store := postgresStore(t)
	s := newShard(t, `CREATE TABLE orders (id bigserial PRIMARY KEY); CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY);
		CREATE TABLE refunds (id bigint DEFAULT nextval('orders_id_seq')); CREATE TABLE labels (id bigint DEFAULT nextval('orders_id_seq') * 1000)`, "--store", store)
	s.run(t, "install").ok(t)
	s.run(t, "adopt", "--all").ok(t)
	db := connect(t, s.proxied)
	mustExec(t, db, "ALTER SEQUENCE lines_id_seq RENAME TO renamed_seq")
	insert := func(table string, rows int) int64 {
		return slices.Max(column[int64](t, db, fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d) RETURNING id", table, rows)))
	}
	restore := backUp(t, store)
	insert("labels", 1)
	insert("orders", 1500)
	refund, line := insert("refunds", 1500), insert("lines", 1500)

	restore()
	s.node.waitForLog("the store has lost writes")
	db = connect(t, s.proxied)
	wantError(t, db, "XX001", "INSERT INTO orders DEFAULT VALUES")
	wantError(t, connect(t, s.direct), "XX001", "INSERT INTO orders DEFAULT VALUES")
	wantEqual(t, "a query that takes no ID", value[int](t, db, "SELECT count(*) FROM orders"), 1500)

	s.node.Kill()
	must(t, os.RemoveAll(s.node.DataDir))
	restore()
	s.node.restart()
	args := []string{"recover", s.node.URL(), "--database", s.direct, "--gap", "10"}
	wantText(t, seqwire(t, append(args, "--dry-run")...).ok(t), "not stopped", "would refuse", fmt.Sprint("to ", refund+10))
	seqwire(t, append(args, "--force")...).ok(t)
	db = connect(t, s.proxied)
	wantEqual(t, "the next order", insert("orders", 1), refund+11)
	wantEqual(t, "the next line", insert("lines", 1), line+11)
}

func testRecoverDelegatedRanges(t *testing.T) {
	store, shard := postgresStore(t), sharedPostgres(t).NewDatabase(t)
	db, p := connect(t, shard), startPeer(t, store)
	mustExec(t, db, "CREATE TABLE orders (id bigserial PRIMARY KEY)")
	p.exec("CREATE SEQUENCE orders_id_seq")
	restore := backUp(t, store)
	seqwire(t, "delegate", p.URL(), "--database", shard, "--all", "--range", "50000").ok(t)
	end := value[int64](t, db, "SELECT max_value FROM pg_sequences")

	p.Kill()
	restore()
	p.revive()
	p.wantStopped("seqwire.reserve('orders_id_seq', 10)")
	seqwire(t, "recover", p.URL()).ok(t)
	wantAbove(t, "by the evidence", p.get("nextval('orders_id_seq')"), end)
	wantText(t, wantError(t, p.conn, "55000", "SELECT setval('orders_id_seq', 1)").Message, "hold ranges")

	p.Stop()
	must(t, os.RemoveAll(p.DataDir))
	restore()
	p.revive()
	seqwire(t, "recover", p.URL(), "--force", "--database", shard).ok(t)
	wantEqual(t, "by the database's bounds", p.get("nextval('orders_id_seq')"), end+1)
}

func testForwardMeansForward(t *testing.T) {
	peers := startPeers(t, 2, postgresStore(t))
	a, b := peers[0], peers[1]
	a.exec("CREATE SEQUENCE s; CREATE SEQUENCE today USING daily")
	all := issued{}
	for _, move := range []string{"SELECT setval('s', %d)", "SELECT setval('s', %d, false)", "ALTER SEQUENCE s RESTART %d"} {
		all.draw(a, 1, "nextval('s')")
		all.draw(b, 3000, "nextval('s')")
		moved := psql(t, a.URL(), "-c", fmt.Sprintf(move, a.get("nextval('s')")+1000))
		moved.ok(t)
		wantText(t, moved.err, "NOTICE", "was moved forward")
		all.draw(a, 3000, "nextval('s')")
	}
	all.wantDistinct(t)

	for _, target := range []int64{1_000_000, 5} {
		moved := psql(t, a.URL(), "-c", fmt.Sprintf("SELECT setval('s', %d)", target))
		wantEqual(t, "notices", moved.err, "")
		wantEqual(t, "after an exact setval", b.get("nextval('s')"), target+1)
	}

	a.exec("SELECT setval('today', nextval('today') + 100)")
	wantEqual(t, "warnings about today", len(a.warnings), 0)
	a.exec("SELECT setval('today', 9999010100001)")
	wantText(t, strings.Join(a.warnings, "\n"), "9999-01-01", "ahead")
}

func TestOnlyAnAdminRecovers(t *testing.T) {
	n := startNode(t, "--admin-users", "boss")
	seqwire(t, "recover", n.URL()).fails(t, "permission denied")
	admin := strings.Replace(n.URL(), "postgres@", "boss@", 1)
	wantError(t, connect(t, admin), "22023", `SELECT seqwire.recover('{"gap": -1}')`)
	wantText(t, seqwire(t, "recover", admin).ok(t), "not stopped", "Recovered")
}
