package journal

import (
	"encoding/json"
	"testing"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Nodes of the first release know a plain sequence only by its having no "using".
func TestAPlainSequenceIsStoredWithoutItsKind(t *testing.T) {
	const stored = `{"schema":2200,"name":"s","counter":"c"}`
	want := Sequence{Schema: PublicOID, Name: "s", Counter: "c"}
	if got, err := json.Marshal(want); err != nil || string(got) != stored {
		t.Errorf("it is stored as %s, %v; want %s", got, err, stored)
	}
	var got Sequence
	if err := json.Unmarshal([]byte(stored), &got); err != nil || got != want || got.Spec().Kind != kind.Plain {
		t.Errorf("it is read as %+v, %v; want %+v", got, err, want)
	}
}
