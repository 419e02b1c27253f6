package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestFewDescriptorsLowerTheConnectionLimit(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		wrapper := writeFile(t, "limited", fmt.Sprintf("#!/bin/sh\nulimit -n 256\nexec '%s' \"$@\"\n", binary(t)))
		must(t, os.Chmod(wrapper, 0o700))
		s, err := testenv.StartSeqwire(wrapper, flags...)
		must(t, err)
		t.Cleanup(s.Close)
		n := &node{s, t}
		const room = 168
		wantText(t, n.Log(), "open files lowers --max-connections", fmt.Sprint("max_connections=", room))
		first := connect(t, n.URL())
		wantEqual(t, "the limit shown", value[string](t, first, "SHOW max_connections"), fmt.Sprint(room))

		// A burst, in which each client is let in or told why not.
		var burst []*rawClient
		for range 300 {
			c := dialRaw(t, n.Addr)
			c.send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "u"}})
			burst = append(burst, c)
		}
		var admitted []*rawClient
		for _, c := range burst {
			if replies := strings.Join(c.until("Ready"), "\n"); strings.HasSuffix(replies, "Ready I") {
				admitted = append(admitted, c)
			} else {
				wantText(t, replies, "FATAL 53300")
			}
		}
		wantEqual(t, "clients", 1+len(admitted), room)

		// Neither clients that do not read nor ones that never log in take more.
		for _, c := range admitted[:100] {
			c.send(&pgproto3.Query{String: "SELECT repeat('x', 100000) FROM generate_series(1, 1000000)"})
			c.until("Columns")
		}
		for range 30 {
			dialRaw(t, n.Addr)
		}
		_, err = pgx.Connect(t.Context(), n.URL())
		wantEqual(t, "one more", sqlstate(err), "53300")
		mustExec(t, first, "CREATE SEQUENCE s; SELECT nextval('s'), snowflake_id()")
		if log := n.Log(); strings.Contains(log, "too many open files") {
			t.Error(log)
		}
	})
}

func TestDescriptorLimitMayChangeWhileTheNodeRuns(t *testing.T) {
	n := startNode(t)
	must(t, unix.Prlimit(n.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 128, Max: 128}, nil))
	for range 56 {
		loginRaw(t, n.Addr, "any")
	}
	_, err := pgx.Connect(t.Context(), n.URL())
	wantEqual(t, "one more", sqlstate(err), "53300")
	wantText(t, n.Log(), "max_connections=56")
}

func TestGreedyQueriesFailAndIDsCarryOn(t *testing.T) {
	n := startNode(t, "--query-memory", "64")
	bystander := connect(t, n.URL())
	mustExec(t, bystander, "CREATE SEQUENCE s")
	var greedy []*rawClient
	for range 8 {
		c := loginRaw(t, n.Addr, "any")
		c.send(&pgproto3.Query{String: "SELECT 1" + strings.Repeat(", repeat('x', 30000000)", 100)})
		greedy = append(greedy, c)
	}
	for _, c := range greedy {
		value[int64](t, bystander, "SELECT nextval('s')")
		wantText(t, strings.Join(c.until("Ready"), "\n"), "ERROR 53200 out of memory", "Ready I")
	}

	// A reply that its client does not read counts until that client goes.
	const large = "SELECT repeat('x', 25000000)"
	deaf := loginRaw(t, n.Addr, "any")
	eventually(t, func() error { _, err := bystander.Exec(t.Context(), large); return err })
	mustExec(t, bystander, "SELECT 1") // by which time the last statement has given its memory back
	deaf.send(&pgproto3.Query{String: large})
	deaf.until("Columns")
	wantError(t, bystander, "53200", large)
	value[int64](t, connect(t, n.URL()), "SELECT nextval('s')")
	must(t, deaf.conn.Close())
	eventually(t, func() error { _, err := bystander.Exec(t.Context(), large); return err })

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	must(t, err)
	var peakKB int
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &peakKB)
	must(t, err)
	t.Logf("the peak was %d MB", peakKB>>10)
	if peakKB>>10 > 400 && !testenv.Race() {
		t.Errorf("the process reached %d MB on a budget of 64", peakKB>>10)
	}
}
