package holders

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func fixture(t *testing.T) (Record, []byte) {
	stored, err := os.ReadFile("testdata/format1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Decode(stored)
	if err != nil {
		t.Fatal(err)
	}
	return r, bytes.TrimSpace(stored)
}

func TestFormat1OpensWhole(t *testing.T) {
	r, stored := fixture(t)
	if again, err := r.Encode(); err != nil || !bytes.Equal(again, stored) {
		t.Errorf("it is written back as %s (%v)", again, err)
	}
	if _, err := Decode([]byte(`{"format": 2, "uses": 7}`)); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a later format gives %v", err)
	}
}

func TestTheLimitOnDatabases(t *testing.T) {
	r, _ := fixture(t)
	use := r.Uses[0]
	use.Feeds, use.Offer, use.Seen, use.Prior = "public.users.id", Grant{}, Mark{500_000_000_000, 1800000000}, Mark{1_000_000, 1800000000}
	for _, c := range []struct {
		databases int
		err       error
	}{{500, nil}, {1000, ErrTooLarge}} {
		for len(r.Uses) < c.databases {
			use.Database.ID = fmt.Sprint("7588123456789012345/", len(r.Uses))
			r.Put(use)
		}
		if _, err := r.Encode(); !errors.Is(err, c.err) {
			t.Errorf("%d databases give %v", c.databases, err)
		}
	}
}

func TestOnlyTheSameRunningServerIsTheSameDatabase(t *testing.T) {
	db := Database{"1/5", 100, "here"}
	for other, same := range map[Database]bool{
		{"1/5", 100, "there"}: true, {"0/5", 100, "there"}: true, // the role may not read the cluster's identifier
		{"1/5", 200, "here"}: false, {"2/5", 100, "here"}: false, {"0/15", 100, "here"}: false, {"1/6", 100, "here"}: false,
	} {
		if db.Is(other) != same || other.Is(db) != same {
			t.Errorf("%v and %v: want %t", db, other, same)
		}
	}
}

func TestTakenValuesAreJoined(t *testing.T) {
	var r Record
	for _, values := range []Range{{1, 10}, {50, 60}, {5, 20}, {55, 56}} {
		r.Take(values)
	}
	if want := []Range{{1, 20}, {50, 60}}; !slices.Equal(r.Taken, want) {
		t.Errorf("got %v, want %v", r.Taken, want)
	}
}
