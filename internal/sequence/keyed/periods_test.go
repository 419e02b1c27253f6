package keyed

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/store"
)

// drawTokens draws batches with the tokens caller-1, caller-2 and so on, and returns the last number.
func (n *node) drawTokens(key, caller string, size, batches int) (last int64) {
	n.t.Helper()
	for b := range batches {
		requests := make([]Request, size)
		for i := range requests {
			requests[i] = Request{Key: key, Token: fmt.Sprint(caller, "-", b*size+i+1), HasToken: true, Caller: caller}
		}
		numbers, err := n.Draw(n.t.Context(), requests)
		must(n.t, err)
		last = numbers[size-1].Value
	}
	return last
}

func TestEachPeriodHasItsOwnCounter(t *testing.T) {
	n := newWorld(t, "reset = 'year'").node()
	n.want("acme", "", "2026-1")
	n.wantOn(2025_12_31, "acme", "late", "2025-1")
	n.wantOn(2027_01_01, "acme", "", "2027-1")
	n.want("acme", "", "2026-2")
	n.wantOn(2026_01_01, "acme", "late", "2025-1")
	n.wantOn(2027_05_23, "acme", "", "22008")
	n.wantOn(1926_05_22, "acme", "", "22008")
	must(t, n.Set(t.Context(), []Move{{Key: "acme", Last: 70, Day: 2025_06_01}, {Key: "acme", Last: 500, Day: 2028_01_01}}))
	n.want("acme", "", "2026-3")
	if n.Issued() != 5 {
		t.Errorf("%d numbers are counted as issued, want 5", n.Issued())
	}

	exact, gapped := newWorld(t, "reset = 'year'").node(), newWorld(t, "reset = 'year'").node()
	n.copyTo(exact, 0)
	n.copyTo(gapped, 1000)
	gapped.wantOn(2025_01_01, "acme", "", "2025-1071")
	for _, n := range []*node{n, exact} {
		n.wantOn(2025_01_01, "acme", "", "2025-71")
		n.want("acme", "late", "2025-1")
		n.wantOn(2020_01_01, "acme", "", "2020-1")
		n.want("acme", "", "2026-4")
		n.setClock("2027-01-01T00:00:00Z")
		n.want("acme", "", "2027-2")
	}
}

func TestSetBringsBackAKeyThatAClockTookAhead(t *testing.T) {
	n := newWorld(t, "reset = 'year'").node()
	n.setClock("2031-01-01T00:00:00Z")
	n.want("acme", "", "2031-1")
	n.setClock("2026-05-22T00:00:00Z")
	must(t, n.Set(t.Context(), []Move{{Key: "acme", Last: 9, Day: 2026_05_22}}))
	n.want("acme", "", "2026-10")
}

func TestAPeriodWhoseCountIsUnknownIsClosed(t *testing.T) {
	t.Run("a dump of format 1", func(t *testing.T) {
		n, copied := newWorld(t, "reset = 'year'").node(), newWorld(t, "reset = 'year'").node()
		for _, day := range []kind.Day{2025_06_01, 2026_03_01, 2025_06_01} { // the older dump lacks the end of its year
			_, err := n.Advance(t.Context(), []Move{{Key: "acme", Last: 41, Day: day, Rest: new("")}})
			must(t, err)
		}
		n.copyTo(copied, 0)
		for _, n := range []*node{n, copied} {
			n.wantOn(2025_12_31, "acme", "", "55000")
			n.want("acme", "", "2026-42")
		}
	})
	t.Run("more periods than a key keeps", func(t *testing.T) {
		n := newWorld(t, "reset = 'day'").node()
		requests := make([]Request, maxPeriods+1)
		for i := range requests {
			requests[i] = Request{Key: "acme", Day: kind.DayOf(time.Date(2010, 1, 1+i, 0, 0, 0, 0, time.UTC))}
		}
		for _, part := range [][]Request{requests[:maxPeriods], requests} {
			_, err := n.Draw(t.Context(), part)
			must(t, err)
		}
		n.wantOn(2010_01_01, "acme", "", "55000")
		n.wantOn(2010_01_02, "acme", "", "2010-01-02-3")
	})
	t.Run("a lost archive", func(t *testing.T) {
		w := newWorld(t, "reset = 'year'")
		n := w.node()
		n.wantOn(2025_01_01, "acme", "", "2025-1")
		n.drawTokens("acme", "", archiveAt, 2)
		must(t, storekit.Remove(t.Context(), w.store, store.Record{Key: recordName(sequenceID, "acme") + archiveSuffix}))
		n.wantOn(2025_01_01, "acme", "", "XX001")
		must(t, n.Set(t.Context(), []Move{{Key: "acme", Last: 160}}))
		n.wantOn(2025_01_01, "acme", "", "55000")
		n.want("acme", "", "2026-161")
	})
	t.Run("a skip", func(t *testing.T) {
		n := newWorld(t, "reset = 'year'").node()
		n.wantOn(2024_01_01, "acme", "", "2024-1")
		must(t, n.Skip(t.Context(), 100))
		n.wantOn(2024_01_01, "acme", "", "2024-102")
		n.wantOn(2025_01_01, "acme", "", "55000")
	})
	t.Run("a copy of a store that goes on issuing", func(t *testing.T) {
		source, n := newWorld(t, "reset = 'year'").node(), newWorld(t, "reset = 'year'").node()
		source.want("acme", "", "2026-1")
		source.copyTo(n, 100)
		source.wantOn(2025_12_31, "acme", "", "2025-1")
		n.wantOn(2025_12_31, "acme", "", "55000")
		n.want("acme", "", "2026-102")
	})
}

