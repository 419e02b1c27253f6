package standalone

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
	"github.com/jackc/pgx/v5/pgconn"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestAdminsAreNeverAssumed(t *testing.T) {
	t.Parallel()
	users := WriteFile(t, "users", "\"boss\" \"pw\"\n\"app\" \"pw\"\n\"locked\" \"\"")
	serve := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--auth-file", users}
	Seqwire(t, serve...).Fails(t, "has 2 users", "--admin-users '*'")
	for _, admins := range []string{"bos", "boss,bos", "Boss", "locked", ",boss"} {
		Seqwire(t, append(serve, "--admin-users", admins)...).Fails(t, "--admin-users names", "has no password")
	}
	MustExec(t, Connect(t, StartNode(t, "--auth-file", users, "--admin-users", "*").URLAs("app:pw")), "CREATE SEQUENCE s")

	users = WriteFile(t, "users", `"boss" "pw"`)
	n := StartNode(t, "--auth-file", users)
	Must(t, os.WriteFile(users, []byte("\"boss\" \"pw\"\n\"app\" \"pw\""), 0o600))
	n.Signal(syscall.SIGHUP)
	Eventually(t, func() error { return TryConnect(t, n.URLAs("app:pw")) })
	MustExec(t, Connect(t, n.URLAs("boss:pw")), "CREATE SEQUENCE s")
	WantError(t, Connect(t, n.URLAs("app:pw")), "42501", "SELECT setval('s', 1)")
}

func TestPasswordsAndAdmins(t *testing.T) {
	line := RunProgram(t, "top-secret\r\n", Binary(t), "passwd", "boss").OK(t)
	if strings.Contains(line, "top-secret") {
		t.Fatalf("the password is in %q", line)
	}
	users := WriteFile(t, "users", line+`"app" "plain-secret"`)
	n := StartNode(t, "--auth-file", users, "--admin-users", "boss")
	boss, app := Connect(t, n.URLAs("boss:top-secret")), Connect(t, n.URLAs("app:plain-secret"))
	MustExec(t, boss, "CREATE SEQUENCE s")
	WantEqual(t, "a draw", Value[int64](t, app, "SELECT nextval('s')"), 1)
	WantEqual(t, "a read", Value[int64](t, app, "SELECT last_value FROM pg_sequences"), 1)
	demoted := Connect(t, n.URLAs("boss:top-secret")+"?options=-c%20seqwire.draw_only%3Don")
	MustExec(t, demoted, "SET seqwire.draw_only = off")
	for _, sql := range []string{
		"CREATE SEQUENCE t", "DROP SEQUENCE s", "ALTER SEQUENCE s RESTART", "CREATE SCHEMA x",
		"SELECT setval('s', 1)", "SELECT seqwire.advance('s', 100)", "COMMENT ON SEQUENCE s IS 'x'",
	} {
		WantError(t, app, "42501", sql)
		WantError(t, demoted, "42501", sql)
	}

	Must(t, os.WriteFile(users, []byte("\n\"new\" \"other-secret\"\nnew other-secret"), 0o600))
	n.Signal(syscall.SIGHUP)
	n.WaitForLog("line 3")
	Must(t, TryConnect(t, n.URLAs("app:plain-secret")))

	Must(t, os.WriteFile(users, []byte(`"new" "other-secret"`), 0o600)) // with no signal
	Eventually(t, func() error { return TryConnect(t, n.URLAs("new:other-secret")) })
	WantEqual(t, "a removed user", SQLState(TryConnect(t, n.URLAs("app:plain-secret"))), "28P01")
	if strings.Contains(n.Log(), "-secret") {
		t.Error("a password is in the log")
	}
}

func TestUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	n := StartNode(t, "--auth-file", WriteFile(t, "users", `"known" "right"`))
	refusal := func(user string) string {
		err := TryConnect(t, n.URLAs(user+":wrong")+"?sslmode=disable")
		WantEqual(t, user, SQLState(err), "28P01")
		return strings.ReplaceAll(err.Error(), user, "")
	}
	WantEqual(t, "the refusal", refusal("ghost"), refusal("known"))

	salt := func(user string) string {
		c := DialRaw(t, n.Addr)
		c.Send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: map[string]string{"user": user}})
		WantEqual(t, "the challenge", c.Receive(), "AuthenticationSASL")
		c.Send(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=abc")})
		reply, err := c.Frontend.Receive()
		Must(t, err)
		_, rest, _ := strings.Cut(string(reply.(*pgproto3.AuthenticationSASLContinue).Data), ",s=")
		return rest
	}
	WantEqual(t, "an unknown user's salt, asked twice", salt("ghost"), salt("ghost"))
	WantEqual(t, "its length", len(salt("ghost")), len(salt("known")))
}

func TestTLS(t *testing.T) {
	cert := testenv.NewCert(t)
	flags := []string{"--auth-file", WriteFile(t, "users", `"app" "pw"`), "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile}
	n := StartNode(t, flags...)
	secure := n.URLAs("app:pw") + "?sslmode=verify-full&channel_binding=require&sslrootcert=" + cert.CertFile
	conn := Connect(t, secure)
	if _, ok := conn.PgConn().Conn().(*tls.Conn); !ok {
		t.Fatal("the connection is not encrypted")
	}
	MustExec(t, conn, "CREATE SEQUENCE s")
	WantEqual(t, "rows", len(Column[int64](t, conn, "SELECT nextval('s') FROM generate_series(1, 50000)")), 50000)
	WantEqual(t, "pg_stat_ssl", Value[string](t, conn, "SELECT version FROM pg_stat_ssl WHERE ssl AND bits >= 128 AND pid = pg_backend_pid()"), "TLSv1.3")
	plain := n.URLAs("app:pw") + "?sslmode=disable"
	WantEqual(t, "plaintext", SQLState(TryConnect(t, plain)), "28000")

	renewed := testenv.NewCert(t)
	Must(t, errors.Join(os.Rename(renewed.CertFile, cert.CertFile), os.Rename(renewed.KeyFile, cert.KeyFile)))
	Eventually(t, func() error { return TryConnect(t, secure) })
	WantEqual(t, "the open connection", Value[int64](t, conn, "SELECT nextval('s')"), 50001)

	n.SetFlags(append(flags, "--allow-plaintext")...)
	n.Restart()
	Must(t, TryConnect(t, plain))
	WantEqual(t, "psql", Psql(t, secure, "-c", "SELECT 1").OK(t), "1\n")
}

func TestNetworkListenerNeedsPasswords(t *testing.T) {
	for _, addr := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		Seqwire(t, "serve", "--data-dir", t.TempDir(), "--listen", addr).Fails(t, "--auth-file", "--auth=trust")
	}
}

func TestUnixSocket(t *testing.T) {
	EachTransport(t, func(t *testing.T, flags ...string) {
		dir, err := os.MkdirTemp("/tmp", "seqwire") // short enough for a socket's path
		Must(t, err)
		defer os.RemoveAll(dir)
		n := StartNode(t, append(flags, "--listen", dir)...)
		n.Restart() // over the socket that the kill left
		url := fmt.Sprintf("host=%s port=%d user=me", dir, n.Port)
		MustExec(t, Connect(t, url), "CREATE SEQUENCE s")
		WantEqual(t, "psql", Psql(t, url, "-c", "SELECT nextval('s')").OK(t), "1\n")
	})
}

// PgBouncer lists a user without a password when it does not check passwords itself.
func TestUserWithAnEmptyPasswordCannotLogIn(t *testing.T) {
	t.Parallel()
	s := StartSite(t, "--auth-file", WriteFile(t, "users", "\"bob\" \"\"\n\"app\" \"secret\"\n"))
	WantText(t, s.Log(), "empty password", "user=bob")
	MustExec(t, Connect(t, "postgres://app:secret@"+s.Addr+"/seqwire"), "SELECT 1")
	for _, login := range []string{"bob:", "bob:secret"} {
		_, err := pgconn.Connect(t.Context(), "postgres://"+login+"@"+s.Addr+"/seqwire")
		WantEqual(t, "logging in as "+login, SQLState(err), "28P01")
		s.As(login).Get("/api/snowflake/get/k", http.StatusUnauthorized)
	}
}
