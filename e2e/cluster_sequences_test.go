package e2e

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// testOnStore is what every kind of store must do for a healthy cluster.
func testOnStore(t *testing.T, store string) {
	// They race to make the store's schema, and share a host name and an address.
	peers := startPeers(t, 8, store)
	var workers []int64
	for _, p := range peers {
		workers = append(workers, p.worker())
	}
	wantSpaced(t, workers, 1)
	checkNodesView(t, peers, workers)
	for _, p := range peers[3:] {
		p.Stop()
	}
	peers = peers[:3]
	wantEqual(t, "nodes after five clean stops", peers[0].get("count(*) FROM seqwire.nodes"), 3)

	for _, check := range []func(*testing.T, []*peer){checkChanges, checkRemade, checkIncrement, checkSegmentsView} {
		check(t, peers)
	}
}

func checkNodesView(t *testing.T, peers []*peer, workers []int64) {
	for i, p := range peers {
		peers[0].awaitTrue(`SELECT live AND NOT drifted AND worker = $2 AND self = $3 AND ceiling > last_report
			AND last_report > now() - interval '1 minute' AND drift < interval '2 seconds'
			FROM seqwire.nodes WHERE address = $1`, p.Addr, workers[i], i == 0)
	}
	wantEqual(t, "host names", peers[0].get("count(DISTINCT host) FROM seqwire.nodes"), 1)
}

// change runs a statement that every node must have acknowledged. A node may
// miss the deadline on a busy machine, and that is waited out.
func change(peers []*peer, on int, sql string) {
	p := peers[on]
	p.t.Helper()
	p.warnings = nil
	p.exec(sql)
	if len(p.warnings) > 0 {
		p.t.Logf("%s: %q", sql, p.warnings)
		eventually(p.t, func() error {
			p.warnings = nil
			p.exec("CREATE SCHEMA barrier; CREATE SEQUENCE barrier.s")
			p.exec("DROP SCHEMA barrier CASCADE")
			if len(p.warnings) > 0 {
				return fmt.Errorf("%q", p.warnings)
			}
			return nil
		})
	}
}

// drawOnEach returns a value from each node, which then holds a range.
func drawOnEach(peers []*peer, sequence string) (values []int64) {
	for _, p := range peers {
		p.t.Helper()
		values = append(values, p.get("nextval('"+sequence+"')"))
	}
	return values
}

func checkChanges(t *testing.T, peers []*peer) {
	peers[0].exec("CREATE SEQUENCE s")
	wantSpaced(t, drawOnEach(peers, "s"), 1)

	change(peers, 1, "SELECT setval('s', 1000000)")
	wantAbove(t, "after setval", slices.Min(drawOnEach(peers, "s")), 1_000_000)

	change(peers, 2, "ALTER SEQUENCE s INCREMENT 7 RESTART 7000000")
	for _, p := range peers {
		if v := p.draw("nextval('s')", 2); v[0] < 7_000_000 || v[0]%7 != 0 || v[1] != v[0]+7 {
			t.Fatalf("after ALTER, %s gives %v", p.Addr, v)
		}
	}

	change(peers, 0, "ALTER SEQUENCE s RENAME TO renamed")
	for _, p := range peers {
		_, err := p.try("nextval('s')") // a statement that is already prepared
		wantEqual(t, "the old name", sqlstate(err), "42P01")
	}
	wantAbove(t, "after RENAME", slices.Min(drawOnEach(peers, "renamed")), 7_000_000)

	change(peers, 1, "DROP SEQUENCE renamed")
	for _, p := range peers {
		_, err := p.try("nextval('renamed')")
		wantEqual(t, "after DROP", sqlstate(err), "42P01")
	}
}

func checkRemade(t *testing.T, peers []*peer) {
	peers[0].exec("CREATE SEQUENCE remade")
	for i, statements := range [][]string{
		{"DROP SEQUENCE remade", "CREATE SEQUENCE remade START 1000000"},
		{"BEGIN; DROP SEQUENCE remade; CREATE SEQUENCE remade START 2000000; COMMIT"},
	} {
		drawOnEach(peers, "remade")
		for _, sql := range statements {
			change(peers, 0, sql)
		}
		wantEqual(t, "the first value, on a node that held a range", peers[1].get("nextval('remade')"), int64(i+1)*1_000_000)
	}
}

// checkIncrement draws as Hibernate's pooled optimizer does, which takes each
// value to grant the 49 below it.
func checkIncrement(t *testing.T, peers []*peer) {
	peers[0].exec("CREATE SEQUENCE pooled INCREMENT 50")
	drawn := make([][]int64, len(peers))
	var all sync.WaitGroup
	for i, p := range peers {
		all.Go(func() {
			for range 10 {
				drawn[i] = append(drawn[i], p.draw("nextval('pooled')", 700)...)
			}
		})
	}
	all.Wait()
	values := slices.Concat(drawn...)
	wantEqual(t, "values", len(values), 7000*len(peers))
	wantSpaced(t, values, 50)
	for _, p := range peers {
		wantAbove(t, "last_value", p.get("last_value FROM pooled"), slices.Max(values)-1)
		wantAbove(t, "pg_sequences", p.get("last_value FROM pg_sequences WHERE sequencename = 'pooled'"), slices.Max(values)-1)
	}
}

