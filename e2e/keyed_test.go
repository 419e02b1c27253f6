package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// oddKey has what SQL, JSON, paths, URLs and formats give a meaning to.
const oddKey = `../a'b"\ %2F{year}<é>&x`

func joined(t *testing.T, conn *pgx.Conn, sql string, args ...any) string {
	t.Helper()
	return strings.Join(column[string](t, conn, sql, args...), " ")
}

func keysOf(t *testing.T, conn *pgx.Conn, sequence string) string {
	t.Helper()
	return joined(t, conn, "SELECT key || '=' || last_value FROM seqwire.keys($1) ORDER BY key", sequence)
}

func TestKeyed(t *testing.T) {
	t.Parallel()
	addr, release, err := testenv.ReservePort()
	must(t, err)
	t.Cleanup(release)
	n := startNode(t, "--admin-users", "postgres", "--http", addr)
	admin, app := connect(t, n.URL()), connect(t, strings.Replace(n.URL(), "postgres@", "app@", 1))
	mustExec(t, admin, "CREATE SEQUENCE plain")

	t.Run("invoices", func(t *testing.T) {
		mustExec(t, admin, `CREATE SEQUENCE invoice USING keyed WITH (reset = 'year', timezone = 'Europe/Berlin', format = 'INV-{year}-{number:6}')`)
		// A key that stands in a later year stays there, whatever today is.
		mustExec(t, admin, "SELECT seqwire.set_key('invoice', 'acme', 0, '2999-05-22'), seqwire.set_key('invoice', 'old', 70, '2001-12-31')")
		wantEqual(t, "nextval", value[int64](t, app, "SELECT nextval('invoice', 'acme')"), 1)
		wantEqual(t, "nextlabel", value[string](t, app, "SELECT nextlabel('invoice', 'acme')"), "INV-2999-000002")
		for range 2 {
			wantEqual(t, "with a token", value[string](t, app, "SELECT nextlabel($1, $2, $3)", "invoice", "acme", "order-81"), "INV-2999-000003")
		}
		wantEqual(t, "nextval with the token", value[int64](t, app, "SELECT nextval('invoice', 'acme', 'order-81')"), 3)
		wantEqual(t, "a new year", value[int64](t, app, "SELECT nextval('invoice', 'old')"), 1)
		wantEqual(t, "an odd key", value[int64](t, app, "SELECT nextval('invoice', $1)", oddKey), 1)
		wantEqual(t, "keys", keysOf(t, admin, "invoice"), oddKey+"=1 acme=3 old=1")
		wantEqual(t, "the last label", value[string](t, admin, "SELECT last_label || ' ' || day::text FROM seqwire.keys('invoice') WHERE key = 'acme'"), "INV-2999-000003 2999-05-22")
		wantEqual(t, "remove", joined(t, admin, "SELECT seqwire.remove_key('invoice', 'old')::text FROM generate_series(1, 2)"), "true false")
		wantEqual(t, "advance", value[int64](t, admin, "SELECT seqwire.advance_key('invoice', 'acme', 2)"), 3)
		mustExec(t, admin, "ALTER SEQUENCE invoice RENAME TO bill")
		wantEqual(t, "after a rename", keysOf(t, admin, "bill"), oddKey+"=1 acme=3")
	})

	t.Run("refusals", func(t *testing.T) {
		mustExec(t, admin, "CREATE SEQUENCE r USING keyed WITH (max_keys = 1); SELECT nextval('r', 'a')")
		for sql, code := range map[string]string{
			"SELECT nextval('r')":                                  "42809",
			"SELECT setval('r', 5)":                                "42809",
			"SELECT nextval('plain', 'a')":                         "42809",
			"SELECT * FROM seqwire.keys('plain')":                  "42809",
			"SELECT nextval('r', '')":                              "22023",
			"SELECT nextval('r', repeat('k', 257))":                "54000",
			"SELECT nextval('r', 'b')":                             "54000",
			"SELECT seqwire.set_key('r', 'a', -1)":                 "22003",
			"SELECT seqwire.set_key('r', 'a', 1, 'infinity')":      "22008",
			"ALTER SEQUENCE r RESTART":                             "22023",
			"CREATE SEQUENCE x START 5 USING keyed":                "22023",
			"CREATE SEQUENCE x USING keyed WITH (reset = 'week')":  "22023",
			"CREATE TEMP SEQUENCE x USING keyed":                   "0A000",
			"SET TRANSACTION READ ONLY; SELECT nextlabel('r','a')": "25006",
		} {
			wantError(t, admin, code, sql)
		}
		for _, call := range []string{"seqwire.keys('r')", "seqwire.set_key('r', 'a', 0)", "seqwire.advance_key('r', 'a', 9)", "seqwire.remove_key('r', 'a')"} {
			wantError(t, app, "42501", "SELECT * FROM "+call)
		}
		wantEqual(t, "keys", keysOf(t, admin, "r"), "a=1")
	})

	t.Run("batches", func(t *testing.T) {
		mustExec(t, admin, "CREATE SEQUENCE b USING keyed; CREATE SEQUENCE c USING keyed")
		for i, v := range column[int64](t, app, "SELECT nextval('b', 'k' || g % 2) FROM generate_series(0, 599) g") {
			wantEqual(t, "a row of the batch", v, int64(i/2+1))
		}
		wantEqual(t, "mixed rows", psql(t, n.URL(), "-c", `SELECT t, nextlabel(s::regclass, k, t) FROM (VALUES
			('c', 'a', 'x'), ('c', NULL, 'y'), ('b', 'k0', 'x'), ('c', 'a', 'z'), ('c', 'a', 'x')) v (s, k, t)`).ok(t), "x|1\ny|\nx|301\nz|2\nx|1\n")

		// None of these may draw more than it returns.
		mustExec(t, app, "SELECT nextval('c', 'a') FROM generate_series(1, 100) LIMIT 2")
		mustExec(t, app, "SELECT * FROM (SELECT nextval('c', 'a') FROM generate_series(1, 100)) s LIMIT 1")
		wantError(t, app, "22023", "SELECT nextval('c', k) FROM unnest(ARRAY['a', '']) k")
		wantEqual(t, "two calls a row", psql(t, n.URL(), "-c", "SELECT nextval('c', 'a'), nextval('c', 'a') FROM generate_series(1, 2)").ok(t), "6|7\n8|9\n")
	})

	t.Run("transactions", func(t *testing.T) {
		mustExec(t, admin, "BEGIN; CREATE SEQUENCE tx USING keyed; SELECT seqwire.set_key('tx', 'gone', 5); ROLLBACK")
		mustExec(t, admin, "BEGIN; CREATE SEQUENCE tx USING keyed; SELECT nextval('tx', 'kept'); COMMIT")
		mustExec(t, admin, "BEGIN; SELECT nextval('tx', 'kept'); DROP SEQUENCE tx; ROLLBACK")
		wantEqual(t, "keys", keysOf(t, admin, "tx"), "kept=2")
		mustExec(t, admin, "DROP SEQUENCE tx; CREATE SEQUENCE tx USING keyed")
		wantEqual(t, "after DROP", value[int64](t, app, "SELECT nextval('tx', 'kept')"), 1)
	})

	t.Run("http", func(t *testing.T) {
		mustExec(t, admin, "CREATE SEQUENCE h USING keyed WITH (format = '{key}-{number:2}')")
		for _, c := range [][2]string{
			{"get/h?key=a", "200 1"},
			{"get/h?key=a&count=2", "200 2\n3"},
			{"label/h?key=a&token=x", "200 a-04"},
			{"label/public.h?key=a&token=x&token=y", "200 a-04\na-05"},
			{"label/h?key=" + url.QueryEscape(oddKey), "200 " + oddKey + "-01"},
			{"label/h?key=a%0Ab&count=2", "400 error"},
			{"get/h", "400 error"},
			{"get/h?key=a&tokn=x", "400 error"},
			{"get/h?key=a&token=x&count=2", "400 error"},
			{"get/h?key=%00", "400 error"},
			{"get/plain?key=a", "400 error"},
			{"get/none?key=a", "404 error"},
			{"get/h?key=a", "200 6"},
		} {
			response, err := (&http.Client{Timeout: patience}).Post("http://"+addr+"/api/keyed/"+c[0], "", nil)
			must(t, err)
			body, err := io.ReadAll(response.Body)
			must(t, err)
			response.Body.Close()
			got, _, _ := strings.Cut(fmt.Sprint(response.StatusCode, " ", string(body)), ":")
			wantEqual(t, c[0], got, c[1])
		}
	})

	t.Run("dump and import", func(t *testing.T) {
		mustExec(t, admin, "CREATE SEQUENCE many USING keyed; SELECT nextval('many', 'k' || g) FROM generate_series(1, 1100) g")
		seqwire(t, "dump", strings.Replace(n.URL(), "postgres@", "app@", 1)).fails(t, "permission denied")
		seqwire(t, "dump", "--plain", n.URL()).fails(t, "is keyed")
		dump := writeFile(t, "dump.sql", seqwire(t, "dump", n.URL()).ok(t))
		for name, move := range map[string]func(to string){
			"dump":   func(to string) { psql(t, to, "-f", dump).ok(t) },
			"import": func(to string) { seqwire(t, "import", "--from", n.URL(), to).ok(t) },
		} {
			target := startNode(t)
			conn := connect(t, target.URL())
			move(target.URL())
			for _, sequence := range []string{"bill", "many", "h"} {
				wantEqual(t, name+" of "+sequence, keysOf(t, conn, sequence), keysOf(t, admin, sequence))
			}
			wantEqual(t, "a retry after the "+name, value[string](t, conn, "SELECT nextlabel('bill', 'acme', 'order-81')"), "INV-2999-000003")
			mustExec(t, conn, "SELECT nextval('bill', 'acme')")
			move(target.URL())
			wantEqual(t, "after a second "+name, value[int64](t, conn, "SELECT nextval('bill', 'acme')"), 5)
		}
	})

	t.Run("import from a source that is issuing", func(t *testing.T) {
		target, stop := startNode(t), make(chan struct{})
		var drawing sync.WaitGroup
		defer drawing.Wait()
		defer close(stop)
		drawing.Go(func() {
			for {
				select {
				case <-stop:
					return
				case <-time.After(time.Millisecond):
					_, _ = app.Exec(t.Context(), "SELECT nextval('many', 'k1')")
				}
			}
		})
		eventually(t, func() error { // on a busy machine, the draws may pause for a whole import
			if r := seqwire(t, "import", "--from", n.URL(), "--only", "many", target.URL()); !strings.Contains(r.err, "still issuing") {
				return fmt.Errorf("the import gave %+v", r)
			}
			return nil
		})
		seqwire(t, "import", "--from", n.URL(), "--only", "many", "--key-gap", "50", target.URL()).ok(t)
		wantEqual(t, "after a gap", value[int64](t, connect(t, target.URL()), "SELECT nextval('many', 'k2')"), 52)
	})

	n.restart()
	wantEqual(t, "after kill -9", joined(t, connect(t, n.URL()), "SELECT nextlabel('bill', 'acme', t) FROM unnest(ARRAY['order-81', 'new']) t"),
		"INV-2999-000003 INV-2999-000004")
}

