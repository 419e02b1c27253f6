package web

import (
	"net"
	"net/http"
	"testing"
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
