package poll

import (
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// maxRecordBytes is the largest TLS record, with its header and padding.
	maxRecordBytes = 5 + 16384 + 2048

	// pieceBytes is how much is encrypted before it is sent.
	pieceBytes = 64 << 10

	// keptBytes is the largest buffer that a connection keeps between writes.
	keptBytes = 2 << 10
)

// encryption is the TLS of a Socket.
type encryption struct {
	conn  *tls.Conn
	under *UnderTLS

	sending sync.Mutex // keeps the last record from landing inside a write
	spare   []byte
}

// TakeOver closes the connection that the socket was adopted from, and moves its
// TLS, if it has any, onto the socket.
func (s *Socket) TakeOver(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		s.tls = &encryption{conn: secure, under: secure.NetConn().(*UnderTLS)}
		s.tls.under.receive = s.receive
	}
	_ = Bare(conn).Close() // the loop's duplicate keeps it open
}

// readTLS decrypts all that has come. It receives so little that the result fits
// p, since the loop does not hear of bytes that crypto/tls still holds.
func (s *Socket) readTLS(p []byte) (n int, err error) {
	s.tls.under.allowance = len(p) - maxRecordBytes
	for n < len(p) && err == nil {
		var more int
		more, err = s.tls.conn.Read(p[n:])
		n += more
	}
	if errors.Is(err, errNothingYet) {
		return n, nil
	}
	if n == 0 {
		return 0, err
	}
	s.callAgain() // for the rest, or for the error, which crypto/tls repeats
	return n, nil
}

func (s *Socket) writeTLS(p []byte, from *Socket) error {
	e := s.tls
	e.sending.Lock()
	defer e.sending.Unlock()
	for piece := range slices.Chunk(p, pieceBytes) {
		if _, err := e.conn.Write(piece); err != nil {
			return err
		}
		e.spare = e.under.swap(e.spare)
		if err := s.send(e.spare, from); err != nil {
			return err
		}
	}
	if cap(e.spare) > keptBytes {
		e.spare = nil
	}
	return nil
}

// endTLS sends TLS's closing record, if that takes no wait. It needs mu.
func (s *Socket) endTLS() {
	if e := s.tls; e != nil && s.fd >= 0 && e.sending.TryLock() {
		defer e.sending.Unlock()
		_ = e.conn.CloseWrite() // the socket's own end follows in any case
		if last := e.under.swap(nil); len(last) > 0 {
			transfer(unix.SYS_SENDTO, s.fd, last)
		}
	}
}
