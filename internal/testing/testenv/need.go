// Package testenv starts real servers for tests and benchmarks, on loopback and
// in temporary directories. A server and its directory never outlive the
// process that started them, however that process ends.
//
// A test that lacks a program is skipped, naming it. With CI=true it fails.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// MissingError reports a program or file that is not installed.
type MissingError struct{ What string }

func (e *MissingError) Error() string { return e.What + " is not installed" }

// Find returns a program's path. Beyond PATH it looks where Debian keeps
// servers, taking the newest PostgreSQL.
func Find(program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	dirs, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin") // the pattern is well formed
	slices.Reverse(dirs)
	for _, dir := range append(dirs, "/usr/sbin") {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{program}
}

// Need returns a program's path, or calls Skip.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := Find(program)
	Check(t, err)
	return path
}

// Skip skips a test that this machine cannot run, or with CI=true fails it.
func Skip(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s, and with CI=true no test may be skipped", reason)
	}
	t.Skip(reason)
}

// Check calls Skip for a MissingError, and fails the test for any other error.
func Check(t testing.TB, err error) {
	t.Helper()
	if missing, ok := errors.AsType[*MissingError](err); ok {
		Skip(t, "%v", missing)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Start starts a server for one test:
//
//	pg := testenv.Start(t, testenv.StartPostgres, testenv.Options{})
func Start[O any, S interface{ Close() }](t testing.TB, start func(O) (S, error), opts O) S {
	t.Helper()
	server, err := start(opts)
	Check(t, err)
	t.Cleanup(server.Close)
	return server
}

// Shared returns a function that gives every test of a package the same
// server. It starts on first use and ends with the process:
//
//	var upstream = testenv.Shared(testenv.StartPostgres, testenv.Options{})
func Shared[O, S any](start func(O) (S, error), opts O) func(testing.TB) S {
	once := sync.OnceValues(func() (S, error) { return start(opts) })
	return func(t testing.TB) S {
		t.Helper()
		server, err := once()
		Check(t, err)
		return server
	}
}
