package proxy

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/netloop/link"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/upstream"
)

// errClosed ends a session of which the client needs to be told nothing.
var errClosed = errors.New("session closed")

// session is what a connection's two halves, and Cancel, share.
type session struct {
	proxy    *Proxy
	database *database
	key      wire.CancelKey

	ctx context.Context
	end context.CancelCauseFunc // the first cause is the one reported

	upstreamConn *upstream.Conn
	client       *link.Link
	upstream     *link.Link

	// writing is held to write to the client. The back keeps it while a
	// message is partly sent.
	writing sync.Mutex

	replies   replies
	dialect   atomic.Uint32
	leaving   atomic.Bool // the client has said it is done
	interrupt interrupt

	// replication connections speak more than SQL, so they are only relayed.
	replication bool
}

func newSession(ctx context.Context, p *Proxy, client, server *link.Link, up *upstream.Conn, startup *wire.Startup, g *upstream.Greeting) *session {
	s := &session{proxy: p, key: g.Key, upstreamConn: up, client: client, upstream: server}
	s.ctx, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	s.replies.init()
	for name, value := range g.Settings {
		s.noteSetting(name, value)
	}
	s.replication = slices.ContainsFunc(startup.Parameters, func(p wire.Parameter) bool {
		return p.Name == "replication" && !slices.Contains([]string{"false", "off", "no", "0"}, p.Value)
	})
	return s
}

// run relays until the session ends, and returns what to tell the client.
func (s *session) run(ctx context.Context, greeting []byte) error {
	defer context.AfterFunc(ctx, func() { s.end(errShutdown()) })()
	stopped := make(chan struct{})
	context.AfterFunc(s.ctx, func() {
		defer close(stopped)
		s.replies.stop()
		s.upstream.LimitWrites(0)
		s.upstream.Wake()
		s.client.LimitWrites(farewellTimeout)
		s.client.Wake()
	})
	if s.client.Write(greeting, s.client) != nil {
		s.end(errClosed)
	}

	b := &back{session: s}
	var done sync.WaitGroup
	done.Go(func() { s.contain(b.run) })
	s.contain(s.runFront)
	done.Wait()
	<-stopped
	if b.unfinished > 0 {
		return errClosed // an error now would be read as part of a message
	}
	return context.Cause(s.ctx)
}

// contain runs one half, and ends the session if it panics.
func (s *session) contain(half func()) {
	defer panics.Catch(func() { s.end(sqlerr.Panicked()) })
	half()
}

func (s *session) runFront() {
	f := newFront(s)
	for s.ctx.Err() == nil {
		if s.proxy.draining.Load() && f.idle() {
			s.end(errShutdown())
			return
		}
		err := s.client.Pump(f)
		_, isReport := errors.AsType[*sqlerr.Error](err)
		switch {
		case errors.Is(err, link.ErrWoken):
		case isReport:
			s.end(err)
		case errors.Is(err, errUpstreamWrite):
			return // the back will read the reason
		case errors.Is(err, io.EOF):
			// Upstream finishes what it was sent, as it would for the client.
			s.leaving.Store(true)
			s.upstream.CloseWrite()
			return
		default:
			s.end(errClosed)
		}
	}
}

// wakeFront makes the front check whether the session should end.
func (s *session) wakeFront() { s.client.Wake() }

// lockWriting takes the turn to write to the client, for the consumer of from.
func (s *session) lockWriting(from *link.Link) {
	if !s.writing.TryLock() {
		from.Block()
		s.writing.Lock()
	}
}

// interrupt lets a cancel request stop work that is done in-process.
type interrupt struct {
	mu     sync.Mutex
	cancel context.CancelCauseFunc
}

func (i *interrupt) set(cancel context.CancelCauseFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.cancel = cancel
}

// fire reports whether there was work to stop.
func (i *interrupt) fire() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.cancel != nil {
		i.cancel(errCanceled("user request"))
	}
	return i.cancel != nil
}
