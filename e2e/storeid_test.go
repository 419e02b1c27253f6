package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// On a store other than its own, a node would know no sequence, and the next
// migration would start each of them again.
func TestDataDirectoryKeepsToItsStore(t *testing.T) {
	url := sharedPostgres(t).NewDatabase(t)
	const draw = "SELECT nextval('orders')"
	migrate := func(n *node) int64 {
		conn := connect(t, n.URL())
		mustExec(t, conn, "CREATE SEQUENCE IF NOT EXISTS orders")
		return value[int64](t, conn, draw)
	}
	n := startNode(t)
	refused := func(why string, flags ...string) {
		t.Helper()
		n.SetFlags(flags...)
		if err := n.Restart(); err == nil {
			t.Fatalf("%s: the node started, and issued %d", why, migrate(n))
		} else {
			wantText(t, err.Error(), "store-id.json")
		}
	}
	resumes := func(after int64, flags ...string) {
		t.Helper()
		n.SetFlags(flags...)
		n.restart()
		if got := migrate(n); got <= after {
			t.Fatalf("issued %d after %d", got, after)
		}
	}
	forget := func() { must(t, os.Remove(filepath.Join(n.DataDir, "store-id.json"))) }

	last := migrate(n)
	refused("embedded, then shared", "--store", url)
	resumes(last)

	forget()
	resumes(0, "--store", url)
	last = migrate(n)
	refused("--store left out")
	refused("another namespace", "--store", url, "--namespace", "typo")
	resumes(last, "--store", strings.Replace(url, "postgres://", "postgresql://", 1), "--namespace", "default")

	mustExec(t, connect(t, url), "TRUNCATE seqwire_store.records")
	refused("wiped", "--store", url)
	refused("rebuilt into a store that has its own ID", "--rebuild-store")
	forget()
	resumes(0, "--store", url)
}

func TestWipedStoreIsRebuiltFromTheEvidence(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"embedded": "", "shared": postgresStore(t)} {
		t.Run(name, func(t *testing.T) {
			var flags []string
			if store != "" {
				flags = []string{"--store", store}
			}
			p := &peer{node: startNode(t, flags...)}
			p.reconnect()
			p.exec("CREATE SCHEMA app; CREATE SEQUENCE app.plain; CREATE SEQUENCE mixed USING scrambled WITH (bits = 12); CREATE SEQUENCE invoice USING keyed")
			calls, all := []string{"nextval('app.plain')", "nextval('mixed')", "nextval('invoice', 'acme')", "snowflake_id()"}, issued{}
			all.draw(p, 499, calls...)
			p.Kill()
			if store != "" {
				mustExec(t, connect(t, store), "DROP SCHEMA seqwire_store CASCADE")
			} else {
				must(t, errors.Join(os.Remove(filepath.Join(p.DataDir, "store.db")), os.Remove(filepath.Join(p.DataDir, "store.created"))))
			}
			wantText(t, fmt.Sprint(p.Restart()), "--rebuild-store")

			p.SetFlags(append(flags, "--rebuild-store")...)
			p.revive()
			p.wantStopped(calls...)
			seqwire(t, "recover", p.URL()).ok(t)
			wantEqual(t, "the next invoice", p.get("nextval('invoice', 'acme')"), 501)
			all.draw(p, 499, calls...)
			all.wantDistinct(t)

			// The released version leaves such a directory.
			p.Stop()
			logs, err := filepath.Glob(filepath.Join(p.DataDir, "evidence-*.log"))
			must(t, err)
			must(t, os.Remove(logs[0]))
			wantText(t, fmt.Sprint(p.Restart()), "needs a data directory with evidence")
		})
	}
}