func TestADumpWhoseResetWasEditedClosesNoLaterPeriod(t *testing.T) {
	for _, tc := range []struct{ from, to, want string }{
		{"month", "quarter", "2026-Q3-1"},
		{"day", "week", "2026-W27-1"},
	} {
		source, n := newWorld(t, "reset = '"+tc.from+"'").node(), newWorld(t, "reset = '"+tc.to+"'").node()
		_, err := source.Advance(t.Context(), []Move{{Key: "acme", Last: 41, Day: 2026_05_22, Rest: new("")}}) // format 1, which has a floor
		must(t, err)
		source.copyTo(n, 0)
		n.wantOn(2026_01_15, "acme", "", "55000")
		n.setClock("2026-07-01T00:00:00Z")
		n.want("acme", "", tc.want)
	}
}

func TestNotesRestoreEveryPeriodInAnyOrder(t *testing.T) {
	notes := []Note{
		{Key: "acme", Period: 2024_00_00, Last: 3, Day: 2024_01_01},
		{Key: "acme", Generation: 1}, // removed
		{Key: "acme", Period: 2025_00_00, Generation: 1, Last: 9, Day: 2025_01_01},
		{Key: "acme", Period: 2025_00_00, Generation: 2, Last: 5, Day: 2025_01_01}, // set back
		{Key: "acme", Period: 2026_00_00, Generation: 1, Last: 7, Day: 2026_01_01},
		{Key: "format 1", Period: 2025_00_00, Last: 7, Day: 2025_01_01, Floor: 2025_00_00},
		{Key: "format 1", Period: 2026_00_00, Last: 2, Day: 2026_01_01, Floor: 2026_00_00},
	}
	for seed := range uint64(30) {
		n := newWorld(t, "reset = 'year'").node()
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(notes)) {
			notes[i].Sequence = sequenceID
			_, err := n.Restore(t.Context(), notes[i:i+1])
			must(t, err)
		}
		n.wantOn(2024_01_01, "acme", "", "2024-1")
		n.wantOn(2025_01_01, "acme", "", "2025-6")
		n.want("acme", "", "2026-8")
		n.wantOn(2025_01_01, "format 1", "", "55000")
		n.want("format 1", "", "2026-3")
	}
}

func TestADrawWritesFewBytesAndTheKeyRemembersAllItsTokens(t *testing.T) {
	for _, remembered := range []int{1000, kind.MaxTokens} {
		n := newWorld(t, fmt.Sprint("reset = 'year', tokens = ", remembered)).node()
		n.drawTokens("acme", "early", remembered, 1)
		const draws = 5 * archiveAt
		var written atomic.Int64
		n.store.SetHook(func(op faultstore.Op) faultstore.Fault {
			if op.Write() {
				written.Add(int64(len(op.Key) + len(op.Value)))
			}
			return faultstore.Fault{}
		})
		n.drawTokens("acme", "late", 1, draws)
		t.Logf("with %d tokens, a draw writes %d bytes", remembered, written.Load()/draws)
		if written.Load() > 2000*draws {
			t.Error("that is too many")
		}
		n.want("acme", fmt.Sprint("early-", draws+1), fmt.Sprint("2026-", draws+1))
	}
}

