package cluster

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func joinWithNTP(t *testing.T, cfg Config) *Node {
	t.Helper()
	n, err := Join(t.Context(), cfg)
	testenv.Check(t, err)
	t.Cleanup(func() { _ = n.Close(context.Background()) })
	return n
}

// askUntil asks the node's server until it gives the error wanted. An answer may be late on a busy machine.
func askUntil(t *testing.T, n *Node, pace *ntpPace, want error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !errors.Is(n.askNTP(pace), want); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the answer was never %v", want)
		}
	}
	n.judge()
}

func TestAnNTPServerIsBelievedOnlyAsFarAsItIsSure(t *testing.T) {
	server := testenv.StartNTP(t, 2)
	server.SetDispersion(10 * time.Second)
	server.SetOffset(3 * time.Second)
	n := joinWithNTP(t, Config{NTPServer: server.Addr})
	askUntil(t, n, &ntpPace{}, errVagueNTP)
	if err := n.Drifted(); err != nil {
		t.Errorf("+3 s, give or take 10 s, took the node out: %v", err)
	}
	server.SetOffset(time.Minute)
	askUntil(t, n, &ntpPace{}, errVagueNTP)
	if n.Drifted() == nil {
		t.Error("+60 s, give or take 10 s, left the node in")
	}

	t.Run("and a vague one does not overrule the peers", func(t *testing.T) {
		server.SetOffset(0)
		s := faultstore.New()
		joined(t, s, 8*time.Second, 8*time.Second)
		n := joinWithNTP(t, Config{Store: s, NTPServer: server.Addr})
		askUntil(t, n, &ntpPace{}, errVagueNTP)
		for deadline := time.Now().Add(time.Minute); n.Drifted() == nil; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("never outvoted")
			}
		}
	})
}

func TestAKissOfDeathIsObeyed(t *testing.T) {
	server := testenv.StartNTP(t, 2)
	server.SetOffset(time.Hour)
	server.Kiss("RATE")
	n := joinWithNTP(t, Config{NTPServer: server.Addr})
	pace := &ntpPace{interval: ntpInterval}
	for _, seconds := range []float64{128, 256, 512, 1024, 1024} {
		askUntil(t, n, pace, errSlowDown)
		if pace.interval.Seconds() != seconds || n.Drifted() != nil {
			t.Fatalf("the interval is %v, want %v s; drifted: %v", pace.interval, seconds, n.Drifted())
		}
	}
	for _, code := range []string{"DENY", "RSTR"} {
		server.Kiss(code)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		n.watchNTP(ctx, &ntpPace{interval: time.Millisecond}, nil)
		if ctx.Err() != nil {
			t.Errorf("the node went on asking after %s", code)
		}
		cancel()
	}
}

func TestOnlyAPrivateNTPServerIsAskedOften(t *testing.T) {
	for server, seconds := range map[string]float64{"ntp.example": 64, "192.0.2.1:123": 64, "10.0.0.1": 3, "localhost:123": 3} {
		if got := newNTPPace(server).interval; got.Seconds() != seconds {
			t.Errorf("%s is asked every %v", server, got)
		}
	}
}
