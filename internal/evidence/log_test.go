package evidence

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/store"
)

var ctx = context.Background()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func config(dir string, s store.Store) Config {
	return Config{Store: s, StoreID: "id", Shared: true, Dir: dir, Address: "here", Log: slog.New(slog.DiscardHandler)}
}

func open(t *testing.T, dir string, s store.Store) *Witness {
	t.Helper()
	w, err := Open(config(dir, s))
	must(t, err)
	t.Cleanup(func() { _ = w.Close(ctx) })
	return w
}

func wantNote(t *testing.T, w *Witness, key, value string, retired bool) {
	t.Helper()
	notes, err := w.Notes()
	must(t, err)
	if n := notes[key]; string(n.Value) != value || n.Retired != retired {
		t.Fatalf("the note of %q is %q, retired %v; want %q, %v", key, n.Value, n.Retired, value, retired)
	}
}

// A power failure may cut the file anywhere, and the next process appends to it.
func TestACutLosesOnlyItsOwnLine(t *testing.T) {
	whole := appendLine(nil, Note{Key: "a", Value: []byte("1")})
	last := appendLine(nil, Note{Key: "a", Value: []byte("2000")})
	for cut := range len(last) {
		f := &noteFile{path: filepath.Join(t.TempDir(), "notes")}
		must(t, os.WriteFile(f.path, append(bytes.Clone(whole), last[:cut]...), 0o600))
		must(t, f.append(Note{Key: "b\t\n", Value: []byte("3")}))
		notes, _, err := f.read()
		must(t, err)
		must(t, f.file.Close())
		if len(notes) != 2 || string(notes["a"].Value) != "1" || string(notes["b\t\n"].Value) != "3" {
			t.Fatalf("cut at %d: %v", cut, notes)
		}
	}
}

func TestTheFileStaysSmall(t *testing.T) {
	w := open(t, t.TempDir(), faultstore.New())
	must(t, w.Commit(ctx, Note{Key: "quiet", Value: []byte("1")}))
	var churn []Note
	for i := range maxRetired + 1 {
		churn = append(churn, Note{Key: fmt.Sprint(i), Value: []byte("2")}, Note{Key: fmt.Sprint(i)})
	}
	must(t, w.Jot(churn...))
	big := `"` + strings.Repeat("x", 100_000) + `"`
	for range 50 {
		must(t, w.Jot(Note{Key: "busy", Value: []byte(big)}))
	}
	must(t, w.Flush(ctx))
	must(t, w.Commit(ctx, Note{Key: "later", Value: []byte("3")}))

	info, err := os.Stat(w.file.path)
	must(t, err)
	if info.Size() > slackBytes/2 {
		t.Fatalf("the file has %d bytes", info.Size())
	}
	wantNote(t, w, "quiet", "1", false)
	wantNote(t, w, "busy", big, false)
	wantNote(t, w, "later", "3", false)
	wantNote(t, w, "0", "", false)
	wantNote(t, w, "1", "2", true)
}

func TestFormatOneIsRead(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	w := open(t, dir, faultstore.New())
	wantNote(t, w, "kept", `{"a":1}`, false)
	wantNote(t, w, "dropped", `{"b":2}`, true)
	if v, err := w.Verify(ctx); err != nil || !v.Alarm || w.ID() != "abcdefghijkl" {
		t.Fatalf("directory %s on an empty store: %+v, %v", w.ID(), v, err)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("sequences/1", int64(3), `{"a":1}`)
	f.Fuzz(func(t *testing.T, key string, count int64, value string) {
		parseLine([]byte(value))
		n, ok := parseLine(appendLine(nil, Note{Key: key, Count: count, Value: []byte(value)})[1:])
		if !ok || n.Key != key || n.Count != count || string(n.Value) != value {
			t.Fatalf("read back %+v, %v", n, ok)
		}
	})
}
