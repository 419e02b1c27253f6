package server

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy"
)

// ownDatabase reaches the standalone server even when there is an upstream.
const ownDatabase = "seqwire"

func (s *Server) openProxy() (err error) {
	if s.cfg.Upstream == "" {
		return nil
	}
	cfg := proxy.Config{
		Upstream:   s.cfg.Upstream,
		Registry:   s.node.registry,
		Snowflakes: s.node.snowflakes,
		Trust:      s.cfg.Trust || s.loopbackOnly(),
		Loops:      s.loops,
		Log:        s.log,
	}
	if s.certificate != nil {
		cfg.Certificate = func() *tls.Certificate { return &s.certificate.Config().Certificates[0] }
	}
	s.proxy, err = proxy.New(cfg)
	return err
}

// relay gives a connection to the proxy for the rest of its life.
func (s *Server) relay(n *newcomer, startup *wire.Startup, place arrival) error {
	key, err := s.clients.enter(place)
	if err != nil {
		return err
	}
	defer s.clients.leave(key)
	s.proxy.Serve(s.lifetime, n.Conn, startup)
	return nil
}

// drainProxy waits for the relayed sessions to end. The listeners must stay open
// meanwhile, since upstream connects back to fetch the IDs they need.
func (s *Server) drainProxy(ctx context.Context) {
	if s.proxy == nil {
		return
	}
	for s.proxy.Drain(); s.proxy.Stats().Sessions > 0 && ctx.Err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
}
