package faultstore

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) (a, b store.Store) {
		s := New()
		return s, s.Client()
	})
}

func TestOutcomes(t *testing.T) {
	for outcome, want := range map[Outcome]string{Fail: "00", LoseReply: "11", LandLate: "01"} {
		s := New()
		other := s.Client()
		version := storeassert.Create(t, s, "k", "0")
		s.SetFault(Fault{Outcome: outcome})
		_, err := s.Swap(t.Context(), "k", []byte("1"), version)
		storeassert.Unknown(t, err)
		before, _ := other.Get(t.Context(), "k")
		s.Land()
		after, _ := other.Get(t.Context(), "k")
		if got := string(before.Value) + string(after.Value); got != want || s.Calls(Create, Swap) != 2 {
			t.Errorf("outcome %d: values before and after Land are %s, want %s", outcome, got, want)
		}
	}
}

func TestALateWriteLosesToANewerOne(t *testing.T) {
	s := New()
	old := storeassert.Create(t, s, "k", "0")
	s.SetFault(Fault{Outcome: LandLate})
	storeassert.Unknown(t, s.Delete(t.Context(), "k", old))
	version := storeassert.Swap(t, s.Client(), "k", "1", old)
	s.Land()
	storeassert.Holds(t, s.Client(), "k", "1", version)
}

func TestWaitsEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		for _, fault := range []Fault{{Delay: time.Hour}, {Hold: never}, {HoldReply: never}} {
			s := New()
			s.SetFault(fault)
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			defer cancel()
			_, err := s.Create(ctx, "k", []byte("0"))
			_, missing := s.Client().Get(t.Context(), "k")
			if !errors.Is(err, context.DeadlineExceeded) || (missing == nil) != (fault.HoldReply != nil) {
				t.Errorf("%+v: Create gave %v, then Get gave %v", fault, err, missing)
			}
		}
	})
}

func TestRestoreGoesBackButRepeatsNoVersion(t *testing.T) {
	s := New()
	first := storeassert.Create(t, s, "k", "0")
	backup := s.Snapshot()
	lost := storeassert.Swap(t, s, "k", "1", first)
	s.Restore(backup)
	storeassert.Swap(t, s, "k", "2", first)
	storeassert.Stale(t, s, "k", lost)
}
