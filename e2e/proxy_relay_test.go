package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var copyMegabytes = flag.Int64("copy-megabytes", 160, "the size of the COPY that must pass through the proxy in bounded memory")

func databaseOf(address string) string { return path.Base(strings.Split(address, "?")[0]) }

// endless repeats a line for ever.
type endless struct {
	line string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.line[e.at:])
	e.at = (e.at + n) % len(e.line)
	return n, nil
}

func TestProxyStreamsInBoundedMemory(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE sink (line text)")
	conn := connect(t, s.proxied)
	const lineBytes = 1 << 16
	size := *copyMegabytes << 20
	in := io.LimitReader(&endless{line: strings.Repeat("x", lineBytes-1) + "\n"}, size)
	tag, err := conn.PgConn().CopyFrom(t.Context(), in, "COPY sink FROM STDIN")
	must(t, err)
	wantEqual(t, "rows copied in", tag.RowsAffected(), size/lineBytes)
	tag, err = conn.PgConn().CopyTo(t.Context(), io.Discard, "COPY sink TO STDOUT")
	must(t, err)
	wantEqual(t, "rows copied out", tag.RowsAffected(), size/lineBytes)

	huge := strings.Repeat("y", 40<<20)
	wantEqual(t, "a huge value comes back", value[string](t, conn, "SELECT $1::text", huge) == huge, true)
	mustExec(t, conn, "SELECT 1 -- "+huge)

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.node.PID()))
	if err != nil {
		testenv.Skip(t, "no /proc to read the peak memory from")
	}
	peak, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	t.Logf("peak memory %d kB", peak)
	if peak > 100<<10 {
		t.Errorf("peak memory is %d kB, want under 100 MB", peak)
	}
}

func TestToolsWorkThroughTheProxy(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE orders (id serial, note text DEFAULT 'nextval(''x'')'); INSERT INTO orders DEFAULT VALUES")
	s.run(t, "install").ok(t)
	pgbench := testenv.Need(t, "pgbench")
	runProgram(t, "", pgbench, "-i", "-q", s.proxied).ok(t)
	for _, mode := range []string{"simple", "extended", "prepared"} {
		wantText(t, runProgram(t, "", pgbench, "-n", "-c2", "-t20", "-M", mode, s.proxied).ok(t), "processed: 40/40")
	}
	dump := func(address string) string {
		out := runProgram(t, "", testenv.Need(t, "pg_dump"), address).ok(t)
		return regexp.MustCompile(`(?m)^\\(un)?restrict .*$`).ReplaceAllString(out, "")
	}
	proxied := dump(s.proxied)
	wantText(t, proxied, "COPY public.pgbench_accounts")
	wantEqual(t, "the dumps are alike", proxied == dump(s.direct), true)
}

func TestProxyRelaysCancelsAndNotifications(t *testing.T) {
	t.Parallel()
	s := newShard(t, "")
	conn := connect(t, s.proxied)
	mustExec(t, conn, "LISTEN news")
	mustExec(t, s.db, "NOTIFY news, 'nextval(''x'')'")
	note, err := conn.WaitForNotification(t.Context())
	must(t, err)
	wantEqual(t, "payload", note.Payload, "nextval('x')")

	done := make(chan error)
	go func() {
		_, err := conn.Exec(t.Context(), "SELECT pg_sleep(3600)")
		done <- err
	}()
	eventually(t, func() error {
		if !value[bool](t, s.db, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep')") {
			return io.ErrNoProgress
		}
		return nil
	})
	must(t, conn.PgConn().CancelRequest(t.Context()))
	wantEqual(t, "SQLSTATE", sqlstate(<-done), "57014")
}

func TestProxyReportsALostUpstream(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	link := testenv.NewLink(t, pg.Addr)
	n := startNode(t, "--upstream", "postgres://"+link.Addr)

	ended := loginRaw(t, n.Addr, "postgres")
	replies := ended.query("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(3600)")
	wantText(t, replies, "FATAL 57P01 terminating connection due to administrator command\nClosed")

	garbled := loginRaw(t, n.Addr, "postgres")
	garbled.write("Q\xff\xff\xff\xfe")
	wantText(t, garbled.receive(), "FATAL 08P01")

	c := loginRaw(t, n.Addr, "postgres")
	link.Cut()
	wantText(t, c.receive(), "FATAL 08006", "lost its connection to the upstream")
	_, err := pgx.Connect(t.Context(), n.via(pg.URL()))
	wantEqual(t, "SQLSTATE of a new connection", sqlstate(err), "57P03")
	wantEqual(t, "database seqwire", value[int](t, connect(t, n.URL()), "SELECT 1"), 1)
	link.Heal()
	wantEqual(t, "after it is back", value[int](t, connect(t, n.via(pg.URL())), "SELECT 1"), 1)
}

