package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// On a store other than its own, a node would know no sequence, and the next
// migration would start each of them again.
func TestDataDirectoryKeepsToItsStore(t *testing.T) {
	url := SharedPostgres(t).NewDatabase(t)
	const draw = "SELECT nextval('orders')"
	migrate := func(n *Node) int64 {
		conn := Connect(t, n.URL())
		MustExec(t, conn, "CREATE SEQUENCE IF NOT EXISTS orders")
		return Value[int64](t, conn, draw)
	}
	n := StartNode(t)
	refused := func(why string, flags ...string) {
		t.Helper()
		n.SetFlags(flags...)
		if err := n.Seqwire.Restart(); err == nil {
			t.Fatalf("%s: the node started, and issued %d", why, migrate(n))
		} else {
			WantText(t, err.Error(), "store-id.json")
		}
	}
	resumes := func(after int64, flags ...string) {
		t.Helper()
		n.SetFlags(flags...)
		n.Restart()
		if got := migrate(n); got <= after {
			t.Fatalf("issued %d after %d", got, after)
		}
	}
	forget := func() { Must(t, os.Remove(filepath.Join(n.DataDir, "store-id.json"))) }

	last := migrate(n)
	refused("embedded, then shared", "--store", url)
	resumes(last)

	forget()
	resumes(0, "--store", url)
	last = migrate(n)
	refused("--store left out")
	refused("another namespace", "--store", url, "--namespace", "typo")
	resumes(last, "--store", strings.Replace(url, "postgres://", "postgresql://", 1), "--namespace", "default")

	MustExec(t, Connect(t, url), "TRUNCATE seqwire_store.records")
	refused("wiped", "--store", url)
	refused("rebuilt into a store that has its own ID", "--rebuild-store")
	forget()
	resumes(0, "--store", url)
}

func TestWipedStoreIsRebuiltFromTheEvidence(t *testing.T) {
	t.Parallel()
	for name, store := range map[string]string{"embedded": "", "shared": PostgresStore(t)} {
		t.Run(name, func(t *testing.T) {
			var flags []string
			if store != "" {
				flags = []string{"--store", store}
			}
			p := &Peer{Node: StartNode(t, flags...)}
			p.Reconnect()
			p.Exec("CREATE SCHEMA app; CREATE SEQUENCE app.plain; CREATE SEQUENCE mixed USING scrambled WITH (bits = 12); CREATE SEQUENCE invoice USING keyed")
			calls, all := []string{"nextval('app.plain')", "nextval('mixed')", "nextval('invoice', 'acme')", "snowflake_id()"}, Issued{}
			all.Draw(p, 499, calls...)
			p.Kill()
			if store != "" {
				MustExec(t, Connect(t, store), "DROP SCHEMA seqwire_store CASCADE")
			} else {
				Must(t, errors.Join(os.Remove(filepath.Join(p.DataDir, "store.db")), os.Remove(filepath.Join(p.DataDir, "store.created"))))
			}
			WantText(t, fmt.Sprint(p.Seqwire.Restart()), "--rebuild-store")

			p.SetFlags(append(flags, "--rebuild-store")...)
			p.Revive()
			p.WantStopped(calls...)
			Seqwire(t, "recover", p.URL()).OK(t)
			WantEqual(t, "the next invoice", p.Get("nextval('invoice', 'acme')"), 501)
			all.Draw(p, 499, calls...)
			all.WantDistinct(t)

			// The released version leaves such a directory.
			p.Stop()
			logs, err := filepath.Glob(filepath.Join(p.DataDir, "evidence-*.notes"))
			Must(t, err)
			Must(t, os.Remove(logs[0]))
			WantText(t, fmt.Sprint(p.Seqwire.Restart()), "needs a data directory with evidence")
		})
	}
}
