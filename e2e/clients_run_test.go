package e2e

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// clientDir holds the programs that drive clients in other languages.
const clientDir = "testdata/clients"

func runPython(t *testing.T, script string, args ...string) string {
	t.Helper()
	python := testenv.Tool(t, "python/bin/python")
	return runProgram(t, "", python, append([]string{"-Es", filepath.Join(clientDir, script)}, args...)...).ok(t)
}

func runNode(t *testing.T, script string, args ...string) string {
	t.Helper()
	modules := "NODE_PATH=" + testenv.Tool(t, "node/node_modules")
	return runProgram(t, "", "env", append([]string{modules, testenv.Need(t, "node"), filepath.Join(clientDir, script)}, args...)...).ok(t)
}

var javaClassPath = sync.OnceValues(func() (string, error) {
	javac, err := testenv.Find("javac")
	if err != nil {
		return "", err
	}
	path := buildDir
	for _, name := range []string{"postgresql", "HikariCP", "slf4j-api", "slf4j-nop"} {
		jar := "/usr/share/java/" + name + ".jar"
		if _, err := os.Stat(jar); err != nil {
			return "", &testenv.MissingError{What: jar}
		}
		path += ":" + jar
	}
	out, err := exec.Command(javac, "-J-XX:TieredStopAtLevel=1", "-cp", path, "-d", buildDir, filepath.Join(clientDir, "Jdbc.java")).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("javac: %w\n%s", err, out)
	}
	return path, nil
})

// runJDBC runs a scene of Jdbc.java, on an address in libpq's form.
func runJDBC(t *testing.T, scene, address string, args ...string) string {
	t.Helper()
	path, err := javaClassPath()
	testenv.Check(t, err)
	u, err := url.Parse(address)
	must(t, err)
	options := u.Query()
	options.Set("user", u.User.Username())
	if password, ok := u.User.Password(); ok {
		options.Set("password", password)
	}
	jdbc := "jdbc:postgresql://" + u.Host + u.Path + "?" + options.Encode()
	return runProgram(t, "", testenv.Need(t, "java"), append([]string{"-XX:TieredStopAtLevel=1", "-cp", path, "Jdbc", scene, jdbc}, args...)...).ok(t)
}

// wantSteps compares a client's output with the lines it should print.
func wantSteps(t *testing.T, got string, want ...string) {
	t.Helper()
	got = strings.ReplaceAll(got, " True", " true") // Python's spelling
	if all := strings.Join(want, "\n") + "\n"; got != all {
		t.Fatalf("got:\n%s\nwant:\n%s", got, all)
	}
}