func TestProxyDrains(t *testing.T) {
	t.Parallel()
	s := newShard(t, "CREATE TABLE t (n int)")
	idle, busy := loginRaw(t, s.node.Addr, databaseOf(s.direct)), loginRaw(t, s.node.Addr, databaseOf(s.direct))
	busy.query("BEGIN; INSERT INTO t VALUES (1)")
	s.node.signal(syscall.SIGTERM)
	wantText(t, idle.receive(), "FATAL 57P01")
	wantText(t, busy.query("SELECT snowflake_id()"), "Ready T")
	wantText(t, busy.query("COMMIT"), "Complete COMMIT")
	wantText(t, busy.receive(), "FATAL 57P01")
	wantEqual(t, "rows committed", value[int](t, s.db, "SELECT count(*) FROM t"), 1)
}

func TestProxyLogins(t *testing.T) {
	t.Parallel()
	const password = "correct horse"
	cert, otherCert := testenv.NewCert(t), testenv.NewCert(t)
	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{Password: password, TLS: cert})
	must(t, os.WriteFile(path.Join(pg.Dir, "data", "pg_hba.conf"), []byte("host all all 127.0.0.1/32 scram-sha-256\n"), 0o600))
	must(t, pg.Restart())
	proxyTo := func(sslmode string, cert *testenv.Cert) *node {
		return startNode(t, "--upstream", "postgres://"+pg.Addr+"?sslmode="+sslmode, "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--allow-plaintext")
	}
	login := func(n *node, password, options string) result {
		address := withLogin(t, "postgres://"+n.Addr+"/postgres?"+options, url.UserPassword("postgres", password))
		return psql(t, address, "-c", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
	}
	plain, same, other := proxyTo("disable", otherCert), proxyTo("require", cert), proxyTo("require", otherCert)
	wantEqual(t, "TLS on neither leg", login(plain, password, "sslmode=disable").ok(t), "f\n")
	wantEqual(t, "TLS to the proxy", login(plain, password, "sslmode=require").ok(t), "f\n")
	wantEqual(t, "TLS to upstream", login(other, password, "sslmode=disable").ok(t), "t\n")
	wantEqual(t, "TLS on both, bound", login(same, password, "sslmode=require&channel_binding=require").ok(t), "t\n")
	wantEqual(t, "TLS on both, not bound", login(other, password, "sslmode=require&channel_binding=disable").ok(t), "t\n")
	login(other, password, "sslmode=require").fails(t, "channel binding", "channel_binding=disable")
	login(same, "wrong", "sslmode=require").fails(t, "password authentication failed")

	early := dialRaw(t, plain.Addr)
	early.send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": "postgres"}},
		&pgproto3.Query{String: "SELECT snowflake_id()"})
	if replies := strings.Join(early.until("Closed"), "\n"); strings.Contains(replies, "Row") || !strings.Contains(replies, "FATAL 08P01") {
		t.Errorf("a query before the password got:\n%s", replies)
	}
}

// TestOneProxiedClientCannotHoldUpAnother would hang if the relay waited on a loop.
func TestOneProxiedClientCannotHoldUpAnother(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, flags ...string) {
		pg := sharedPostgres(t)
		n, database := startNode(t, append(flags, "--upstream", "postgres://"+pg.Addr)...), databaseOf(pg.NewDatabase(t))
		for _, endless := range []string{"SELECT generate_series(1, 2000000000)", "SELECT snowflake_id() FROM generate_series(1, 2000000000)"} {
			deaf := loginRaw(t, n.Addr, database)
			deaf.send(&pgproto3.Query{String: endless})
			deaf.until("Row")
		}
		waiting := loginRaw(t, n.Addr, database)
		waiting.send(&pgproto3.Query{String: "SELECT pg_sleep(120)"}, &pgproto3.Query{String: "SELECT snowflake_id()"})

		bystander := loginRaw(t, n.Addr, database)
		for range 200 {
			wantText(t, bystander.query("SELECT 1")+bystander.query("SELECT snowflake_id()"), "Complete SELECT 1")
		}
	})
}
