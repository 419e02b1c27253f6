// Package link moves bytes over the two connections of a proxied session, with
// one read for each arrival and one write for each batch. It allocates only when
// a buffer changes size.
package link

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

const (
	// idleBytes is the buffer of a connection that sends little.
	idleBytes = 4 << 10
	// streamBytes is the buffer of a connection that keeps it full.
	streamBytes = 128 << 10
)

// ErrWoken ends a Pump that Wake has interrupted.
var ErrWoken = errors.New("link woken")

// Consumer is given the bytes that a Link reads.
type Consumer interface {
	// Consume returns how much of data it has dealt with. The rest is offered
	// again with what follows it, so the consumer bounds the buffer. data is
	// valid only during the call, which must call Block before it waits.
	Consume(data []byte) (used int, err error)
}

// Link is a connection with a read buffer. One goroutine may be in Pump while
// another is in Write.
type Link struct {
	conn   net.Conn
	buf    []byte
	filled int

	// On an event loop, Pump only waits while the loop feeds the consumer.
	socket   *poll.Socket // nil otherwise
	mu       sync.Mutex   // held while the consumer runs
	consumer Consumer
	failed   chan error
	woken    chan struct{}
}

// New wraps conn, and takes on closing it.
func New(conn net.Conn) *Link { return &Link{conn: conn, buf: make([]byte, idleBytes)} }

// Join moves both links to one of the loops, if there are any and both are bare
// sockets. Neither may be in use.
func Join(loops *poll.Loops, a, b *Link) {
	first := loops.Adopt(a.conn, reader{a}, nil)
	if first == nil {
		return
	}
	second := loops.Adopt(b.conn, reader{b}, first)
	if second == nil {
		first.Close()
		return
	}
	for l, socket := range map[*Link]*poll.Socket{a: first, b: second} {
		_ = l.conn.Close() // the loop's duplicate keeps it open
		l.socket, l.failed, l.woken = socket, make(chan error, 1), make(chan struct{}, 1)
	}
}

// Pump feeds c until it or the connection fails. After ErrWoken it may be called
// again, and loses nothing. If c panics, on a loop or not, the error is
// [sqlerr.Panicked]; c must release its locks by defer.
func (l *Link) Pump(c Consumer) error {
	if l.socket != nil {
		return l.pumpOnLoop(c)
	}
	for {
		n, readErr := l.conn.Read(l.buf[l.filled:])
		if n > 0 {
			if err := l.offer(c, n); err != nil {
				return err
			}
		}
		if errors.Is(readErr, os.ErrDeadlineExceeded) {
			_ = l.conn.SetReadDeadline(time.Time{})
			return ErrWoken
		} else if readErr != nil {
			return readErr
		}
	}
}

func (l *Link) pumpOnLoop(c Consumer) (err error) {
	l.mu.Lock()
	l.consumer = c
	l.socket.Watch()
	l.mu.Unlock()
	select {
	case err = <-l.failed:
	case <-l.woken:
		err = ErrWoken
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.socket.Unwatch()
	if len(l.failed) > 0 {
		return <-l.failed
	}
	return err
}

// reader is a link as its loop sees it.
type reader struct{ l *Link }

func (r reader) TryLock() bool { return r.l.mu.TryLock() }
func (r reader) Unlock()       { r.l.mu.Unlock() }

func (r reader) Readable([]byte) {
	l := r.l
	n, err := l.socket.Read(l.buf[l.filled:])
	if n > 0 {
		err = l.offer(l.consumer, n)
	}
	if err != nil {
		l.socket.Unwatch()
		l.failed <- err
	}
}

// offer gives c the buffer with n new bytes in it, and makes room for more.
func (l *Link) offer(c Consumer, n int) (err error) {
	defer panics.Catch(func() { err = sqlerr.Panicked() })
	l.filled += n
	used, err := c.Consume(l.buf[:l.filled])
	if err != nil {
		return err
	}
	rest, size := l.buf[used:l.filled], len(l.buf)
	switch {
	case len(rest) == size, l.filled == size && size < streamBytes:
		l.buf = make([]byte, 2*size)
	case size > streamBytes && len(rest) < streamBytes:
		l.buf = make([]byte, streamBytes)
	case used == 0:
		return nil
	}
	l.filled = copy(l.buf, rest)
	return nil
}

// Block lets other sessions carry on while this link's consumer waits.
func (l *Link) Block() {
	if l != nil && l.socket != nil {
		l.socket.Block()
	}
}

// Write sends all of p, for the consumer of from. Outside Pump, from is l.
func (l *Link) Write(p []byte, from *Link) error {
	if l.socket != nil {
		return l.socket.Write(p, from.socket)
	}
	_, err := l.conn.Write(p)
	return err
}

// Wake makes the Pump that is running, or else the next, return ErrWoken.
func (l *Link) Wake() {
	if l.socket == nil {
		_ = l.conn.SetReadDeadline(time.Unix(1, 0))
		return
	}
	select {
	case l.woken <- struct{}{}:
	default:
	}
}

// LimitWrites makes writes fail once d has passed.
func (l *Link) LimitWrites(d time.Duration) {
	if l.socket != nil {
		time.AfterFunc(d, l.socket.Sever)
		return
	}
	_ = l.conn.SetWriteDeadline(time.Now().Add(d))
}

// CloseWrite tells the peer that nothing more will come.
func (l *Link) CloseWrite() {
	if l.socket != nil {
		l.socket.CloseWrite()
	} else if half, ok := l.conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// Close closes the connection, once it is out of use.
func (l *Link) Close() {
	if l.socket == nil {
		_ = l.conn.Close()
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.socket.Close()
}
