package transport

import (
	"crypto/tls"
	"net"

	"github.com/seqwire/seqwire/internal/panics"
)

// serve reads a connection on a goroutine of its own.
func (c *Conn) serve() {
	buffer := make([]byte, readBytes)
	var n int
	read := panics.AsError(func() (err error) { // with TLS, a read runs much code
		n, err = c.conn.Read(buffer)
		return err
	})
	for {
		n = 0
		err := read()
		c.mu.Lock()
		if n > 0 {
			c.receive(buffer[:n])
		}
		if err != nil {
			c.close()
		}
		closed := c.closed
		c.mu.Unlock()
		if closed {
			return
		}
		if n == len(buffer) && n < c.maxReadBytes {
			buffer = make([]byte, 2*n)
		}
	}
}

// netSocket is a connection that the Go runtime polls.
type netSocket struct{ conn net.Conn }

func (s netSocket) write(p []byte) error {
	_, err := s.conn.Write(p)
	return err
}

func (netSocket) block() {}

func (s netSocket) close() { _ = s.conn.Close() }

func (s netSocket) sever() {
	if secure, ok := s.conn.(*tls.Conn); ok {
		_ = secure.NetConn().Close() // its own Close would try to write
		return
	}
	s.close()
}
