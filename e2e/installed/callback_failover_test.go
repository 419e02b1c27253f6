package installed

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestCallbackFailsOver(t *testing.T) {
	t.Parallel()
	OnBothVersions(t, func(t *testing.T, pg *testenv.Postgres) {
		const worker = "SELECT snowflake_worker(seqwire.nextval('flakes', true))"
		store := pg.NewDatabase(t)
		firstsStore := testenv.NewLink(t, pg.Addr)
		first := StartNode(t, "--store", firstsStore.Via(store), "--worker-id", "1")
		second := StartNode(t, "--store", store, "--worker-id", "2")
		direct := pg.NewDatabase(t)
		admin := Connect(t, direct)
		MustExec(t, Connect(t, second.URL()), "CREATE SEQUENCE tickets USING ordered; CREATE SEQUENCE flakes USING snowflake")

		// The test of the callback may have moved on from the first host.
		install := func(hosts ...string) {
			t.Helper()
			Seqwire(t, "install", direct, "--admin-url", second.URL(), "--callback", strings.Join(hosts, ","), "--callback-timeout", "4s").OK(t)
			MustExec(t, admin, "SELECT setval('seqwire.first_host', 1)")
		}
		// The statement's own timeout is far below the kernel's two minutes.
		session := direct + "&statement_timeout=30s"

		install(testenv.BlackHole(t), second.Addr)
		WantEqual(t, "the worker behind a dead host", Value[int](t, Connect(t, session), worker), 2)
		WantEqual(t, "the host for new sessions", Value[int](t, admin, "SELECT last_value FROM seqwire.first_host"), 2)
		WantEqual(t, "the worker for a read-only session", Value[int](t, Connect(t, session+"&default_transaction_read_only=on"), "SELECT snowflake_worker(snowflake_id())"), 2)

		install(first.Addr, second.Addr)
		cutOff, frozen := Connect(t, session), Connect(t, session)
		WantEqual(t, "the worker with both up", Value[int](t, cutOff, worker)+Value[int](t, frozen, worker), 2)

		// The first node takes connections, and an ordered sequence needs its store.
		firstsStore.Cut()
		WantEqual(t, "a ticket", Value[int](t, cutOff, "SELECT seqwire.nextval('tickets', true)"), 1)
		WantEqual(t, "the session's worker afterwards", Value[int](t, cutOff, worker), 2)
		WantEqual(t, "a new session's worker", Value[int](t, Connect(t, session), worker), 2)
		firstsStore.Heal()

		first.Signal(syscall.SIGSTOP)
		WantEqual(t, "the worker behind a frozen node", Value[int](t, frozen, worker), 2)

		// A session that is stuck connecting to it sends later ones elsewhere.
		MustExec(t, admin, "SELECT setval('seqwire.first_host', 1)")
		WantError(t, Connect(t, direct+"&statement_timeout=1500"), "57014", worker)
		Eventually(t, func() error {
			if !Value[bool](t, admin, "SELECT last_value / 256 < date_part('epoch', clock_timestamp()) * 1000 - 2000 FROM seqwire.first_host") {
				return errors.New("the first host's turn is not over")
			}
			return nil
		})
		WantEqual(t, "the worker after a stuck session", Value[int](t, Connect(t, session), worker), 2)

		first.Kill()
		second.Kill()
		WantText(t, WantError(t, frozen, "08006", worker).Detail, "Host 1: ", "Host 2: ")
	})
}
