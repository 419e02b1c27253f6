// Package transport moves bytes between sockets and sessions, either with a
// goroutine for each connection or, on Linux, with event loops.
//
// Its invariant is that whoever holds a connection's lock owns its session.
// A panic under that lock ends the connection, and goes no further.
package transport

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

const (
	// readBytes is a goroutine's own read buffer, and so most of what an idle
	// connection costs it.
	readBytes = 4 << 10

	// graceTime is how long a client that is being dropped has to take the
	// rest of its output.
	graceTime = time.Second
)

// Session is the protocol core that a Conn drives.
type Session interface {
	Feed(in []byte) (used int, err error)
	Idle() bool
	IdleLimit() (time.Duration, func() *sqlerr.Error)
	Interrupt(why *sqlerr.Error)
	Close()
}

// socket is a connection in the hands of a goroutine or of a loop.
type socket interface {
	write(p []byte) error
	block()
	sever() // makes a write that is stuck fail; safe at any time
	close()
}

// Conn is a logged-in client.
type Conn struct {
	conn   net.Conn // nil once a loop has taken over
	socket socket
	ending atomic.Pointer[ending]

	maxReadBytes int // what a goroutine's read buffer may grow to

	mu       sync.Mutex
	session  Session
	partial  []byte // the start of a message that has not all come
	timer    *time.Timer
	closed   bool
	onClosed func()
}

type ending struct {
	why *sqlerr.Error
	now bool // or else once the session is idle
}

// New wraps a connection, so that a session can greet the client on it.
func New(conn net.Conn) *Conn { return &Conn{conn: conn, socket: netSocket{conn}} }

// Write sends all of p.
func (c *Conn) Write(p []byte) error { return c.socket.write(p) }

// Block lets other connections carry on while this one waits.
func (c *Conn) Block() { c.socket.block() }

// Start serves the session in the background, on one of the loops if there are
// any and the connection suits them, and calls onClosed when it has ended.
func (c *Conn) Start(session Session, loops *poll.Loops, onClosed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.onClosed = session, onClosed
	if !c.adopt(loops) {
		go c.serve()
	}
	defer panics.Catch(c.crash)
	c.endOrWait()
}

// Drain ends a started connection as soon as that loses nothing.
func (c *Conn) Drain(why *sqlerr.Error) {
	if c.ending.CompareAndSwap(nil, &ending{why: why}) {
		go c.recheck()
	}
}

// End ends a started connection now, whatever it is doing.
func (c *Conn) End(why *sqlerr.Error) {
	c.ending.Store(&ending{why: why, now: true})
	time.AfterFunc(graceTime, c.socket.sever)
	defer func() { go c.recheck() }()
	defer panics.Catch(c.socket.sever)
	c.session.Interrupt(why)
}

func (c *Conn) recheck() {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer panics.Catch(c.crash)
	c.endOrWait()
}

// crash ends a connection whose session has panicked. It needs the lock.
func (c *Conn) crash() {
	if !c.closed {
		c.closeWithError(sqlerr.Panicked())
	}
}

// receive gives the session the bytes just read. It needs the lock.
func (c *Conn) receive(in []byte) {
	defer panics.Catch(c.crash)
	if c.closed {
		return
	}
	if c.timer != nil {
		c.timer.Stop()
		c.timer = nil
	}
	if c.partial != nil {
		in = append(c.partial, in...)
	}
	used, err := c.session.Feed(in)
	switch {
	case err != nil:
		c.close()
	case used == len(in):
		c.partial = nil
	case used == 0 && c.partial != nil:
		c.partial = in
	default:
		c.partial = append([]byte(nil), in[used:]...)
	}
	c.endOrWait()
}

// endOrWait ends a connection that was asked to end, or else starts its idle timer.
// It needs the lock.
func (c *Conn) endOrWait() {
	if c.closed {
		return
	}
	if e := c.ending.Load(); e != nil && (e.now || c.partial == nil && c.session.Idle()) {
		c.closeWithError(e.why)
	} else if limit, why := c.session.IdleLimit(); limit > 0 && c.timer == nil {
		c.timer = time.AfterFunc(limit, func() { c.End(why()) })
	}
}

func (c *Conn) closeWithError(why *sqlerr.Error) {
	stuck := time.AfterFunc(graceTime, c.socket.sever)
	defer stuck.Stop()
	_ = c.socket.write(wire.AppendError(nil, why, "")) // the client may have gone already
	c.close()
}

func (c *Conn) close() {
	if c.closed {
		return
	}
	c.closed, c.partial = true, nil
	if c.timer != nil {
		c.timer.Stop()
	}
	c.socket.close()
	go func() {
		defer c.onClosed()
		defer panics.Catch(func() {})
		c.session.Close()
	}()
}