func TestABusyCallerDoesNotPushOutAnothersTokens(t *testing.T) {
	n := newWorld(t, "").node()
	n.drawTokens("acme", "slow", tokensPerCaller+1, 1)
	last := n.drawTokens("acme", "busy", 500, 4)
	n.want("acme", "slow-2", "2")
	n.want("acme", "slow-1", fmt.Sprint(last+1))
}

// Nodes race to write one key and its archive, and any write may fail, land late or lose its reply.
func TestArchivingUnderFaultsLeavesNoGapAndNoRepeat(t *testing.T) {
	const nodes, rounds, size = 4, 25, 10
	w := newWorld(t, "reset = 'year'")
	var owners sync.Map
	var all sync.WaitGroup
	var requests [nodes][]Request
	for id := range nodes {
		n, random := w.node(), rand.New(rand.NewPCG(uint64(id), 0))
		n.store.SetHook(func(op faultstore.Op) (f faultstore.Fault) {
			f.Delay = rand.N(200 * time.Microsecond)
			if op.Write() && strings.HasPrefix(op.Key, "keys-") && rand.N(2) == 0 {
				f.Outcome = faultstore.Outcome(rand.N(4))
			}
			return f
		})
		all.Go(func() {
			for round := range rounds {
				for i := range size {
					day := kind.Day(2026-random.IntN(3))*1_00_00 + 1_01
					requests[id] = append(requests[id], Request{Key: "acme", Token: fmt.Sprint(id, round, i), HasToken: true, Day: day})
				}
				numbers, err := n.Draw(t.Context(), requests[id]) // all but the last few are retries
				for ; err != nil; numbers, err = n.Draw(t.Context(), requests[id]) {
					time.Sleep(rand.N(time.Millisecond))
					n.store.Land()
				}
				for i, number := range numbers {
					if owner, _ := owners.LoadOrStore(number, requests[id][i].Token); owner != requests[id][i].Token {
						t.Errorf("%q and %q both got %v", owner, requests[id][i].Token, number)
					}
				}
			}
		})
	}
	all.Wait()
	var total int64
	for _, c := range w.node().all()[0].Counters {
		total += c.Last
	}
	if total != nodes*rounds*size {
		t.Errorf("%d tokens took %d numbers", nodes*rounds*size, total)
	}
}

func TestAPausedNodeDoesNotPutBackAnOldArchive(t *testing.T) {
	w := newWorld(t, "")
	paused, other := w.node(), w.node()
	other.drawTokens("acme", "first", archiveAt, 1)
	var once sync.Once
	paused.store.SetHook(func(op faultstore.Op) faultstore.Fault {
		if strings.HasSuffix(op.Key, archiveSuffix) {
			once.Do(func() { other.drawTokens("acme", "second", archiveAt, 2) })
		}
		return faultstore.Fault{}
	})
	paused.want("acme", "", fmt.Sprint(3*archiveAt+1))
	other.want("acme", "second-1", fmt.Sprint(archiveAt+1))
}

// hanging is a store whose writes time out while hung is set.
type hanging struct {
	store.Store
	hung   atomic.Bool
	waited atomic.Int64
}

func (h *hanging) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	if !h.hung.Load() {
		return h.Store.Swap(ctx, key, value, old)
	}
	if key != probeName {
		h.waited.Add(1)
	}
	time.Sleep(time.Millisecond)
	return 0, context.DeadlineExceeded
}

func TestOnlyTheFirstDrawWaitsForAHungStore(t *testing.T) {
	w := newWorld(t, "")
	_, err := w.store.Create(t.Context(), probeName, []byte("{}"))
	must(t, err)
	s := &hanging{Store: w.store}
	w.wrap = func(store.Store) store.Store { return s }
	n := w.node()
	n.want("acme", "", "1")
	s.hung.Store(true)
	n.wantCode("acme", "", codes.CannotConnectNow)
	for range 20 {
		if _, err := n.try("acme", ""); err == nil || n.Err() == nil || s.waited.Load() > 1 {
			t.Fatalf("%d draws have waited; the last gave %v, and the sequence's error is %v", s.waited.Load(), err, n.Err())
		}
	}
	s.hung.Store(false)
	eventually(t, "draws work again", func() bool {
		label, _ := n.try("acme", "")
		return label == "2" && n.Err() == nil
	})
}
