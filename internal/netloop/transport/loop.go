package transport

import "github.com/seqwire/seqwire/internal/netloop/poll"

// adopt moves a connection from the Go runtime's poller to a loop, if it is a
// socket. It needs the lock.
func (c *Conn) adopt(loops *poll.Loops) bool {
	s := &loopSocket{conn: c}
	s.Socket = loops.Adopt(c.conn, s, nil)
	if s.Socket == nil {
		return false
	}
	s.TakeOver(c.conn)
	c.conn, c.socket = nil, s
	s.Watch()
	return true
}

// loopSocket is a connection that an event loop polls.
type loopSocket struct {
	*poll.Socket
	conn *Conn
}

func (s *loopSocket) TryLock() bool { return s.conn.mu.TryLock() }
func (s *loopSocket) Unlock()       { s.conn.mu.Unlock() }

func (s *loopSocket) Readable(buffer []byte) {
	if n, err := s.Read(buffer); err != nil {
		s.conn.close()
	} else if n > 0 {
		s.conn.receive(buffer[:n])
	}
}

func (s *loopSocket) write(p []byte) error { return s.Write(p, s.Socket) }
func (s *loopSocket) block()               { s.Block() }
func (s *loopSocket) sever()               { s.Sever() }
func (s *loopSocket) close()               { s.Close() }
