package poll

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
)

// maxUnsentBytes is far more than one piece of a write. Only a peer that keeps
// asking for new keys, and is never written to, gets an UnderTLS to hold more.
const maxUnsentBytes = 1 << 20

// UnderTLS is the connection that crypto/tls runs over. At first it passes all calls
// on. Once a loop has taken over it never waits: Read fails with a temporary
// error when nothing has come, and Write only collects records for the Socket to
// send. So no lock of crypto/tls is held while a slow peer is waited for.
type UnderTLS struct {
	net.Conn
	unread []byte

	receive   func([]byte) (int, error) // nil until a loop has taken over
	allowance int                       // what Read may still receive in this turn

	mu     sync.Mutex
	unsent []byte
}

// NewUnderTLS returns a connection to give to crypto/tls, so that a loop can adopt
// the result. Its first bytes are unread, which were read from conn already.
func NewUnderTLS(conn net.Conn, unread []byte) *UnderTLS {
	return &UnderTLS{Conn: conn, unread: unread}
}

func (c *UnderTLS) Read(p []byte) (int, error) {
	switch {
	case len(c.unread) > 0:
		n := copy(p, c.unread)
		c.unread = c.unread[n:]
		return n, nil
	case c.receive == nil:
		return c.Conn.Read(p)
	case c.allowance <= 0:
		return 0, errNothingYet
	}
	p = p[:min(len(p), c.allowance)]
	n, err := c.receive(p)
	c.allowance -= n
	if n < len(p) {
		c.allowance = 0 // the socket is empty, and the loop will tell of more
	}
	if n == 0 && err == nil {
		return 0, errNothingYet
	}
	return n, err
}

// errNothingYet is temporary, so crypto/tls keeps the half of a record that it has.
var errNothingYet error = syscall.EAGAIN

func (c *UnderTLS) Write(p []byte) (int, error) {
	if c.receive == nil {
		return c.Conn.Write(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsent) > maxUnsentBytes {
		return 0, errors.New("too many TLS records are waiting to be sent")
	}
	c.unsent = append(c.unsent, p...)
	return len(p), nil
}

// swap returns the records that are waiting, and collects the next ones in spare.
func (c *UnderTLS) swap(spare []byte) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	records := c.unsent
	c.unsent = spare[:0]
	return records
}

// Bare returns the socket beneath a TLS connection that runs over an UnderTLS, and any other connection as it is.
func Bare(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		if under, ok := secure.NetConn().(*UnderTLS); ok {
			return under.Conn
		}
	}
	return conn
}
