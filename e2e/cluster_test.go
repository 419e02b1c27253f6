package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// clusterLanes is how many of TestCluster's subtests run at once. They mostly
// wait, so it is more than -parallel would allow on a small machine.
const clusterLanes = 6

func TestCluster(t *testing.T) {
	var lanes errgroup.Group
	lanes.SetLimit(clusterLanes)
	for _, test := range []struct { // the slowest first
		name string
		run  func(*testing.T)
	}{
		{"on each store", testEachStore},
		{"a stopped node is named", testLaggingNode},
		{"a store that hangs", func(t *testing.T) { testOutage(t, (*testenv.Link).Stall) }},
		{"a store that is down", func(t *testing.T) { testOutage(t, (*testenv.Link).Cut) }},
		{"a store that is put back", testStorePutBack},
		{"a store that is wiped", testStoreWiped},
		{"clock drift", testClockDrift},
		{"a paused node loses its worker", testWorkerTakeover},
		{"a restart with the store down", testRestartOnCachedWorker},
		{"a first start with the store down", testStartWithoutStore},
		{"a pinned worker that is held", testPinnedWorker},
		{"a full pool", testFullPool},
		{"namespaces", testNamespaces},
		{"an unsafe store", testUnsafeStore},
		{"nodes that stop together", testStopTogether},
		{"a draining node is passed over", testDrainingNode},
	} {
		lanes.Go(func() error {
			t.Run(test.name, test.run)
			return nil
		})
	}
	must(t, lanes.Wait())
}

func testEachStore(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(emptyStores)) {
		t.Run(name, func(t *testing.T) { testOnStore(t, emptyStores[name](t)) })
	}
}

// emptyStores give the URL of a store that seqwire has never used.
var emptyStores = map[string]func(*testing.T) string{
	"postgres":  postgresStore,
	"etcd":      func(t *testing.T) string { return testenv.Start(t, testenv.StartEtcd, testenv.Options{}).URL() },
	"mariadb":   func(t *testing.T) string { return testenv.Start(t, testenv.StartMariaDB, testenv.Options{}).URL() },
	"zookeeper": func(t *testing.T) string { return testenv.Start(t, testenv.StartZooKeeper, testenv.Options{}).URL() },
	"redis":     func(t *testing.T) string { return testenv.Start(t, testenv.StartRedis, testenv.Options{}).URL() },
}

func postgresStore(t *testing.T) string { return sharedPostgres(t).NewDatabase(t) }

// linkedStore returns an empty store's URL, directly and over a link.
func linkedStore(t *testing.T) (direct, linked string, link *testenv.Link) {
	direct, link = postgresStore(t), testenv.NewLink(t, sharedPostgres(t).Addr)
	return direct, link.Via(direct), link
}

// peer is a node with a connection to it.
type peer struct {
	*node
	conn     *pgx.Conn
	warnings []string
}

func startPeer(t *testing.T, store string, flags ...string) *peer {
	t.Helper()
	p := &peer{node: startNode(t, append([]string{"--store", store}, flags...)...)}
	p.reconnect()
	return p
}

// startPeers starts the nodes all at once.
func startPeers(t *testing.T, count int, store string, flags ...string) []*peer {
	t.Helper()
	binary(t)
	peers := make([]*peer, count)
	var all sync.WaitGroup
	for i := range peers {
		all.Go(func() { peers[i] = startPeer(t, store, flags...) })
	}
	all.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return peers
}

func (p *peer) reconnect() {
	p.t.Helper()
	cfg, err := pgx.ParseConfig(p.URL())
	must(p.t, err)
	cfg.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		if n.Severity == "WARNING" {
			p.warnings = append(p.warnings, n.Message)
		}
	}
	conn, err := pgx.ConnectConfig(p.t.Context(), cfg)
	must(p.t, err)
	p.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	p.conn = conn
}

func (p *peer) exec(sql string) {
	p.t.Helper()
	mustExec(p.t, p.conn, sql)
}

// try returns the value of an expression, or its error.
func (p *peer) try(expr string) (v int64, err error) {
	err = p.conn.QueryRow(p.t.Context(), "SELECT "+expr).Scan(&v)
	return v, err
}

func (p *peer) get(expr string) int64 {
	p.t.Helper()
	return value[int64](p.t, p.conn, "SELECT "+expr)
}

func (p *peer) draw(call string, count int) []int64 {
	p.t.Helper()
	return column[int64](p.t, p.conn, fmt.Sprintf("SELECT %s FROM generate_series(1, %d)", call, count))
}

func (p *peer) worker() int64 {
	p.t.Helper()
	return p.get("snowflake_worker(snowflake_id())")
}

// await returns the first value that an expression gives. Until then it may fail
// only in the way that tells a client to retry.
func (p *peer) await(expr string) (v int64) {
	p.t.Helper()
	eventually(p.t, func() (err error) {
		v, err = p.try(expr)
		if err != nil && sqlstate(err) != "57P03" {
			p.t.Fatalf("%s: %v", expr, err)
		}
		return err
	})
	return v
}

// awaitError evaluates an expression until it fails, which must be with the
// SQLSTATE. It returns the values that came before.
func (p *peer) awaitError(code, expr string) (values []int64, err error) {
	p.t.Helper()
	eventually(p.t, func() error {
		var v int64
		v, err = p.try(expr)
		if err != nil {
			return nil
		}
		values = append(values, v)
		return fmt.Errorf("%s gives %d", expr, v)
	})
	if sqlstate(err) != code {
		p.t.Fatalf("%s: got %v, want SQLSTATE %s", expr, err, code)
	}
	return values, err
}

// awaitTrue waits for a query's one value to be true.
func (p *peer) awaitTrue(sql string, args ...any) {
	p.t.Helper()
	eventually(p.t, func() error {
		var ok bool
		if err := p.conn.QueryRow(p.t.Context(), sql, args...).Scan(&ok); err != nil || ok {
			return err
		}
		return fmt.Errorf("false: %s with %v", sql, args)
	})
}

// refusedStart starts a node that must exit with each of the words.
func refusedStart(t *testing.T, flags []string, words ...string) {
	t.Helper()
	seqwire(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir()}, flags...)...).fails(t, words...)
}

// anyOf is a URL that tries the nodes in order.
func anyOf(peers ...*peer) string {
	var addrs []string
	for _, p := range peers {
		addrs = append(addrs, p.Addr)
	}
	return "postgres://postgres@" + strings.Join(addrs, ",") + "/seqwire"
}

// wantSpaced fails if any two of the values are less than distance apart.
func wantSpaced(t *testing.T, values []int64, distance int64) {
	t.Helper()
	sorted := slices.Sorted(slices.Values(values))
	for i := 1; i < len(sorted); i++ {
		if sorted[i]-sorted[i-1] < distance {
			t.Fatalf("%d and %d were both issued", sorted[i-1], sorted[i])
		}
	}
}

func wantAbove(t *testing.T, what string, got, bound int64) {
	t.Helper()
	if got <= bound {
		t.Fatalf("%s: got %d, want more than %d", what, got, bound)
	}
}