func TestKeyedBesideTheReleasedVersion(t *testing.T) {
	t.Parallel()
	store := postgresStore(t)
	current := startPeer(t, store)
	addr, release, err := testenv.ReservePort()
	must(t, err)
	t.Cleanup(release)
	old, err := testenv.StartSeqwire(testenv.Released(t), "--store", store, "--http", addr)
	must(t, err)
	t.Cleanup(old.Close)

	const create = `CREATE SEQUENCE invoice USING keyed WITH (reset = 'year', format = 'it''s {year}/{number}')`
	wantText(t, wantError(t, current.conn, "55000", create).Detail, old.Addr)
	old.Stop()
	mustExec(t, current.conn, create+"; SELECT seqwire.set_key('invoice', 'acme', 41, '2999-01-01')")

	// One that starts later refuses the sequence, serves the others, and rewrites the catalog.
	must(t, old.Restart())
	conn := connect(t, old.URL())
	wantError(t, conn, "42704", "SELECT nextval('invoice')")
	wantError(t, conn, "42704", "SELECT setval('invoice', 1)")
	wantError(t, conn, "42883", "SELECT nextval('invoice', 'acme')")
	mustExec(t, conn, "CREATE SEQUENCE plain; COMMENT ON SEQUENCE invoice IS 'by the old node'")
	wantEqual(t, "a plain sequence on the old node", value[int64](t, conn, "SELECT nextval('plain')"), 1)
	ready, err := (&http.Client{Timeout: patience}).Get("http://" + addr + "/readyz")
	must(t, err)
	ready.Body.Close()
	wantEqual(t, "/readyz of the old node", ready.StatusCode, http.StatusOK)

	current.restart()
	current.reconnect()
	wantEqual(t, "the next label", value[string](t, current.conn, "SELECT nextlabel('invoice', 'acme')"), "it's 2999/42")
}

