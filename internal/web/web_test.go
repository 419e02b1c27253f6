package web

import (
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/metrics"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

type fakeConn struct {
	net.Conn
	closed bool
}

func (c *fakeConn) Close() error {
	c.closed = true
	return nil
}

func TestWaitingConnectionsMakeWay(t *testing.T) {
	cs := newConns(2)
	var c [5]fakeConn
	for i, step := range []struct {
		conn   int
		state  http.ConnState
		closed string
	}{
		{0, http.StateNew, "....."},
		{0, http.StateActive, "....."},
		{1, http.StateNew, "....."},
		{2, http.StateNew, ".x..."}, // not the older one, which is in a request
		{1, http.StateClosed, ".x..."},
		{2, http.StateActive, ".x..."},
		{3, http.StateNew, ".x.x."}, // there is no room at all
		{0, http.StateIdle, ".x.x."},
		{4, http.StateNew, "xx.x."},
	} {
		cs.track(&c[step.conn], step.state)
		for j := range c {
			if c[j].closed != (step.closed[j] == 'x') {
				t.Fatalf("step %d: connection %d is closed: %t, want %s", i, j, c[j].closed, step.closed)
			}
		}
	}
	cs.closeWaiting()
	if !c[4].closed || c[2].closed {
		t.Error("a stop must close the waiting connection, and not the one in a request")
	}
}

func TestTimeToExhaustion(t *testing.T) {
	for _, c := range []struct {
		kind    kind.Kind
		cycle   bool
		left    uint64
		rate    float64
		nodes   int
		outlook string
		seconds float64
	}{
		{kind: kind.Plain, left: 6000, rate: 10, nodes: 1, seconds: 600},
		{kind: kind.Plain, left: 6000, rate: 10, nodes: 3, seconds: 200},
		{kind: kind.Plain, left: 6000, nodes: 1, outlook: "idle"},
		{kind: kind.Plain, rate: 10, nodes: 1, outlook: "exhausted"},
		{kind: kind.Plain, cycle: true, rate: 10, nodes: 1, outlook: "cycles"},
		{kind: kind.Daily, left: 6000, rate: 10, nodes: 1, seconds: 600},
		{kind: kind.Daily, left: 6000, rate: 1, nodes: 1, outlook: "lasts the day"},
		{kind: kind.Snowflake, nodes: 1, seconds: 60},
	} {
		seq := metrics.Sequence{DayLeft: time.Hour}
		seq.Kind, seq.Cycle, seq.Remaining = c.kind, c.cycle, c.left
		if row := rowOf(&seq, metrics.Rates{Brisk: c.rate}, c.nodes, time.Minute); row.Outlook != c.outlook || row.SecondsLeft != c.seconds {
			t.Errorf("%+v: got %q and %v s", c, row.Outlook, row.SecondsLeft)
		}
	}
}
