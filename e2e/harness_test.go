package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
	_ "github.com/seqwire/seqwire/server" // so that a change to the server spoils cached results
)

// patience bounds every wait. It is long because no test asserts on speed.
const patience = 60 * time.Second

var buildDir string

func TestMain(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "seqwire-e2e")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) { return testenv.BuildSeqwire(buildDir) })

// binary returns the path of seqwire, built once for all tests.
func binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	must(t, err)
	return path
}

// sharedPostgres is one real PostgreSQL for every test that needs no special
// settings. Take a database of your own with NewDatabase.
var sharedPostgres = testenv.Shared(testenv.StartPostgres, testenv.Options{})

// node is a `seqwire serve` that lasts as long as its test.
type node struct {
	*testenv.Seqwire
	t testing.TB
}

// startNode starts seqwire on a port and a data directory of its own.
func startNode(t testing.TB, flags ...string) *node {
	t.Helper()
	s, err := testenv.StartSeqwire(binary(t), flags...)
	must(t, err)
	t.Cleanup(func() {
		log := s.Log()
		s.Close()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Error("seqwire's log shows a race or a panic")
		}
		if t.Failed() {
			t.Logf("log of seqwire on %s:\n%s", s.Addr, log[max(0, len(log)-8000):])
		}
	})
	return &node{s, t}
}

// restart kills the node if it runs, and starts it on the same port and data.
func (n *node) restart() {
	n.t.Helper()
	must(n.t, n.Restart())
}

func (n *node) signal(sig syscall.Signal) {
	n.t.Helper()
	pid := n.PID()
	if pid == 0 {
		n.t.Fatal("the node is not running")
	}
	must(n.t, syscall.Kill(pid, sig))
	if sig == syscall.SIGSTOP {
		// On a busy machine its threads run on for a while after the signal.
		_, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
		must(n.t, err)
	}
}

func (n *node) waitForLog(text string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if !strings.Contains(n.Log(), text) {
			return fmt.Errorf("%q is not in the log", text)
		}
		return nil
	})
}

// via returns a URL of upstream with the node's address in place of its own.
func (n *node) via(url string) string {
	n.t.Helper()
	cfg, err := pgconn.ParseConfig(url)
	must(n.t, err)
	return strings.Replace(url, net.JoinHostPort(cfg.Host, fmt.Sprint(cfg.Port)), n.Addr, 1)
}

// result is what a finished program left.
type result struct {
	out, err string
	status   int
}

// runProgram runs a program to its end, with stdin as its input.
func runProgram(t testing.TB, stdin, program string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	var out, errOut bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "SEQWIRE_") })
	if err := cmd.Run(); ctx.Err() != nil || err != nil && cmd.ProcessState == nil {
		t.Fatalf("%s %q: %v\n%s%s", filepath.Base(program), args, err, &out, &errOut)
	}
	return result{out.String(), errOut.String(), cmd.ProcessState.ExitCode()}
}

// ok returns the standard output of a program that must have succeeded.
func (r result) ok(t testing.TB) string {
	t.Helper()
	if r.status != 0 {
		t.Fatalf("exit status %d\n%s%s", r.status, r.out, r.err)
	}
	return r.out
}

// fails checks that a program failed, and that its error has each of the words.
func (r result) fails(t testing.TB, words ...string) {
	t.Helper()
	if r.status == 0 {
		t.Fatalf("it succeeded, and should have failed with %q\n%s%s", words, r.out, r.err)
	}
	wantText(t, r.err, words...)
}

// seqwire runs a command of the binary.
func seqwire(t testing.TB, args ...string) result {
	t.Helper()
	return runProgram(t, "", binary(t), args...)
}

// psql runs the real psql, with unaligned rows only, stopping at an error.
func psql(t testing.TB, url string, args ...string) result {
	t.Helper()
	return runProgram(t, "", testenv.Need(t, "psql"), append([]string{"-XAtq", "-v", "ON_ERROR_STOP=1", "-d", url}, args...)...)
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func mustExec(t testing.TB, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

// column returns the one column of a query's rows.
func column[T any](t testing.TB, conn *pgx.Conn, sql string, args ...any) []T {
	t.Helper()
	rows, _ := conn.Query(t.Context(), sql, args...) // CollectRows reports the error
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return values
}

// value returns the one value that a query gives.
func value[T any](t testing.TB, conn *pgx.Conn, sql string, args ...any) T {
	t.Helper()
	values := column[T](t, conn, sql, args...)
	if len(values) != 1 {
		t.Fatalf("%s: %d rows, want 1", sql, len(values))
	}
	return values[0]
}

// sqlstate returns an error's SQLSTATE, or "" if it has none.
func sqlstate(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// wantError runs SQL that must fail with the SQLSTATE, and returns the error.
func wantError(t testing.TB, conn *pgx.Conn, code, sql string) pgconn.PgError {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || e.Code != code {
		t.Fatalf("%.200s: got %v, want SQLSTATE %s", sql, err, code)
	}
	return *e
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantText(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from:\n%s", word, text)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits for check to return nil.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("still, after %v: %v", patience, err)
		}
	}
}

// writeFile puts text in a new file and returns its path.
func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
