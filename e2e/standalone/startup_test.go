package standalone

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestEmptyFlagIsRefusedOnANewDataDirectory(t *testing.T) {
	for flag, variable := range map[string]string{"--store": "SEQWIRE_STORE", "--auth-file": "SEQWIRE_AUTH_FILE"} {
		dir := filepath.Join(t.TempDir(), "data")
		serve := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}
		Seqwire(t, append(serve, flag, "")...).Fails(t, flag, "is empty")
		Seqwire(t, append(serve, flag+"=")...).Fails(t, flag, "is empty")
		RunProgram(t, "", "env", append([]string{variable + "=", Binary(t)}, serve...)...).Fails(t, flag, "is empty")
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the refusal made the data directory, so that a second try would pass", flag)
		}
	}
}

func TestEmptyFlagIsAWarningOnADataDirectoryInUse(t *testing.T) {
	n := StartNode(t)
	if strings.Contains(n.Log(), "is empty") {
		t.Fatal("a warning with no flag given")
	}
	n.SetFlags("--store", "", "--auth-file", "", "--admin-users", "", "--tls-cert", "", "--namespace", "")
	n.Restart()
	for _, flag := range []string{"store", "auth-file", "admin-users", "tls-cert", "namespace"} {
		WantText(t, n.Log(), `level=WARN msg="--`+flag+", or its variable, is empty")
	}

	member := StartNode(t, "--store", SharedPostgres(t).NewDatabase(t))
	member.Stop()
	Seqwire(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", member.DataDir, "--store", "").Fails(t, "--store", "is empty")
}

func TestUnknownVariableGetsAWarning(t *testing.T) {
	variables := []string{
		"SEQWIRE_STOR=postgres://u:secret@h", "seqwire_auth_file=x", "SEQWIRE_LOG_LEVEL=info",
		"SEQWIRE_SERVICE_HOST=10.0.0.1", "SEQWIRE_PORT=tcp://10.0.0.1:7432", "SEQWIRE_PORT_7432_TCP_ADDR=10.0.0.1",
	}
	for _, command := range [][]string{{"version"}, {"serve", "--data-dir", t.TempDir(), "--listen", "no port"}} {
		log := RunProgram(t, "", "env", append(append(variables, Binary(t)), command...)...).Err
		WantText(t, log, "name=SEQWIRE_STOR nearest=SEQWIRE_STORE", "name=seqwire_auth_file nearest=SEQWIRE_AUTH_FILE")
		if strings.Count(log, "unknown variable") != 2 || strings.Contains(log, "secret") {
			t.Errorf("want two warnings and no value:\n%s", log)
		}
	}
}

func TestCopiedDataDirectoryGetsAWarning(t *testing.T) {
	const warning = "the data directory is a copy"
	n := StartNode(t)
	n.Stop()
	moved := n.DataDir + "-moved"
	Must(t, os.Rename(n.DataDir, moved))
	n.DataDir = moved
	n.SetFlags()
	n.Restart()
	n.Stop()
	WantEqual(t, "warnings for the original", strings.Count(n.Log(), warning), 0)

	n.DataDir += "-copy"
	RunProgram(t, "", "cp", "-Rp", moved, n.DataDir).OK(t)
	n.SetFlags()
	n.Restart()
	n.Restart()
	WantEqual(t, "warnings for the copy", strings.Count(n.Log(), warning), 1)
}

// The machine's identity comes from net.Interfaces, which asks by netlink.
func TestSystemdUnitAllowsTheSocketsThatANodeOpens(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/seqwire.service")
	Must(t, err)
	allowed := regexp.MustCompile(`(?m)^RestrictAddressFamilies=AF_.*$`).Find(unit)
	WantText(t, string(allowed)+" ", "AF_INET ", "AF_INET6 ", "AF_UNIX ", "AF_NETLINK ")
}
