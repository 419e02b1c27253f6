package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/snowflake"
)

// TestMainJob is the README's first screen, with only the port changed.
func TestMainJob(t *testing.T) {
	addr, release, err := testenv.ReservePort()
	must(t, err)
	defer release()
	state, logPath := t.TempDir(), filepath.Join(t.TempDir(), "log")
	log, err := os.Create(logPath)
	must(t, err)
	defer log.Close()
	serve := exec.CommandContext(t.Context(), binary(t), "serve")
	serve.Env, serve.Stderr = []string{"SEQWIRE_LISTEN=" + addr, "XDG_STATE_HOME=" + state}, log
	client := testenv.Need(t, "psql")
	must(t, serve.Start())

	port := strings.TrimPrefix(addr, "127.0.0.1:")
	var logged []byte
	eventually(t, func() error {
		logged, _ = os.ReadFile(logPath)
		if !strings.Contains(string(logged), "psql -h 127.0.0.1 -p "+port) {
			return fmt.Errorf("no psql line in %q", logged)
		}
		return nil
	})
	wantText(t, string(logged), "store=embedded", "worker=0", "data_dir="+filepath.Join(state, "seqwire"))

	out := runProgram(t, "", client, "-XAt", "-h", "127.0.0.1", "-p", port,
		"-c", "CREATE SEQUENCE orders", "-c", "SELECT nextval('orders'), snowflake_id()").ok(t)
	m := regexp.MustCompile(`^CREATE SEQUENCE\n1\|(\d+)\n$`).FindStringSubmatch(out)
	if m == nil {
		t.Fatalf("psql printed %q", out)
	}
	id, err := strconv.ParseInt(m[1], 10, 64)
	must(t, err)
	if parts, err := snowflake.DefaultLayout().Decompose(id); err != nil || time.Since(parts.Time).Abs() > patience {
		t.Errorf("snowflake %d is %+v, %v", id, parts, err)
	}

	must(t, serve.Process.Signal(syscall.SIGINT))
	must(t, serve.Wait())
}

func TestPgxQueryModes(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		n := startNode(t, flags...)
		for _, mode := range []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"} {
			// Any user and database will do, and all see the same sequences.
			conn := connect(t, fmt.Sprintf("postgres://%s@%s/%[1]s?default_query_exec_mode=%[1]s", mode, n.Addr))
			must(t, conn.Ping(t.Context()))
			mustExec(t, conn, "CREATE SEQUENCE IF NOT EXISTS s")
			wantEqual(t, mode, value[int64](t, conn, "SELECT setval($1, $2, $3)", "s", 100, true), 100)
			wantEqual(t, mode, value[int64](t, conn, "SELECT nextval('s')"), 101)
			wantEqual(t, mode, value[int64](t, conn, "SELECT nextval($1)", "s"), 102)
			wantEqual(t, mode, fmt.Sprint(column[int64](t, conn, "SELECT nextval($1::text) FROM generate_series(1, $2)", "s", 3)), "[103 104 105]")
			wantEqual(t, mode, fmt.Sprint(value[[]int64](t, conn, "SELECT array_agg(nextval('s')) FROM generate_series(1, 2)")), "[106 107]")

			var batch pgx.Batch
			var drawn, current int64
			batch.Queue("SELECT nextval($1)", "s").QueryRow(func(row pgx.Row) error { return row.Scan(&drawn) })
			batch.Queue("SELECT currval($1)", "s").QueryRow(func(row pgx.Row) error { return row.Scan(&current) })
			must(t, conn.SendBatch(t.Context(), &batch).Close())
			wantEqual(t, mode, [2]int64{drawn, current}, [2]int64{108, 108})

			ids := column[int64](t, conn, "SELECT snowflake_id() FROM generate_series(1, $1)", 20_000)
			if !slices.IsSorted(ids) || len(slices.Compact(ids)) != 20_000 {
				t.Errorf("%s: 20,000 snowflakes do not strictly increase", mode)
			}
		}
	})
}

func TestUnknownSequenceIsNeverMade(t *testing.T) {
	conn := connect(t, startNode(t).URL())
	wantText(t, wantError(t, conn, "42P01", "SELECT nextval('orders')").Hint, "CREATE SEQUENCE")
	wantEqual(t, "sequences", value[int64](t, conn, "SELECT count(*) FROM pg_sequences"), 0)
	if e := wantError(t, conn, "0A000", "CREATE TABLE t (id int)"); e.Hint == "" {
		t.Error("0A000 came with no hint")
	}
}

func TestMistakesInFlagsAreNamed(t *testing.T) {
	addr, release, err := testenv.ReservePort()
	must(t, err)
	defer release()
	for args, words := range map[string][]string{
		"--data-dri x":                 {"--data-dri", "--data-dir"},
		"--outage-budget 15":           {"--outage-budget", "15"},
		"--clock-policy carry-on":      {"--clock-policy", "continue"},
		"--worker-id 1024":             {"1024", "1023"},
		"--layout 41,5,5,13":           {"--layout", "63"},
		"--epoch yesterday":            {"--epoch", "yesterday"},
		"--listen 7432":                {"--listen", "host:port"},
		"--store postgress://u:pw@x/y": {"postgress"},
		"--upstream mysql://x":         {"upstream"},
		"--tls-cert x":                 {"--tls-key"},
		"--auth-file /no/such/file":    {"auth file", "/no/such/file"},
	} {
		r := seqwire(t, append([]string{"serve", "--listen", addr, "--data-dir", t.TempDir()}, strings.Fields(args)...)...)
		r.fails(t, words...)
		if strings.Contains(r.err, ":pw") {
			t.Errorf("%s: the password is in %q", args, r.err)
		}
	}
	wantText(t, seqwire(t, "version").ok(t), "seqwire ")
}