func checkSegmentsView(t *testing.T, peers []*peer) {
	began := time.Now().Add(-time.Second)
	change(peers, 0, "CREATE SEQUENCE seen; COMMENT ON SEQUENCE seen IS 'for orders'")
	first := drawOnEach(peers, "seen")
	for i, p := range peers {
		type segment struct {
			Description                             string
			HighWater, Step, HeldLast, Held, Issued int64
			Fresh                                   bool
		}
		rows, _ := p.conn.Query(t.Context(), `SELECT description, high_water, step, held_last, held, issued, updated_at >= $1
			FROM seqwire.segments WHERE name = 'seen'`, began)
		got, err := pgx.CollectExactlyOneRow(rows, pgx.RowToStructByPos[segment])
		must(t, err)
		wantEqual(t, "seqwire.segments", got, segment{"for orders", 3000, 1000, first[i] + 999, 999, 1, true})
	}
}

func testLaggingNode(t *testing.T) {
	peers := startPeers(t, 2, postgresStore(t))
	a, b := peers[0], peers[1]
	a.exec("CREATE SEQUENCE s; CREATE SEQUENCE dropped")
	drawOnEach(peers, "s")
	drawOnEach(peers, "dropped")

	b.signal(syscall.SIGSTOP)
	a.warnings = nil
	a.exec("SELECT setval('s', 1000000)")
	wantEqual(t, "warnings", len(a.warnings), 1)
	wantText(t, a.warnings[0], "not acknowledged by", b.Addr)
	a.exec("DROP SEQUENCE dropped")
	a.awaitTrue("SELECT NOT live FROM seqwire.nodes WHERE address = $1", b.Addr)

	b.signal(syscall.SIGCONT)
	b.awaitTrue("SELECT nextval('s') > 1000000 AND to_regclass('dropped') IS NULL")
	a.awaitTrue("SELECT live AND NOT drifted FROM seqwire.nodes WHERE address = $1", b.Addr)
}

func testNamespaces(t *testing.T) {
	store := postgresStore(t)
	red := startPeer(t, store, "--namespace", "red", "--worker-id", "1")
	blue := startPeer(t, store, "--namespace", "blue", "--worker-id", "1")
	red.exec("CREATE SEQUENCE s")
	wantEqual(t, "in red", red.get("nextval('s')"), 1)
	wantError(t, blue.conn, "42P01", "SELECT nextval('s')")
	blue.exec("CREATE SEQUENCE s")
	wantEqual(t, "in blue", blue.get("nextval('s')"), 1)
	wantEqual(t, "nodes in blue", blue.get("count(*) FROM seqwire.nodes"), 1)
	wantEqual(t, "on a second red node", startPeer(t, store, "--namespace", "red").get("nextval('s')"), 1001)
	refusedStart(t, []string{"--store", store, "--namespace", "a/b"}, "namespace")
}

func testUnsafeStore(t *testing.T) {
	store := testenv.Start(t, testenv.StartRedis, testenv.Options{Settings: map[string]string{"appendfsync": "everysec"}}).URL()
	refusedStart(t, []string{"--store", store}, "appendfsync", "--unsafe-store")
	p := startPeer(t, store, "--unsafe-store")
	p.exec("CREATE SEQUENCE s")
	wantEqual(t, "the first value", p.get("nextval('s')"), 1)
}

// Only the node that reserved last may give its range back.
func testStopTogether(t *testing.T) {
	peers := startPeers(t, 2, postgresStore(t))
	peers[0].exec("CREATE SEQUENCE s")
	wantEqual(t, "the second node's first value", drawOnEach(peers, "s")[1], 1001)
	peers[0].Stop()
	peers[1].Stop()
	peers[0].restart()
	peers[0].reconnect()
	wantEqual(t, "after both have stopped", peers[0].get("nextval('s')"), 1002)
}

func testDrainingNode(t *testing.T) {
	peers := startPeers(t, 2, postgresStore(t), "--drain-timeout", "10m")
	a, b := peers[0], peers[1]
	a.exec("BEGIN")
	a.signal(syscall.SIGTERM)
	eventually(t, func() error {
		if tryConnect(t, a.URL()) == nil {
			return fmt.Errorf("%s takes connections", a.Addr)
		}
		return nil
	})
	wantFailover(t, a, b)
	a.get("snowflake_id()") // its open transaction goes on
	a.exec("COMMIT")
	a.waitForLog("msg=stopped")
}

// wantFailover checks that pgx and libpq pass over one node to reach another.
func wantFailover(t *testing.T, from, to *peer) {
	t.Helper()
	const self = "SELECT address FROM seqwire.nodes WHERE self"
	wantEqual(t, "the node that pgx reaches", value[string](t, connect(t, anyOf(from, to)), self), to.Addr)
	wantEqual(t, "the node that psql reaches", psql(t, anyOf(from, to), "-c", self).ok(t), to.Addr+"\n")
}
