package standalone

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// TestDiskRefusesWrites stands a file size limit in for a full disk, which needs
// no privileges and fails the same system calls.
func TestDiskRefusesWrites(t *testing.T) {
	n := StartNode(t, "--max-step", "100")
	conn := Connect(t, n.URL())
	MustExec(t, conn, "CREATE SEQUENCE s")
	last := Value[int64](t, conn, "SELECT nextval('s')")
	limit := func(bytes uint64) {
		Must(t, unix.Prlimit(n.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	drawAbove := func() error {
		var v int64
		err := conn.QueryRow(t.Context(), "SELECT nextval('s')").Scan(&v)
		if err == nil && v <= last {
			t.Fatalf("%d came after %d", v, last)
		}
		last = max(last, v)
		return err
	}

	limit(0)
	var err error
	for i := 0; i < 1000 && err == nil; i++ {
		err = drawAbove()
	}
	if err == nil {
		t.Fatal("1,000 values were issued with no reservation written")
	}
	WantText(t, WantError(t, conn, "57P03", "SELECT nextval('s')").Detail, "file too large")

	limit(unix.RLIM_INFINITY)
	Eventually(t, drawAbove)
	n.Restart()
	conn = Connect(t, n.URL())
	Must(t, drawAbove())
}

func TestAFullDiskAtStartIsNotBlamedOnTheStore(t *testing.T) {
	flags := []string{"--store", SharedPostgres(t).URL(), "--namespace", "full-disk", "--data-dir", t.TempDir()}
	StartNode(t, flags...).Stop()
	limited := []string{"-c", `ulimit -f 0; exec "$@"`, "sh", Binary(t), "serve", "--listen", "127.0.0.1:0"}
	r := RunProgram(t, "", "sh", append(limited, flags...)...)
	r.Fails(t, "file too large")
	if strings.Contains(r.Err, "cannot be reached") {
		t.Error(r.Err)
	}
}
