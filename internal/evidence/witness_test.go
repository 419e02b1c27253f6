package evidence

import (
	"errors"
	"os"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
)

func noteOf(value string) note { return note{key: "k", value: []byte(value)} }

func TestNothingIsCommittedAfterALoss(t *testing.T) {
	dir, s := t.TempDir(), faultstore.New()
	w := open(t, dir, s)
	must(t, w.commit(ctx, noteOf("1")))
	backup := s.Snapshot()
	must(t, w.commit(ctx, noteOf("2")))
	s.Restore(backup)
	if err := w.commit(ctx, noteOf("3")); !errors.Is(err, snowflake.ErrStoreRewound) {
		t.Fatalf("got %v", err)
	}
	wantNote(t, w.notes, "k", "2", 0)

	must(t, w.Close(ctx))
	s.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	if open(t, dir, s).Stopped() == nil {
		t.Fatal("a restart with the store down has lifted the stop")
	}
}

func TestUnknownOutcomesAreNoLoss(t *testing.T) {
	s := faultstore.New()
	w := open(t, t.TempDir(), s)
	for _, outcome := range []faultstore.Outcome{faultstore.Fail, faultstore.LoseReply, faultstore.LandLate} {
		must(t, w.commit(ctx, noteOf("1")))
		s.SetFault(faultstore.Fault{Outcome: outcome})
		if w.commit(ctx, noteOf("2")) == nil {
			t.Fatal("a commit succeeded without the store")
		}
		s.SetHook(nil)
		s.Land()
		must(t, w.commit(ctx, noteOf("3")))
	}
}

func TestCopiesOfADirectoryEndUpWithAnIDEach(t *testing.T) {
	dir, older, s := t.TempDir(), t.TempDir(), faultstore.New()
	w := open(t, dir, s)
	must(t, w.commit(ctx, noteOf("1")))
	must(t, os.CopyFS(older, os.DirFS(dir)))
	must(t, w.commit(ctx, noteOf("2")))
	twin := open(t, older, s)
	for range 2 {
		must(t, twin.commit(ctx, noteOf("3")))
		must(t, w.commit(ctx, noteOf("4")))
	}
	if w.ID() == twin.ID() {
		t.Fatal("they share a count")
	}
}

func TestAFailingDiskAdmitsNothing(t *testing.T) {
	w := open(t, t.TempDir(), faultstore.New())
	must(t, w.commit(ctx, noteOf("1")))
	must(t, w.notes.file.Close())
	if w.commit(ctx, noteOf("2")) == nil || w.Admit(ctx) == nil {
		t.Fatal("reservations go on without evidence")
	}
	w.notes.file = nil
	must(t, w.Admit(ctx))
}
