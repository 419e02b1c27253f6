package keyed

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func (n *node) wantLoss(key string) {
	n.t.Helper()
	label, err := n.try(key, "refused")
	if !errors.Is(err, errLost) {
		n.t.Fatalf("key %q on a restored store: got %q, %v", key, label, err)
	}
}

// disk is a Witness in memory.
type disk struct {
	mu    sync.Mutex
	notes []Note
	full  error
}

func (d *disk) WroteKey(n Note) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.full == nil {
		d.notes = append(d.notes, n)
	}
	return d.full
}

func (d *disk) Ready() error { return nil }

func (d *disk) LatestKeys() ([]Note, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.notes), nil
}

func (n *node) repair() {
	n.t.Helper()
	notes, _ := n.keeper.cfg.Witness.LatestKeys()
	n.keeper.Reset()
	_, err := n.Restore(n.t.Context(), notes)
	must(n.t, err)
}

func TestARestoredStoreIsCaughtAndRepaired(t *testing.T) {
	for _, history := range []string{"running", "restarted"} {
		t.Run(history, func(t *testing.T) {
			w, dir := newWorld(t, ""), new(disk)
			a, b := w.nodeIn(dir), w.node()
			for _, key := range []string{"acme", "rewound", "rewound", "removed"} {
				_, err := a.try(key, "")
				must(t, err)
			}
			backup := w.store.Snapshot()
			a.want("acme", "", "2")
			b.want("acme", "", "3")
			must(t, a.Set(t.Context(), []Move{{Key: "rewound"}}))
			_, err := a.Remove(t.Context(), []string{"removed"})
			must(t, err)
			for range 3 {
				a.drawMany(100)
			}
			if history != "running" {
				a.keeper.Close()
			}
			w.store.Restore(backup)
			if history != "running" {
				a = w.nodeIn(dir)
			}

			a.wantLoss("never drawn")
			a.wantLoss("acme")
			b.wantLoss("tenant-7")
			a.repair()
			b.repair()
			a.want("acme", "refused", "4")
			b.want("tenant-7", "", "4")
			b.want("rewound", "", "1")
			b.want("removed", "", "1")
		})
	}
}

// The store takes the write of "early" first, and the node notes it last.
func TestALossBehindTheLatestWriteIsCaught(t *testing.T) {
	for _, event := range []string{"a crash", "a failover"} {
		t.Run(event, func(t *testing.T) {
			w, dir := newWorld(t, ""), new(disk)
			n := w.nodeIn(dir)
			n.want("early", "", "1")
			early, backup := n.keeper.latest.Load(), w.store.Snapshot()
			n.want("late", "", "1")
			must(t, dir.WroteKey(*early))
			n.keeper.latest.Store(early)

			if event == "a crash" {
				n.keeper.Close()
				w.store.Restore(backup)
				n = w.nodeIn(dir)
			} else {
				n.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
				if _, err := n.try("late", ""); err == nil {
					t.Fatal("a draw succeeded without the store")
				}
				w.store.Restore(backup)
				n.store.SetHook(nil)
			}
			n.wantLoss("late")
			n.repair()
			n.want("late", "", "2")
		})
	}
}

func TestARetryDoesNotHideALoss(t *testing.T) {
	w := newWorld(t, "")
	n := w.node()
	n.want("retried", "order", "1")
	backup := w.store.Snapshot()
	n.want("lost", "", "1")
	n.want("retried", "order", "1")
	w.store.Restore(backup)
	n.wantLoss("lost")
}

func TestNoNumberIsIssuedWithoutItsNote(t *testing.T) {
	dir := &disk{full: errors.New("no space left on device")}
	n := newWorld(t, "").nodeIn(dir)
	n.wantCode("acme", "first", codes.CannotConnectNow)
	dir.full = nil
	n.want("acme", "first", "1")
	n.want("acme", "", "2")
}

// A node with no evidence gives a token a number that the store has lost. The
// application's unique index refuses it, and the retry must not get it again.
func TestARepairForgetsTokensThatMayRepeatANumber(t *testing.T) {
	w := newWorld(t, "")
	witness, unaware := w.node(), w.node()
	backup := w.store.Snapshot()
	witness.want("acme", "", "1")
	witness.want("acme", "", "2")
	w.store.Restore(backup)
	unaware.want("acme", "order", "1")
	witness.repair()
	unaware.want("acme", "order", "3")

	must(t, witness.Skip(t.Context(), 10))
	unaware.want("acme", "order", "14")
}

func TestAnAdminsRewindIsNoEvidence(t *testing.T) {
	w := newWorld(t, "")
	a, admin := w.node(), w.node()
	a.want("acme", "", "1")
	a.want("acme", "", "2")
	must(t, admin.Set(t.Context(), []Move{{Key: "acme"}}))
	a.want("acme", "", "1")
	_, err := admin.Remove(t.Context(), []string{"acme"})
	must(t, err)
	a.want("other", "", "1")
	a.repair()
	a.want("acme", "", "1")
}

func TestAnotherSequencesNotesNeverLowerAKey(t *testing.T) {
	n := newWorld(t, "").node()
	must(t, n.Set(t.Context(), []Move{{Key: "behind", Last: 1}, {Key: "ahead", Last: 9}}))
	heir := n.keeper.Counters("16385-def", n.Numbering)
	_, err := heir.Advance(t.Context(), []Move{{Key: "behind", Last: 5}, {Key: "ahead", Last: 5}})
	must(t, err)
	n.Counters = heir
	n.repair()
	n.want("behind", "", "6")
	n.want("ahead", "", "10")
}

func TestSkipOpensTodaysPeriod(t *testing.T) {
	n := newWorld(t, "reset = 'year'").node()
	n.want("old", "", "2026-1")
	n.setClock("2027-01-02T00:00:00Z")
	n.want("new", "", "2027-1")
	must(t, n.Skip(t.Context(), 100))
	n.want("old", "", "2027-101")
	n.want("new", "", "2027-102")
}
