package standalone

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestEmptyValueIsRefused(t *testing.T) {
	t.Parallel()
	used := StartNode(t)
	used.Stop()
	for _, dir := range []string{filepath.Join(t.TempDir(), "data"), used.DataDir} {
		serve := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", dir}
		for _, flag := range []string{"--store", "--auth-file", "--admin-users", "--tls-cert", "--namespace", "--upstream", "--manage", "--epoch"} {
			variable := "SEQWIRE_" + strings.ToUpper(strings.ReplaceAll(flag[2:], "-", "_"))
			Seqwire(t, append(serve, flag, "")...).Fails(t, flag+" is empty")
			Seqwire(t, append(serve, flag+"= ")...).Fails(t, flag+" is empty")
			RunProgram(t, "", "env", append([]string{variable + "=", Binary(t)}, serve...)...).Fails(t, variable, flag, "is empty")
		}
	}
	for _, command := range []string{"install", "uninstall", "adopt", "release", "detach", "delegate", "undelegate", "status", "dump", "recover"} {
		Seqwire(t, command, "").Fails(t, "argument 2 is empty")
	}
	Seqwire(t, "import", used.URL(), "--from", "").Fails(t, "--from is empty")
	Seqwire(t, "status", used.URL(), "--database", "").Fails(t, "--database is empty")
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

func TestCopiedDataDirectoryGetsAWarningAndAnotherWorker(t *testing.T) {
	const warning = "the data directory is a copy"
	n := StartNode(t)
	worker := func() int { return Value[int](t, Connect(t, n.URL()), "SELECT snowflake_worker(snowflake_id())") }
	original := worker()
	n.Stop()
	moved := n.DataDir + "-moved"
	Must(t, os.Rename(n.DataDir, moved))
	n.DataDir = moved
	n.SetFlags()
	n.Restart()
	WantEqual(t, "the worker after a restart", worker(), original)
	n.Stop()
	WantEqual(t, "warnings for the original", strings.Count(n.Log(), warning), 0)

	n.DataDir += "-copy"
	RunProgram(t, "", "cp", "-Rp", moved, n.DataDir).OK(t)
	Seqwire(t, "serve", "--listen", "127.0.0.1:0", "--data-dir", n.DataDir, "--layout", "js53").Fails(t, "layout")
	n.SetFlags()
	n.Restart()
	n.Restart()
	WantEqual(t, "warnings for the copy", strings.Count(n.Log(), warning), 1)
	WantEqual(t, "the copy has the original's worker", worker() == original, false)
}

// The machine's identity comes from net.Interfaces, which asks by netlink.
func TestSystemdUnitAllowsTheSocketsThatANodeOpens(t *testing.T) {
	unit, err := os.ReadFile("../../deploy/seqwire.service")
	Must(t, err)
	allowed := regexp.MustCompile(`(?m)^RestrictAddressFamilies=AF_.*$`).Find(unit)
	WantText(t, string(allowed)+" ", "AF_INET ", "AF_INET6 ", "AF_UNIX ", "AF_NETLINK ")
}