func TestKeyedOnARestoredStore(t *testing.T) {
	t.Parallel()
	store := postgresStore(t)
	a, gone := startPeer(t, store), startPeer(t, store)
	a.exec("CREATE SEQUENCE invoice USING keyed; SELECT nextval('invoice', k, 'first') FROM unnest(ARRAY['acme', 'idle']) k")
	restore := backUp(t, store)
	a.exec("SELECT nextval('invoice', k) FROM unnest(ARRAY['acme', 'new', 'acme', 'last']) k")
	gone.exec("SELECT nextval('invoice', 'theirs') FROM generate_series(1, 7)")
	gone.Stop()
	restore()

	a.wantStopped("nextval('invoice', 'new')", "nextlabel('invoice', 'acme', 'first')", "nextval('invoice', 'never')")
	forced := []string{"recover", a.URL(), "--force", "--gap", "1000000"}
	wantText(t, seqwire(t, append(forced, "--dry-run")...).ok(t), "would refuse", "public.invoice")
	seqwire(t, forced...).fails(t, "public.invoice", "seqwire.advance_key", "--key-gap 0")
	a.exec("SELECT seqwire.advance_key('invoice', 'theirs', 7)")
	wantEqual(t, "keys during the stop", keysOf(t, a.conn, "invoice"), "acme=3 idle=1 last=1 new=1 theirs=7")
	a.wantStopped("nextval('invoice', 'theirs')")

	seqwire(t, append(forced, "--key-gap", "0")...).ok(t)
	wantEqual(t, "the next numbers", joined(t, a.conn, "SELECT nextlabel('invoice', k) FROM unnest(ARRAY['acme', 'new', 'theirs']) k"), "4 2 8")
	wantEqual(t, "a token of a key that lost nothing", a.get("nextval('invoice', 'idle', 'first')"), 1)

	// With no stop, a gap says that the evidence is gone.
	seqwire(t, forced...).fails(t, "--key-gap")
	seqwire(t, "recover", a.URL(), "--key-gap", "100", "--dry-run").ok(t)
	wantText(t, seqwire(t, "recover", a.URL(), "--key-gap", "100").ok(t), "skips 100 numbers")
	wantEqual(t, "after a gap", keysOf(t, a.conn, "invoice"), "acme=104 idle=101 last=101 new=102 theirs=108")
}

