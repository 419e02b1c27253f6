package web

import (
	"container/list"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/pgwire/auth"
)

// listener takes both HTTP and HTTPS on one port, as the wire takes both, so
// that a health probe needs no TLS.
type listener struct {
	net.Listener
	certificate *auth.Certificate // nil without TLS
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil || l.certificate == nil {
		return c, err
	}
	return &dualConn{Conn: c, certificate: l.certificate}, nil
}

// tlsHandshake is the first byte from a TLS client. No HTTP method starts with it.
const tlsHandshake = 0x16

// dualConn turns into a TLS connection if its client starts a handshake. Close
// ends it without TLS's alert, which could block; HTTP has its own framing.
type dualConn struct {
	net.Conn
	certificate *auth.Certificate
	reader      io.Reader // nil until the first byte has come
	secure      atomic.Pointer[tls.Conn]
}

func (c *dualConn) Read(p []byte) (int, error) {
	if c.reader == nil {
		var first [1]byte
		if _, err := io.ReadFull(c.Conn, first[:]); err != nil {
			return 0, err
		}
		whole := poll.NewUnderTLS(c.Conn, first[:])
		c.reader = whole
		if first[0] == tlsHandshake {
			config := c.certificate.Config()
			config.NextProtos = []string{"http/1.1", "http/1.0"}
			c.secure.Store(tls.Server(whole, config))
			c.reader = c.secure.Load()
		}
	}
	return c.reader.Read(p)
}

func (c *dualConn) Write(p []byte) (int, error) {
	if secure := c.secure.Load(); secure != nil {
		return secure.Write(p)
	}
	return c.Conn.Write(p)
}

// connKey finds a request's connection in its context.
type connKey struct{}

func encrypted(r *http.Request) bool {
	c, ok := r.Context().Value(connKey{}).(*dualConn)
	return ok && c.secure.Load() != nil
}

// conns bounds the open connections. Those that wait for a request make way for
// new ones, so clients that stall cannot keep a health probe out.
type conns struct {
	mu      sync.Mutex
	limit   int
	open    map[net.Conn]*list.Element // its place in waiting, or nil during a request
	waiting list.List                  // of net.Conn, longest first
}

func newConns(limit int) *conns { return &conns{limit: limit, open: map[net.Conn]*list.Element{}} }

func (cs *conns) track(c net.Conn, state http.ConnState) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	place, known := cs.open[c]
	if !known && state != http.StateNew {
		return // it has made way already
	}
	if place != nil {
		cs.waiting.Remove(place)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		cs.open[c] = cs.waiting.PushBack(c)
	case http.StateActive:
		cs.open[c] = nil
	default:
		delete(cs.open, c)
	}
	cs.trim()
}

// closeWaiting closes every connection that is outside a request, from now on.
func (cs *conns) closeWaiting() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.limit = 0
	cs.trim()
}

func (cs *conns) trim() {
	for len(cs.open) > cs.limit && cs.waiting.Len() > 0 {
		c := cs.waiting.Remove(cs.waiting.Front()).(net.Conn)
		delete(cs.open, c)
		_ = c.Close()
	}
}
