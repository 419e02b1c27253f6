package cluster

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/snowflake"
)

func wantDrifted(t *testing.T, members []*member, want ...int) {
	t.Helper()
	var got []int
	for i, m := range members {
		if m.Drifted() != nil {
			got = append(got, i)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("at %s nodes %v have drifted, want %v", time.Now().Format(time.TimeOnly), got, want)
	}
}

// stayDrifted checks that the verdicts hold for four beats.
func stayDrifted(t *testing.T, members []*member, want ...int) {
	t.Helper()
	for range 120 {
		wantDrifted(t, members, want...)
		pass(100 * time.Millisecond)
	}
}

func TestOneBadClockIsOutAndTheRestStay(t *testing.T) {
	for size := 2; size <= 4; size++ {
		for _, wrong := range []time.Duration{defaultMaxDrift + 500*time.Millisecond, -1000 * time.Hour} {
			synctest.Test(t, func(t *testing.T) {
				skews := make([]time.Duration, size)
				skews[size-1] = wrong
				members := joined(t, faultstore.New(), skews...)
				stayDrifted(t, members, size-1) // from the moment Join returns
				if got := members[size-1].Drift(); (got - wrong).Abs() > minPoll {
					t.Errorf("drift %s, want %s", got, wrong)
				}
				members[size-1].step(-wrong)
				pass(judgeInterval)
				stayDrifted(t, members)

				// The oldest node is not spared when it is the one that steps.
				members[0].step(wrong)
				pass(judgeInterval)
				stayDrifted(t, members, 0)
				members[0].step(-wrong)
				pass(judgeInterval)
				stayDrifted(t, members)
			})
		}
	}
}

func TestMajorityOutvotesABadFounder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), time.Hour, 0, 0)
		pass(2*beatInterval + time.Second)
		stayDrifted(t, members, 0)
	})
}

func TestSlowDriftIsCaught(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, 0, 0)
		for range 30 {
			members[0].step(100 * time.Millisecond)
			pass(time.Second)
		}
		stayDrifted(t, members, 0)
	})
}

func TestASlowOrAbsentStoreIsNotDrift(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := joined(t, faultstore.New(), 0, defaultMaxDrift-time.Millisecond, 0)
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			members[random.IntN(3)].store.SetFault(faultstore.Fault{Delay: time.Duration(random.ExpFloat64() * float64(time.Second))})
			for range 30 {
				pass(100 * time.Millisecond)
				wantDrifted(t, members)
			}
		}
	})
}

func TestDriftSuspendsTheGenerator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pass(time.Until(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)))
		members := joined(t, faultstore.New(), 0, time.Hour)
		m := members[1]
		g, err := snowflake.Open(t.Context(), snowflake.Config{Store: m.store, Shared: true, Clock: m.clock, Suspended: m.Drifted()})
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close(t.Context())
		m.Attach(g)
		if _, err := g.Next(t.Context()); !errors.Is(err, snowflake.ErrSuspended) || !strings.Contains(err.Error(), "ahead of its peers") {
			t.Fatalf("got %v", err)
		}
		wantTime := func() {
			t.Helper()
			id, err := g.Next(t.Context())
			p, _ := g.Layout().Decompose(id)
			if now, _ := m.clock(); err != nil || now.Sub(p.Time).Abs() > time.Millisecond {
				t.Fatalf("an ID is of %s at %s, %v", p.Time, now, err)
			}
		}
		m.step(-time.Hour)
		pass(judgeInterval)
		wantTime()

		// A leap that every clock makes is believed.
		members[0].step(time.Hour)
		m.step(time.Hour)
		pass(3 * beatInterval)
		wantTime()
	})
}

func TestNTP(t *testing.T) {
	join := func(t *testing.T, cfg Config) *Node {
		n, err := Join(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Close(t.Context()) })
		return n
	}
	await := func(t *testing.T, what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("never " + what)
			}
		}
	}
	t.Run("drifts and comes back", func(t *testing.T) {
		ntp := testenv.StartNTP(t, 2)
		ntp.SetOffset(time.Hour)
		server := ntp.Addr
		n := join(t, Config{NTPServer: server})
		await(t, "drifted", func() bool { return n.Drifted() != nil })
		if err := n.Drifted(); !strings.Contains(err.Error(), "behind NTP server "+server) || (n.Drift()+time.Hour).Abs() > time.Minute {
			t.Errorf("drift %s: %v", n.Drift(), err)
		}
		ntp.SetOffset(0)
		await(t, "came back", func() bool { return n.Drifted() == nil })
	})
	t.Run("overrules the peers", func(t *testing.T) {
		s := faultstore.New()
		joined(t, s, time.Hour, time.Hour)
		outvoted := join(t, Config{Store: s})
		await(t, "outvoted", func() bool { return outvoted.Drifted() != nil })
		_ = outvoted.Close(t.Context())
		n := join(t, Config{Store: s, NTPServer: testenv.StartNTP(t, 2).Addr})
		await(t, "vouched for", func() bool { return n.Drifted() == nil && n.Drift().Abs() < time.Minute })
	})
	t.Run("an unsynchronised server is ignored", func(t *testing.T) {
		ntp := testenv.StartNTP(t, 16)
		ntp.SetOffset(time.Hour)
		if err := join(t, Config{NTPServer: ntp.Addr}).Drifted(); err != nil {
			t.Error(err)
		}
	})
}

func TestNTPServerSyntax(t *testing.T) {
	for server, ok := range map[string]bool{
		"": true, "ntp.example": true, "ntp.example:123": true, "::1": true, "[::1]:123": true,
		"ntp://ntp.example": false, "ntp.example:ntp": false, ":123": false, "a.example,b.example": false,
	} {
		if err := checkNTPServer(server); (err == nil) != ok {
			t.Errorf("%q: %v", server, err)
		}
	}
}

func TestNodesThatStartTogetherFindTheBadClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, members := faultstore.New(), make([]*member, 8)
		var wg sync.WaitGroup
		for i := range members {
			members[i] = newMember(t, s, 0)
			if i == 5 {
				members[i].step(time.Hour)
			}
			wg.Go(func() { members[i].join() })
		}
		wg.Wait()
		members[0].wantNodes(8, 8)
		stayDrifted(t, members, 5)
	})
}

// A daily sequence's date never goes back, so one node's leap must not reach it,
// not even before the leap is noticed.
func TestNowIgnoresAClockThatIsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const year = 365 * 24 * time.Hour
		members := joined(t, faultstore.New(), 0, 0, year)
		check := func(m *member, want time.Duration) {
			t.Helper()
			for range 400 {
				if off := time.Until(m.Now()); (off - want).Abs() > defaultMaxDrift {
					t.Fatalf("Now is %s from the true time, want %s", off, want)
				}
				pass(30 * time.Millisecond)
			}
		}
		check(members[2], 0)
		members[2].step(-year)
		check(members[2], 0)
		members[0].step(year)
		check(members[0], 0)

		// With nobody to say otherwise, a step is a correction.
		lone := joined(t, faultstore.New(), 0)[0]
		lone.step(year)
		pass(judgeInterval)
		check(lone, year)
	})
}
