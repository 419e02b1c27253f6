package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestUpstreamHonoursTargetSessionAttrs(t *testing.T) {
	t.Parallel()
	primary := testenv.Start(t, testenv.StartPostgres, testenv.Options{Password: "pw"})
	must(t, primary.Exec("CREATE ROLE reader LOGIN PASSWORD 'pw'; ALTER ROLE reader SET default_transaction_read_only = on"))
	standby := testenv.Start(t, primary.Copy, true)
	port := func(conn *pgx.Conn) int { return value[int](t, conn, "SELECT inet_server_port()") }
	proxy := func(login, target string, hosts ...string) site {
		return startSite(t, "--upstream", "postgres://"+login+strings.Join(hosts, ",")+"/postgres?connect_timeout=20&target_session_attrs="+target)
	}
	through := func(s site) string { return s.via(primary.URL()) }

	// With a user to probe as, even the first client lands well.
	writer := proxy("postgres:pw@", "read-write", standby.Addr, primary.Addr)
	wantEqual(t, "read-write", port(connect(t, through(writer))), primary.Port)
	wantEqual(t, "read-write, as a read-only role", port(connect(t, withLogin(t, through(writer), url.UserPassword("reader", "pw")))), primary.Port)
	wantEqual(t, "prefer-standby", port(connect(t, through(proxy("reader:pw@", "prefer-standby", primary.Addr, standby.Addr)))), standby.Port)
	wantEqual(t, "prefer-standby with none", port(connect(t, through(proxy("", "prefer-standby", primary.Addr)))), primary.Port)
	proxy("reader:wrong@", "primary", primary.Addr).waitForLog("refuses the user in --upstream")

	// Without one, a client that has given its password is turned away once.
	blind := proxy("", "primary", standby.Addr, primary.Addr)
	err := tryConnect(t, through(blind))
	wantEqual(t, "the first login", sqlstate(err), "57P03")
	wantEqual(t, "the second login", port(connect(t, through(blind))), primary.Port)

	// The Unix sockets ask for no password, so even that is spared.
	trusted := startNode(t, "--upstream", fmt.Sprintf("postgres:///?host=%s,%s&port=%d,%d&target_session_attrs=primary", standby.Dir, primary.Dir, standby.Port, primary.Port))
	wantEqual(t, "in recovery", value[bool](t, connect(t, trusted.via(primary.URL())), "SELECT pg_is_in_recovery()"), false)

	must(t, primary.Exec("ALTER SYSTEM SET default_transaction_read_only = on"))
	must(t, primary.Exec("SELECT pg_reload_conf()"))
	writer.waitForStatus("/readyz", http.StatusServiceUnavailable, "upstream")
	wantText(t, psql(t, through(writer), "-c", "SELECT").err, "is a standby, and target_session_attrs is read-write")

	primary.Kill()
	must(t, standby.Exec("SELECT pg_promote()"))
	writer.waitForStatus("/readyz", http.StatusOK, "ok")
	wantEqual(t, "after the promotion", port(connect(t, through(writer))), standby.Port)
	eventually(t, func() error { return tryConnect(t, through(blind)) })
}

func TestProxyWithUpstreamDown(t *testing.T) {
	t.Parallel()
	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
	other := sharedPostgres(t)
	first := startSite(t, "--upstream", "postgres://"+pg.Addr)
	second := startNode(t, "--upstream", "postgres://"+testenv.BlackHole(t)+","+pg.Addr+","+other.Addr+"?connect_timeout=2")
	wantDown := func() {
		t.Helper()
		wantEqual(t, "SQLSTATE", sqlstate(tryConnect(t, first.via(pg.URL()))), "57P03")
		first.waitForStatus("/readyz", http.StatusServiceUnavailable, "upstream")
		wantSamples(t, first.scrape(), map[string]float64{"seqwire_proxy_upstream_up": 0, "seqwire_ready": 0})
		both := "postgres://postgres@" + first.Addr + "," + second.Addr + "/postgres"
		wantEqual(t, "the port that libpq reaches", psql(t, both, "-c", "SELECT inet_server_port()").ok(t), fmt.Sprintln(other.Port))
	}
	wantSamples(t, first.scrape(), map[string]float64{"seqwire_proxy_upstream_up": 1})

	// In a smart shutdown it takes connections, and refuses each login.
	holder := connect(t, pg.URL())
	must(t, syscall.Kill(pg.PID(), syscall.SIGTERM))
	eventually(t, func() error {
		if err := tryConnect(t, pg.URL()); sqlstate(err) != "57P03" {
			return fmt.Errorf("a login gives %w", err)
		}
		return nil
	})
	wantDown()
	must(t, holder.Close(t.Context()))
	pg.Stop()
	wantDown()

	// No client is needed to notice either change.
	must(t, pg.Restart())
	first.waitForStatus("/readyz", http.StatusOK, "ok")
	pg.Stop()
	first.waitForStatus("/readyz", http.StatusServiceUnavailable, "upstream")
}

func TestUpstreamLearnsTheClientsAddress(t *testing.T) {
	t.Parallel()
	pg := sharedPostgres(t)
	n := startNode(t, "--upstream", "postgres://"+pg.Addr, "--application-name-add-host")
	for given, want := range map[string]string{"": "app", "shop": "shop", strings.Repeat("é", 99): strings.Repeat("?", 45)} {
		conn := connect(t, n.via(pg.URL())+"&application_name="+url.QueryEscape(given))
		wantEqual(t, "application_name", value[string](t, conn, "SELECT application_name FROM pg_stat_activity WHERE pid = pg_backend_pid()"),
			want+" - "+conn.PgConn().Conn().LocalAddr().String())
	}
}
