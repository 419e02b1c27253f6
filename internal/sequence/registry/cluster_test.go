package registry

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// With broadcasts, a change holds everywhere on return. Without, as when its
// author dies first, it holds after the polls.
func TestChangesReachOtherNodes(t *testing.T) {
	for _, mute := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f := newFleet(t)
			f.mute = mute
			settle := func() {
				if mute {
					time.Sleep((sweepPolls + 1) * pollInterval)
				}
			}
			a, b := f.start(), f.start()
			must(t, a.tx(create("s", 1)))
			b.wantNext("s", 1)
			old := b.Find(split("s"))
			if old.OID() != a.Find(split("s")).OID() {
				t.Fatal("the nodes disagree on the OID")
			}

			_, err := a.Find(split("s")).Setval(t.Context(), 50_000, true)
			must(t, err)
			settle()
			b.wantNext("s", 50_001)

			must(t, a.tx(move("s", "r")))
			settle()
			if b.Find(split("s")) != nil || b.Find(split("r")) != old {
				t.Fatal("the rename did not arrive")
			}

			must(t, a.tx(drop("r"), create("r", 7)))
			settle()
			_, err = old.Next(t.Context())
			wantCode(t, err, codes.UndefinedTable)
			b.wantNext("r", 7)

			must(t, a.tx(createSchema("x")))
			must(t, a.tx(create("x.r", 1)))
			settle()
			if b.Find(split("x.r")) == nil {
				t.Fatal("a sequence that can hide another in search_path was not announced")
			}
		})
	}
}

func TestLaggingNodeIsNamed(t *testing.T) {
	f := newFleet(t)
	a, b := f.start(), f.start()
	must(t, a.tx(create("s", 1)))
	b.wantNext("s", 1)
	b.link.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	lagging, err := a.Find(split("s")).Setval(t.Context(), 5, true)
	if err != nil || !slices.Equal(lagging, []string{b.name}) {
		t.Fatalf("got %v, %v", lagging, err)
	}
}

func TestSecondOfTwoTransactionsLoses(t *testing.T) {
	for name, tc := range map[string]struct {
		winner, loser step
		code          codes.Code
	}{
		"one name":                 {create("c", 1), create("c", 2), codes.DuplicateRelation},
		"rename onto a new name":   {create("c", 1), move("a", "c"), codes.DuplicateRelation},
		"one schema name":          {createSchema("t"), renameSchema("s", "t"), codes.DuplicateSchema},
		"create in dropped schema": {dropSchema("s"), create("s.c", 1), codes.SerializationFailure},
		"drop a filled schema":     {create("s.c", 1), dropSchema("s"), codes.SerializationFailure},
		"drop what was renamed":    {move("a", "c"), drop("a"), codes.SerializationFailure},
		"rename what was dropped":  {drop("a"), move("a", "c"), codes.SerializationFailure},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.mute = true
			a := f.start()
			must(t, a.tx(createSchema("s"), create("a", 1)))
			b := f.start()
			err := b.tx(tc.loser, func(*View) error {
				var once sync.Once // the winner commits between the loser's check and its write
				b.link.SetHook(func(op faultstore.Op) faultstore.Fault {
					if op.Write() && op.Key == journal.HeadKey {
						once.Do(func() { must(t, a.tx(tc.winner)) })
					}
					return faultstore.Fault{}
				})
				return nil
			})
			wantCode(t, err, tc.code)
			if got := f.start().listing(); got != a.listing() {
				t.Errorf("the store has %q, the winner %q", got, a.listing())
			}
			if counters, _ := f.store.List(t.Context(), counterPrefix); len(counters) != len(a.Sequences()) {
				t.Errorf("%d counters for %d sequences", len(counters), len(a.Sequences()))
			}
		})
	}
}

func TestRacingNodesMakeEachSequenceOnce(t *testing.T) {
	const names = 40
	f := newFleet(t)
	var created atomic.Int64
	var seen sync.Map
	var wg sync.WaitGroup
	for range 6 {
		n := f.start()
		wg.Go(func() {
			for i := range names {
				s, made, err := n.ensure(t.Context(), Name{fmt.Sprint("schema", i%3), fmt.Sprint("s", i)}, DefaultOptions())
				if err != nil {
					t.Error(err)
					return
				}
				if made {
					created.Add(1)
				}
				v, err := s.Next(t.Context())
				if _, twice := seen.LoadOrStore([2]int64{int64(i), v}, true); twice || err != nil {
					t.Errorf("s%d gave %d twice, or %v", i, v, err)
				}
			}
		})
	}
	wg.Wait()
	if listed := len(f.start().Sequences()); created.Load() != names || listed != names {
		t.Errorf("%d created and %d listed, want %d", created.Load(), listed, names)
	}
}

func TestCompactionKeepsNodesInStep(t *testing.T) {
	f := newFleet(t)
	f.mute = true
	a, b := f.start(), f.start()
	must(t, a.tx(create("kept", 1), create("gone", 1)))
	b.wantNext("kept", 1)
	gone := b.Find(split("gone"))
	must(t, a.tx(drop("gone")))
	for i := range 2200 {
		must(t, a.tx(comment("kept", fmt.Sprint(i))))
	}
	pages, err := f.store.List(t.Context(), journal.PagePrefix)
	must(t, err)
	for _, p := range pages {
		if strings.Contains(string(p.Value), `"gone"`) || len(pages) > 1 {
			t.Fatalf("%d pages hold what is long superseded", len(pages))
		}
	}
	must(t, b.Refresh(t.Context()))
	if b.listing() != a.listing() || !gone.Dropped() || b.Find(split("kept")).Info().Comment != "2199" {
		t.Errorf("after compaction b has %q, a has %q", b.listing(), a.listing())
	}
	b.wantNext("kept", 2)
}
