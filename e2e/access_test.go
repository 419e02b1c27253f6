package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func (n *node) urlAs(login string) string { return "postgres://" + login + "@" + n.Addr + "/seqwire" }

func tryConnect(t *testing.T, url string) error {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return err
	}
	return conn.Close(t.Context())
}

func TestPasswordsAndAdmins(t *testing.T) {
	line := runProgram(t, "top-secret\r\n", binary(t), "passwd", "boss").ok(t)
	if strings.Contains(line, "top-secret") {
		t.Fatalf("the password is in %q", line)
	}
	users := writeFile(t, "users", line+`"app" "plain-secret"`)
	n := startNode(t, "--auth-file", users, "--admin-users", "boss")
	boss, app := connect(t, n.urlAs("boss:top-secret")), connect(t, n.urlAs("app:plain-secret"))
	mustExec(t, boss, "CREATE SEQUENCE s")
	wantEqual(t, "a draw", value[int64](t, app, "SELECT nextval('s')"), 1)
	wantEqual(t, "a read", value[int64](t, app, "SELECT last_value FROM pg_sequences"), 1)
	demoted := connect(t, n.urlAs("boss:top-secret")+"?options=-c%20seqwire.draw_only%3Don")
	mustExec(t, demoted, "SET seqwire.draw_only = off")
	for _, sql := range []string{
		"CREATE SEQUENCE t", "DROP SEQUENCE s", "ALTER SEQUENCE s RESTART", "CREATE SCHEMA x",
		"SELECT setval('s', 1)", "SELECT seqwire.advance('s', 100)", "COMMENT ON SEQUENCE s IS 'x'",
	} {
		wantError(t, app, "42501", sql)
		wantError(t, demoted, "42501", sql)
	}

	must(t, os.WriteFile(users, []byte("\n\"new\" \"other-secret\"\nnew other-secret"), 0o600))
	n.signal(syscall.SIGHUP)
	n.waitForLog("line 3")
	must(t, tryConnect(t, n.urlAs("app:plain-secret")))

	must(t, os.WriteFile(users, []byte(`"new" "other-secret"`), 0o600))
	n.signal(syscall.SIGHUP)
	eventually(t, func() error { return tryConnect(t, n.urlAs("new:other-secret")) })
	wantEqual(t, "a removed user", sqlstate(tryConnect(t, n.urlAs("app:plain-secret"))), "28P01")
	if strings.Contains(n.Log(), "-secret") {
		t.Error("a password is in the log")
	}
}

func TestUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	n := startNode(t, "--auth-file", writeFile(t, "users", `"known" "right"`))
	refusal := func(user string) string {
		err := tryConnect(t, n.urlAs(user+":wrong")+"?sslmode=disable")
		wantEqual(t, user, sqlstate(err), "28P01")
		return strings.ReplaceAll(err.Error(), user, "")
	}
	wantEqual(t, "the refusal", refusal("ghost"), refusal("known"))

	salt := func(user string) string {
		c := dialRaw(t, n.Addr)
		c.send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": user}})
		wantEqual(t, "the challenge", c.receive(), "AuthenticationSASL")
		c.send(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=abc")})
		reply, err := c.frontend.Receive()
		must(t, err)
		_, rest, _ := strings.Cut(string(reply.(*pgproto3.AuthenticationSASLContinue).Data), ",s=")
		return rest
	}
	wantEqual(t, "an unknown user's salt, asked twice", salt("ghost"), salt("ghost"))
	wantEqual(t, "its length", len(salt("ghost")), len(salt("known")))
}

func TestTLS(t *testing.T) {
	cert := testenv.NewCert(t)
	flags := []string{"--auth-file", writeFile(t, "users", `"app" "pw"`), "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile}
	n := startNode(t, flags...)
	secure := n.urlAs("app:pw") + "?sslmode=verify-full&channel_binding=require&sslrootcert=" + cert.CertFile
	conn := connect(t, secure)
	if _, ok := conn.PgConn().Conn().(*tls.Conn); !ok {
		t.Fatal("the connection is not encrypted")
	}
	mustExec(t, conn, "CREATE SEQUENCE s")
	wantEqual(t, "rows", len(column[int64](t, conn, "SELECT nextval('s') FROM generate_series(1, 50000)")), 50000)
	plain := n.urlAs("app:pw") + "?sslmode=disable"
	wantEqual(t, "plaintext", sqlstate(tryConnect(t, plain)), "28000")

	renewed := testenv.NewCert(t)
	must(t, errors.Join(os.Rename(renewed.CertFile, cert.CertFile), os.Rename(renewed.KeyFile, cert.KeyFile)))
	if tryConnect(t, secure) == nil {
		t.Fatal("the old certificate passed for the new one")
	}
	n.signal(syscall.SIGHUP)
	eventually(t, func() error { return tryConnect(t, secure) })
	wantEqual(t, "the open connection", value[int64](t, conn, "SELECT nextval('s')"), 50001)

	n.SetFlags(append(flags, "--allow-plaintext")...)
	n.restart()
	must(t, tryConnect(t, plain))
	wantEqual(t, "psql", psql(t, secure, "-c", "SELECT 1").ok(t), "1\n")
}

func TestNetworkListenerNeedsPasswords(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		seqwire(t, "serve", "--data-dir", t.TempDir(), "--listen", addr).fails(t, "--auth-file", "--auth=trust")
	}
}

func TestUnixSocket(t *testing.T) {
	eachTransport(t, func(t *testing.T, flags ...string) {
		dir, err := os.MkdirTemp("/tmp", "seqwire") // short enough for a socket's path
		must(t, err)
		defer os.RemoveAll(dir)
		n := startNode(t, append(flags, "--listen", dir)...)
		n.restart() // over the socket that the kill left
		url := fmt.Sprintf("host=%s port=%d user=me", dir, n.Port)
		mustExec(t, connect(t, url), "CREATE SEQUENCE s")
		wantEqual(t, "psql", psql(t, url, "-c", "SELECT nextval('s')").ok(t), "1\n")
	})
}

// PgBouncer lists a user without a password when it does not check passwords itself.
func TestUserWithAnEmptyPasswordCannotLogIn(t *testing.T) {
	t.Parallel()
	s := startSite(t, "--auth-file", writeFile(t, "users", "\"bob\" \"\"\n\"app\" \"secret\"\n"))
	wantText(t, s.Log(), "empty password", "user=bob")
	mustExec(t, connect(t, "postgres://app:secret@"+s.Addr+"/seqwire"), "SELECT 1")
	for _, login := range []string{"bob:", "bob:secret"} {
		_, err := pgconn.Connect(t.Context(), "postgres://"+login+"@"+s.Addr+"/seqwire")
		wantEqual(t, "logging in as "+login, sqlstate(err), "28P01")
		s.as(login).get("/api/snowflake/get/k", http.StatusUnauthorized)
	}
}