func TestDropDeletesTheKeys(t *testing.T) {
	t.Parallel()
	store := postgresStore(t)
	a, b, records := startPeer(t, store), startPeer(t, store), connect(t, store)
	const load = " USING keyed; SELECT nextval('s', 'k' || g) FROM generate_series(1, 50) g"
	a.exec("BEGIN; CREATE SEQUENCE s" + load + "; ROLLBACK")
	a.exec("CREATE SEQUENCE s" + load)
	a.exec("CREATE SEQUENCE kept USING keyed; SELECT nextval('kept', 'k1')")
	b.exec("SELECT nextval('s', 'k1'); DROP SEQUENCE s")
	eventually(t, func() error {
		if left := column[string](t, records, "SELECT key FROM seqwire_store.records WHERE key LIKE 'key%'"); len(left) != 2 {
			return fmt.Errorf("the store has %q, and should have one key and its count", left)
		}
		return nil
	})
	wantError(t, a.conn, "42P01", "SELECT nextval('s', 'k1')")
	wantEqual(t, "the other sequence", b.get("nextval('kept', 'k1')"), 2)
}

func TestNodesShareABusyKey(t *testing.T) {
	t.Parallel()
	store := postgresStore(t)
	peers := []*peer{startPeer(t, store), startPeer(t, store), startPeer(t, store)}
	peers[0].exec("CREATE SEQUENCE s USING keyed")
	const clients, draws = 12, 40
	var g errgroup.Group
	numbers := make([]int64, clients*draws)
	for i := range clients {
		conn := connect(t, peers[i%len(peers)].URL())
		g.Go(func() (err error) {
			for j := 0; j < draws && err == nil; j++ {
				err = conn.QueryRow(t.Context(), "SELECT nextval('s', 'busy')").Scan(&numbers[i*draws+j])
			}
			return err
		})
	}
	must(t, g.Wait())
	slices.Sort(numbers)
	for i, n := range numbers {
		wantEqual(t, "the numbers in order", n, int64(i+1))
	}
}
