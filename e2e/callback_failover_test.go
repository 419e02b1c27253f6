package e2e

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var sharedPostgres18 = testenv.Shared(testenv.StartPostgres18, testenv.Options{})

// onBothVersions runs a test on PostgreSQL 15 and 18, whose dblinks connect differently.
func onBothVersions(t *testing.T, test func(t *testing.T, pg *testenv.Postgres)) {
	t.Helper()
	for name, server := range map[string]func(testing.TB) *testenv.Postgres{"default": sharedPostgres, "18": sharedPostgres18} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server(t))
		})
	}
}

func TestCallbackFailsOver(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		const worker = "SELECT snowflake_worker(snowflake_id())"
		store := pg.NewDatabase(t)
		firstsStore := testenv.NewLink(t, pg.Addr)
		first := startNode(t, "--store", firstsStore.Via(store), "--worker-id", "1")
		second := startNode(t, "--store", store, "--worker-id", "2")
		direct := pg.NewDatabase(t)
		admin := connect(t, direct)
		mustExec(t, connect(t, second.URL()), "CREATE SEQUENCE tickets USING ordered")

		// The test of the callback may have moved on from the first host.
		install := func(hosts ...string) {
			t.Helper()
			seqwire(t, "install", direct, "--admin-url", second.URL(), "--callback", strings.Join(hosts, ","), "--callback-timeout", "4s").ok(t)
			mustExec(t, admin, "SELECT setval('seqwire.last_host', 1)")
		}
		// The statement's own timeout is far below the kernel's two minutes.
		session := direct + "&statement_timeout=30s"

		install(testenv.BlackHole(t), second.Addr)
		wantEqual(t, "the worker behind a dead host", value[int](t, connect(t, session), worker), 2)
		wantEqual(t, "the host for new sessions", value[int](t, admin, "SELECT last_value FROM seqwire.last_host"), 2)
		wantEqual(t, "the worker for a read-only session", value[int](t, connect(t, session+"&default_transaction_read_only=on"), worker), 2)

		install(first.Addr, second.Addr)
		cutOff, frozen := connect(t, session), connect(t, session)
		wantEqual(t, "the worker with both up", value[int](t, cutOff, worker)+value[int](t, frozen, worker), 2)

		// The first node takes connections, and an ordered sequence needs its store.
		firstsStore.Cut()
		wantEqual(t, "a ticket", value[int](t, cutOff, "SELECT seqwire.nextval('tickets')"), 1)
		wantEqual(t, "the session's worker afterwards", value[int](t, cutOff, worker), 2)
		wantEqual(t, "a new session's worker", value[int](t, connect(t, session), worker), 2)
		firstsStore.Heal()

		first.signal(syscall.SIGSTOP)
		wantEqual(t, "the worker behind a frozen node", value[int](t, frozen, worker), 2)

		// A session that is stuck connecting to it sends later ones elsewhere.
		mustExec(t, admin, "SELECT setval('seqwire.last_host', 1)")
		wantError(t, connect(t, direct+"&statement_timeout=1500"), "57014", worker)
		eventually(t, func() error {
			if !value[bool](t, admin, "SELECT last_value / 256 < date_part('epoch', clock_timestamp()) * 1000 - 2000 FROM seqwire.last_host") {
				return errors.New("the first host's turn is not over")
			}
			return nil
		})
		wantEqual(t, "the worker after a stuck session", value[int](t, connect(t, session), worker), 2)

		first.Kill()
		second.Kill()
		wantText(t, wantError(t, frozen, "08006", worker).Detail, "Host 1: ", "Host 2: ")
	})
}
