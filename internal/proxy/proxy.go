// Package proxy stands between a client and a real PostgreSQL, and supplies
// the IDs of the sequences that seqwire owns.
//
// Its invariant is that a value it supplies is evaluated at most once, and
// only for a sequence that upstream said was ours within the last lease, and
// within the generation that the value comes from.
// Everything else passes through, where the functions that `seqwire install`
// made (the floor) fetch a value for each row. So rewriting is only ever an
// optimisation, and in doubt the proxy forwards.
//
// A session has two halves, which run side by side. The front reads the client, decides, and
// writes to upstream. The back reads upstream and writes to the client. They
// share the queue of replies that upstream owes.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/netloop/link"
	"github.com/seqwire/seqwire/internal/netloop/poll"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/upstream"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// Config is what a Proxy needs.
type Config struct {
	Upstream   string // postgres://host:port, with libpq's ssl parameters
	Registry   *registry.Registry
	Snowflakes registry.Snowflakes

	// Trust admits a client that upstream did not challenge. Set it on a
	// loopback listener, or when the operator asks.
	Trust bool
	// Certificate returns the one that clients are shown. It is nil without TLS.
	Certificate func() *tls.Certificate

	Loops *poll.Loops // relay plain connections; with nil, goroutines do
	Log   *slog.Logger
	Now   func() time.Time
}

// Stats counts what the proxy has done since it started.
type Stats struct {
	Sessions     int    // open now
	PassThrough  uint64 // statements run upstream that wanted nothing of ours, as far as their text shows
	LocalAnswers uint64 // statements answered in-process
	LocalValues  uint64 // values in those answers
	FastPath     uint64 // INSERTs that were given their values
	FastValues   uint64 // values given to them
	Floor        uint64 // statements seen to want IDs, and left to fetch them through the floor
	Lookups      uint64 // the proxy's own queries of upstream's catalog
}

type counters struct {
	passThrough, localAnswers, localValues, fastPath, fastValues, floor, lookups atomic.Uint64
}

// Proxy serves clients of one upstream server.
type Proxy struct {
	cfg        Config
	upstream   *upstream.Server
	snowflakes *source
	count      counters
	draining   atomic.Bool

	mu        sync.Mutex
	sessions  map[*session]struct{}
	byKey     map[wire.CancelKey]*session
	databases map[string]*database // only those with a session
}

// database is what the sessions of one upstream database share.
type database struct {
	sessions  int           // guarded by Proxy.mu
	epoch     atomic.Uint64 // raised when a session may have changed the catalog
	installed atomic.Bool   // as last seen by any session
}

// New checks cfg. It does not connect.
func New(cfg Config) (*Proxy, error) {
	server, err := upstream.Parse(cfg.Upstream)
	if err != nil {
		return nil, fmt.Errorf("--upstream: %w", err)
	}
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	return &Proxy{
		cfg: cfg, upstream: server, snowflakes: &source{values: cfg.Snowflakes},
		sessions: map[*session]struct{}{}, byKey: map[wire.CancelKey]*session{}, databases: map[string]*database{},
	}, nil
}

// Upstream is the server behind the proxy.
func (p *Proxy) Upstream() *upstream.Server { return p.upstream }

// Serve runs one client's session, from the startup packet that the caller has
// read. It reports every failure to the client itself, and closes conn. When
// ctx ends, so does the session, with 57P01.
func (p *Proxy) Serve(ctx context.Context, conn net.Conn, startup *wire.Startup) {
	client := link.New(conn)
	defer client.Close()
	err := p.serve(ctx, conn, client, startup)
	if report, ok := errors.AsType[*sqlerr.Error](err); ok {
		if report.Code != codes.AdminShutdown {
			p.cfg.Log.Warn("proxy session failed", "client", conn.RemoteAddr().String(), "database", startup.Database,
				"error", report.Message, "detail", report.Detail)
		}
		client.LimitWrites(farewellTimeout)
		_ = client.Write(wire.AppendError(nil, report, ""), client)
	}
}

func (p *Proxy) serve(ctx context.Context, conn net.Conn, client *link.Link, startup *wire.Startup) error {
	up, greeting, err := p.upstream.Connect(ctx, conn, startup, p.policy())
	if err != nil {
		return err
	}
	server := link.New(up.Conn)
	defer server.Close()
	link.Join(p.cfg.Loops, client, server)
	s := newSession(ctx, p, client, server, up, startup, greeting)
	p.add(s, startup.Database)
	defer p.remove(s, startup.Database)
	return s.run(ctx, greeting.Messages)
}

func (p *Proxy) policy() upstream.Policy {
	policy := upstream.Policy{Trust: p.cfg.Trust}
	if p.cfg.Certificate != nil {
		if cert := p.cfg.Certificate(); cert != nil && len(cert.Certificate) > 0 {
			policy.Certificate = cert.Certificate[0]
		}
	}
	return policy
}

func errShutdown() *sqlerr.Error {
	return sqlerr.Fatal(codes.AdminShutdown, "terminating connection due to administrator command").
		WithDetail("seqwire is shutting down.")
}

func (p *Proxy) add(s *session, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.databases[name] == nil {
		p.databases[name] = &database{}
	}
	s.database = p.databases[name]
	s.database.sessions++
	p.sessions[s] = struct{}{}
	p.byKey[s.key] = s
}

func (p *Proxy) remove(s *session, name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.database.sessions--; s.database.sessions == 0 {
		delete(p.databases, name)
	}
	delete(p.sessions, s)
	if p.byKey[s.key] == s {
		delete(p.byKey, s.key)
	}
}

// Cancel cancels the statement of the session that has key, whether it runs
// upstream or here. A key that no session has goes no further.
func (p *Proxy) Cancel(ctx context.Context, key wire.CancelKey) {
	p.mu.Lock()
	s := p.byKey[key]
	p.mu.Unlock()
	if s == nil || s.interrupt.fire() {
		return
	}
	if err := s.upstreamConn.Cancel(ctx, key); err != nil {
		p.cfg.Log.Warn("could not pass a cancel request upstream", "error", err)
	}
}

// Drain ends each session with 57P01 as soon as it is outside a transaction
// and owed no reply. It does not wait.
func (p *Proxy) Drain() {
	p.draining.Store(true)
	p.mu.Lock()
	defer p.mu.Unlock()
	for s := range p.sessions {
		s.wakeFront()
	}
}

// Stats returns the counts so far.
func (p *Proxy) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := &p.count
	return Stats{
		Sessions: len(p.sessions), PassThrough: c.passThrough.Load(),
		LocalAnswers: c.localAnswers.Load(), LocalValues: c.localValues.Load(),
		FastPath: c.fastPath.Load(), FastValues: c.fastValues.Load(),
		Floor: c.floor.Load(), Lookups: c.lookups.Load(),
	}
}
