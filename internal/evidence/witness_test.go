package evidence

import (
	"errors"
	"os"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
)

func note(value string) Note { return Note{Key: "k", Value: []byte(value)} }

func TestNothingIsCommittedAfterALoss(t *testing.T) {
	dir, s := t.TempDir(), faultstore.New()
	w := open(t, dir, s)
	must(t, w.Commit(ctx, note("1")))
	backup := s.Snapshot()
	must(t, w.Commit(ctx, note("2")))
	s.Restore(backup)
	if err := w.Commit(ctx, note("3")); !errors.Is(err, snowflake.ErrStoreRewound) {
		t.Fatalf("got %v", err)
	}
	wantNote(t, w, "k", "2", false)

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
		must(t, w.Commit(ctx, note("1")))
		s.SetFault(faultstore.Fault{Outcome: outcome})
		if w.Commit(ctx, note("2")) == nil {
			t.Fatal("a commit succeeded without the store")
		}
		s.SetHook(nil)
		s.Land()
		must(t, w.Commit(ctx, note("3")))
	}
}

func TestAnOlderCopyOfTheDirectoryIsNoLoss(t *testing.T) {
	dir, older, s := t.TempDir(), t.TempDir(), faultstore.New()
	w := open(t, dir, s)
	must(t, w.Commit(ctx, note("1")))
	must(t, os.CopyFS(older, os.DirFS(dir)))
	must(t, w.Commit(ctx, note("2")))
	twin := open(t, older, s)
	for range 2 {
		must(t, twin.Commit(ctx, note("3")))
		must(t, w.Commit(ctx, note("4")))
	}
}

func TestAFailingDiskAdmitsNothing(t *testing.T) {
	w := open(t, t.TempDir(), faultstore.New())
	must(t, w.Commit(ctx, note("1")))
	must(t, w.file.file.Close())
	if w.Commit(ctx, note("2")) == nil || w.Admit(ctx) == nil {
		t.Fatal("reservations go on without evidence")
	}
	w.file.file = nil
	must(t, w.Admit(ctx))
}
