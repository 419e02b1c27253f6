package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"strings"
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
		Memory:     s.memory,
		StoreID:    s.node.storeID,
		Trust:      s.cfg.Trust || s.loopbackOnly(),
		Loops:      s.loops,
		Log:        s.log,
	}
	if s.certificate != nil {
		cfg.Certificate = func() *tls.Certificate { return &s.certificate.Config().Certificates[0] }
	}
	s.proxy, err = proxy.New(cfg)
	if err != nil {
		return err
	}
	// With one host and no /readyz, only the log would use what the probes learn.
	s.proxy.Upstream().Watch(s.lifetime, s.log, s.cfg.HTTP != "" || s.proxy.Upstream().Several())
	return nil
}

// relay gives a connection to the proxy for the rest of its life.
func (s *Server) relay(n *newcomer, startup *wire.Startup, place arrival) error {
	key, err := s.clients.enter(place)
	if err != nil {
		return err
	}
	defer s.clients.leave(key)
	if s.cfg.ApplicationNameAddHost {
		startup = withClientAddress(startup, n.RemoteAddr())
	}
	s.proxy.Serve(s.lifetime, n.Conn, startup)
	return nil
}

// maxApplicationName is where PostgreSQL cuts an application_name off.
const maxApplicationName = 63

// withClientAddress ends the application_name with the client's address, as
// PgBouncer does. The client's own text is made printable and is shortened here,
// or else upstream would do both and lose the address.
func withClientAddress(startup *wire.Startup, address net.Addr) *wire.Startup {
	suffix := " - local"
	if address.Network() == "tcp" {
		suffix = " - " + address.String()
	}
	name := strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, cmp.Or(startup.Value("application_name"), "app"))
	return startup.With("application_name", name[:max(0, min(len(name), maxApplicationName-len(suffix)))]+suffix)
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
