package findings

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

func TestOnlyOverlapsFromBeforeJoiningAreOld(t *testing.T) {
	member := func(least, greatest, prior, key int64) *Member {
		m := &Member{Database: &Database{}, Sampled: []int64{key}}
		m.Native.Increment, m.Use.Way, m.Use.Prior = 1, holders.Delegated, holders.Mark{Value: prior, At: 1}
		m.Grant = holders.Grant{Range: holders.Range{Min: least, Max: greatest}, Size: 1000}
		return m
	}
	// The first database holds 4 to 1003, and the second 1004 to 2003.
	for _, c := range []struct {
		name       string
		prior, key int64 // of the second
		old        bool
	}{
		{"a seed row", 3, 2, true},
		{"a row that the first has issued since", 3, 4, false},
		{"a row of the original, in its copy", 50, 50, true},
		{"a row that the original has issued since it was copied", 50, 51, false},
		{"a row in the first's range, where only the start of the second's is known", 1003, 60, false},
	} {
		s := Sequence{Members: []*Member{member(4, 1003, 3, c.key), member(1004, 2003, c.prior, c.key)}}
		if old, fresh := len(s.overlaps(true)), len(s.overlaps(false)); old+fresh != 1 || (old == 1) != c.old {
			t.Errorf("%s: got %d old and %d new", c.name, old, fresh)
		}
	}
}

func TestWorkerFindings(t *testing.T) {
	held := worker.State{Used: true, Held: true, Left: time.Hour}
	for want, databases := range map[string][]Database{
		"":                 {{}, {Worker: held}, {Worker: worker.State{Used: true, Callback: true}}},
		"worker-low true":  {{Worker: worker.State{Used: true}}, {Worker: worker.State{Used: true}, Managed: true, RenewErr: errors.New("no worker is free")}},
		"worker-low false": {{Worker: held, Managed: true, RenewErr: errors.New("the store is down")}},
	} {
		for _, db := range databases {
			got := ""
			for _, f := range Judge(Facts{Databases: []*Database{&db}}) {
				got += fmt.Sprint(f.Kind, " ", f.Failing)
			}
			if got != want {
				t.Errorf("%+v: got %q, want %q", db, got, want)
			}
		}
	}
}

func TestMergedAndTrimmedListsKeepTheWorstAndTheCount(t *testing.T) {
	var low []Finding
	for i := range 9 {
		low = append(low, Finding{Kind: RangeLow, Database: fmt.Sprint("db", i), Failing: i == 7})
	}
	overlap := Finding{Kind: KeysOverlap, Database: "db1", Problem: "as this node sees it"}
	got := Trim(Merge(append(low, overlap), []Finding{{Kind: KeysOverlap, Database: "db1", Problem: "as another does"}}), 2)
	if want := []Finding{low[7], overlap, {Kind: RangeLow, Database: "db0", More: 7}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if n := Count(got)[RangeLow]; n != 9 {
		t.Errorf("the trimmed list stands for %d, want 9", n)
	}
}
