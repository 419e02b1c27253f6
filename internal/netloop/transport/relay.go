package transport

import (
	"crypto/tls"
	"net"
	"time"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// relayReadBytes is what a goroutine's read buffer grows to on a leg that keeps it full.
const relayReadBytes = 64 << 10

// Leg is one of the two connections of a proxied session. It is read as any Conn
// is, but stays open for writing until Close.
type Leg struct {
	conn  *Conn
	inner socket
	loop  *loopSocket // nil if a goroutine reads it
}

// Join takes over both connections. It puts them on one of the loops, if there
// are any and both are sockets.
func Join(loops *poll.Loops, a, b net.Conn) (*Leg, *Leg) {
	first, second := newLeg(a), newLeg(b)
	if !first.adopt(loops, nil) {
		return first, second
	}
	if !second.adopt(loops, first.loop.Socket) {
		first.loop.Close()
		return newLeg(a), second
	}
	first.loop.TakeOver(a)
	second.loop.TakeOver(b)
	return first, second
}

func newLeg(conn net.Conn) *Leg {
	l := &Leg{conn: New(conn), inner: netSocket{conn}}
	l.conn.socket, l.conn.maxReadBytes = legSocket{l}, relayReadBytes
	return l
}

func (l *Leg) adopt(loops *poll.Loops, beside *poll.Socket) bool {
	s := &loopSocket{conn: l.conn}
	s.Socket = loops.Adopt(l.conn.conn, s, beside)
	if s.Socket != nil {
		l.loop, l.inner = s, s
	}
	return s.Socket != nil
}

// Read gives feed what arrives, in the background, as [Session.Feed] is given it.
// It calls ended with feed's error, or with nil when no more will come. After a
// panic the error is [sqlerr.Panicked], so feed must release its locks by defer.
func (l *Leg) Read(feed func(in []byte) (used int, err error), ended func(error)) {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	s := &legSession{feed: feed}
	l.conn.session, l.conn.onClosed = s, func() { ended(s.err) }
	if l.loop != nil {
		l.loop.Watch()
	} else {
		go l.conn.serve()
	}
}

// Between runs f while the leg's feed is not running.
func (l *Leg) Between(f func()) {
	l.conn.mu.Lock()
	defer l.conn.mu.Unlock()
	f()
}

// Block lets other connections carry on while this leg's feed waits.
func (l *Leg) Block() { l.inner.block() }

// Write sends all of p, for the feed of from or within its Between.
func (l *Leg) Write(p []byte, from *Leg) error {
	if l.loop != nil {
		return l.loop.Write(p, from.loop.Socket)
	}
	return l.inner.write(p)
}

// HungUp reports whether the peer has closed its end, even with input still unread.
func (l *Leg) HungUp() bool {
	if l.loop != nil {
		return l.loop.HungUp()
	}
	return poll.HungUp(l.conn.conn)
}

// CloseWrite tells the peer that nothing more will come.
func (l *Leg) CloseWrite() {
	if l.loop != nil {
		l.loop.CloseWrite()
		return
	}
	conn := l.conn.conn
	if secure, ok := conn.(*tls.Conn); ok {
		_ = secure.CloseWrite()
		conn = poll.Bare(secure) // only this shows to a peer that is not reading
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// Sever ends the reading and makes every write fail. It is safe at any time.
func (l *Leg) Sever() { l.inner.sever() }

// Close closes the connection, once nothing reads or writes it.
func (l *Leg) Close() { l.Between(l.inner.close) }

// legSocket is a leg as its Conn sees it, whose close only ends the reading.
type legSocket struct{ *Leg }

func (legSocket) write([]byte) error { return net.ErrClosed }
func (s legSocket) block()           { s.Block() }
func (s legSocket) sever()           { s.Sever() }

func (s legSocket) close() {
	if s.loop != nil {
		s.loop.Unwatch()
	}
}

// legSession leaves it to the leg's owner to decide when the session ends.
type legSession struct {
	feed func([]byte) (int, error)
	err  error
}

func (s *legSession) Feed(in []byte) (used int, err error) {
	defer func() { s.err = err }()
	defer panics.Catch(func() { err = sqlerr.Panicked() })
	return s.feed(in)
}

func (*legSession) Idle() bool                                       { return false }
func (*legSession) IdleLimit() (time.Duration, func() *sqlerr.Error) { return 0, nil }
func (*legSession) Interrupt(*sqlerr.Error)                          {}
func (*legSession) Close()                                           {}
