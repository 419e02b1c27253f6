package e2e

import (
	"crypto/tls"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestDirectTLS(t *testing.T) {
	t.Parallel()
	cert := testenv.NewCert(t)
	pg := testenv.Start(t, testenv.StartPostgres18, testenv.Options{TLS: cert, Password: "pw", Settings: map[string]string{"trace_connection_negotiation": "on"}})
	const direct = "&sslnegotiation=direct"
	n := startNode(t, "--upstream", pg.URL()+direct, "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--auth-file", writeFile(t, "users", `"postgres" "pw"`))
	psql18 := func(url, sql string) result {
		return runProgram(t, "", testenv.Tool(t, "postgresql18/bin/psql"), "-XAtq", "-d", url+"&channel_binding=require", "-c", sql)
	}
	const encrypted = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	wantEqual(t, "on the upstream leg alone", psql18(n.via(pg.URL()), encrypted).ok(t), "t\n")
	wantText(t, pg.Log(), "direct SSL connection accepted")
	wantEqual(t, "on both legs", psql18(n.via(pg.URL())+direct, encrypted).ok(t), "t\n")
	wantEqual(t, "standalone", psql18(n.via(pg.DatabaseURL("seqwire"))+direct, "SELECT snowflake_id() > 0").ok(t), "t\n")

	sleeper := connect(t, n.via(pg.URL())+direct)
	sleeping := sleeper.PgConn().Exec(t.Context(), "SELECT pg_sleep(3600)")
	watcher := connect(t, pg.URL())
	eventually(t, func() error {
		return watcher.QueryRow(t.Context(), "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'").Scan()
	})
	must(t, sleeper.PgConn().CancelRequest(t.Context()))
	wantEqual(t, "a cancel", sqlstate(sleeping.Close()), "57014")

	config := cert.Config()
	config.ServerName = "localhost"
	unnamed, err := tls.Dial("tcp", n.Addr, config)
	must(t, err)
	defer unnamed.Close()
	n.waitForLog("did not ask for PostgreSQL's protocol by ALPN")

	plain := startNode(t, "--upstream", "postgres://"+sharedPostgres(t).Addr+"?sslmode=require"+direct)
	psql18(plain.URL()+"?sslmode=require"+direct, "SELECT").fails(t)
	plain.waitForLog("there is no --tls-cert")
	psql(t, plain.via(sharedPostgres(t).URL()), "-c", "SELECT").fails(t, "sslnegotiation=direct needs PostgreSQL 17")
}
