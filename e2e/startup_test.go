package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestEmptyFlagIsRefusedOnANewDataDirectory(t *testing.T) {
	for flag, variable := range map[string]string{"--store": "SEQWIRE_STORE", "--auth-file": "SEQWIRE_AUTH_FILE"} {
		dir := filepath.Join(t.TempDir(), "data")
		serve := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}
		seqwire(t, append(serve, flag, "")...).fails(t, flag, "is empty")
		seqwire(t, append(serve, flag+"=")...).fails(t, flag, "is empty")
		runProgram(t, "", "env", append([]string{variable + "=", binary(t)}, serve...)...).fails(t, flag, "is empty")
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the refusal made the data directory, so that a second try would pass", flag)
		}
	}
}

func TestEmptyFlagIsAWarningOnADataDirectoryInUse(t *testing.T) {
	n := startNode(t)
	if strings.Contains(n.Log(), "is empty") {
		t.Fatal("a warning with no flag given")
	}
	n.SetFlags("--store", "", "--auth-file", "", "--admin-users", "", "--tls-cert", "", "--namespace", "")
	n.restart()
	for _, flag := range []string{"store", "auth-file", "admin-users", "tls-cert", "namespace"} {
		wantText(t, n.Log(), `level=WARN msg="--`+flag+", or its variable, is empty")
	}

	member := startNode(t, "--store", sharedPostgres(t).NewDatabase(t))
	member.Stop()
	seqwire(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", member.DataDir, "--store", "").fails(t, "--store", "is empty")
}

func TestUnknownVariableGetsAWarning(t *testing.T) {
	variables := []string{
		"SEQWIRE_STOR=postgres://u:secret@h", "seqwire_auth_file=x", "SEQWIRE_LOG_LEVEL=info",
		"SEQWIRE_SERVICE_HOST=10.0.0.1", "SEQWIRE_PORT=tcp://10.0.0.1:7432", "SEQWIRE_PORT_7432_TCP_ADDR=10.0.0.1",
	}
	for _, command := range [][]string{{"version"}, {"serve", "--data-dir", t.TempDir(), "--listen", "no port"}} {
		log := runProgram(t, "", "env", append(append(variables, binary(t)), command...)...).err
		wantText(t, log, "name=SEQWIRE_STOR nearest=SEQWIRE_STORE", "name=seqwire_auth_file nearest=SEQWIRE_AUTH_FILE")
		if strings.Count(log, "unknown variable") != 2 || strings.Contains(log, "secret") {
			t.Errorf("want two warnings and no value:\n%s", log)
		}
	}
}

func TestCopiedDataDirectoryGetsAWarning(t *testing.T) {
	const warning = "the data directory is a copy"
	n := startNode(t)
	n.Stop()
	moved := n.DataDir + "-moved"
	must(t, os.Rename(n.DataDir, moved))
	n.DataDir = moved
	n.SetFlags()
	n.restart()
	n.Stop()
	wantEqual(t, "warnings for the original", strings.Count(n.Log(), warning), 0)

	n.DataDir += "-copy"
	runProgram(t, "", "cp", "-Rp", moved, n.DataDir).ok(t)
	n.SetFlags()
	n.restart()
	n.restart()
	wantEqual(t, "warnings for the copy", strings.Count(n.Log(), warning), 1)
}

// The machine's identity comes from net.Interfaces, which asks by netlink.
func TestSystemdUnitAllowsTheSocketsThatANodeOpens(t *testing.T) {
	unit, err := os.ReadFile("../deploy/seqwire.service")
	must(t, err)
	allowed := regexp.MustCompile(`(?m)^RestrictAddressFamilies=AF_.*$`).Find(unit)
	wantText(t, string(allowed)+" ", "AF_INET ", "AF_INET6 ", "AF_UNIX ", "AF_NETLINK ")
}
