package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Tool returns the absolute path of a file that scripts/install-tools.sh puts
// under .tools, such as "postgresql18/bin/psql", or calls Skip.
func Tool(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	Check(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	path := filepath.Join(dir, ".tools", name)
	if _, err := os.Stat(path); err != nil {
		Check(t, &MissingError{".tools/" + name})
	}
	return path
}

// Released returns the path of the last release's binary, or calls Skip.
func Released(t testing.TB) string {
	t.Helper()
	return Tool(t, "released/seqwire")
}
