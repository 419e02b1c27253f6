package backendtest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// RunExample runs an Example on the store at url, which it finds in STORE_URL,
// and checks what it prints. One that needs a server can have no Output comment,
// since go test would then run it where no server is installed.
func RunExample(t *testing.T, url string, example func(), want string) {
	t.Helper()
	t.Setenv("STORE_URL", url) // also rules out t.Parallel, as replacing os.Stdout must
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	testenv.Check(t, err)
	defer out.Close()
	stdout := os.Stdout
	defer func() { os.Stdout = stdout }()
	os.Stdout = out
	example()
	got, err := os.ReadFile(out.Name())
	testenv.Check(t, err)
	if string(got) != want {
		t.Errorf("the example printed %q, want %q", got, want)
	}
}
