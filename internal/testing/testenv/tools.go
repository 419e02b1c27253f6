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
	path, err := findTool(name)
	Check(t, err)
	return path
}

func findTool(name string) (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	path := filepath.Join(dir, ".tools", name)
	if _, err := os.Stat(path); err != nil {
		return "", &MissingError{".tools/" + name}
	}
	return path, nil
}

// Released returns the path of the last release's binary, or calls Skip.
func Released(t testing.TB) string {
	t.Helper()
	return Tool(t, "released/seqwire")
}
