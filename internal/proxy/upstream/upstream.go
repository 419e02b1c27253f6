// Package upstream connects a client to the PostgreSQL behind the proxy. It
// holds no credentials: upstream authenticates each client itself, and the
// exchange is only relayed.
package upstream

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/backend/conninfo"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

// defaultConnectTimeout applies to each address when the URL has no
// connect_timeout.
const defaultConnectTimeout = 10 * time.Second

// Server is the database behind the proxy.
type Server struct {
	routes  []route // in the order to try them
	timeout time.Duration
}

// route is one way to reach a Server. With sslmode=prefer a host has two.
type route struct {
	network, address string
	tls              *tls.Config
}

// Parse reads a postgres:// URL. Its hosts, connect_timeout and ssl settings
// count; each client brings its own user, password and database.
func Parse(url string) (*Server, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, errors.New("want a URL like postgres://host:5432")
	}
	cfg, err := conninfo.ParseRelay(url)
	if err != nil {
		return nil, err
	}
	s := &Server{timeout: cfg.ConnectTimeout}
	if s.timeout == 0 {
		s.timeout = defaultConnectTimeout
	}
	first := &pgconn.FallbackConfig{Host: cfg.Host, Port: cfg.Port, TLSConfig: cfg.TLSConfig}
	for _, f := range append([]*pgconn.FallbackConfig{first}, cfg.Fallbacks...) {
		network, address := pgconn.NetworkAddress(f.Host, f.Port)
		s.routes = append(s.routes, route{network, address, f.TLSConfig})
	}
	return s, nil
}

// String is the server's first address.
func (s *Server) String() string { return s.routes[0].address }

// Conn is a connection that is ready for a startup packet.
type Conn struct {
	net.Conn
	server *Server
	route  route
}

// Dial connects by the first route that works.
func (s *Server) Dial(ctx context.Context) (*Conn, error) {
	var err error
	for _, r := range s.routes {
		var conn net.Conn
		conn, err = s.dial(ctx, r)
		if err == nil {
			return &Conn{Conn: conn, server: s, route: r}, nil
		}
	}
	return nil, err
}

func (s *Server) dial(ctx context.Context, r route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, r.network, r.address)
	if err != nil || r.tls == nil {
		return conn, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	secured, err := startTLS(ctx, conn, r.tls)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS to %s: %w", r.address, err)
	}
	return secured, nil
}

func startTLS(ctx context.Context, conn net.Conn, cfg *tls.Config) (net.Conn, error) {
	if _, err := conn.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 8}, uint32(wire.SSLRequest))); err != nil {
		return nil, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return nil, err
	}
	if answer[0] != 'S' {
		return nil, errors.New("the server does not offer it")
	}
	secured := tls.Client(conn, cfg)
	return secured, secured.HandshakeContext(ctx)
}

// Cancel asks the host that c is connected to to cancel the statement of the
// backend with this key. It returns once upstream has acted on it.
func (c *Conn) Cancel(ctx context.Context, key wire.CancelKey) error {
	conn, err := c.server.dial(ctx, c.route)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	packet := binary.BigEndian.AppendUint32(nil, uint32(12+len(key.Secret)))
	packet = binary.BigEndian.AppendUint32(packet, uint32(wire.CancelRequest))
	packet = append(binary.BigEndian.AppendUint32(packet, key.PID), key.Secret...)
	_ = conn.SetDeadline(time.Now().Add(c.server.timeout))
	if _, err := conn.Write(packet); err != nil {
		return err
	}
	// Upstream answers by closing, and under TLS not always politely.
	_, _ = conn.Read(packet[:1])
	return nil
}
