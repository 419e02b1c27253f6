package e2e

import (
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
	forget()
	resumes(0, "--store", url)
}
