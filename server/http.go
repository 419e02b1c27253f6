package server

import (
	"context"
	"net"

	"github.com/seqwire/seqwire/internal/metrics"
	"github.com/seqwire/seqwire/internal/web"
)

// httpSide is what Config.HTTP asks for. Without it, both fields are nil.
type httpSide struct {
	listener net.Listener
	server   *web.Server
}

// listenHTTP comes before the store is opened, so that a wrong address costs no
// worker ID.
func (s *Server) listenHTTP() (err error) {
	if s.cfg.HTTP != "" {
		s.http.listener, err = s.listenTCP("--http", s.cfg.HTTP)
	}
	return err
}

// openMonitor makes what judges the node, and what serves that over HTTP.
func (s *Server) openMonitor() {
	node := metrics.Node{
		Version: s.cfg.Version, URL: s.adminURL(), Store: s.sharedStore(), Registry: s.node.registry, Snowflakes: s.node.snowflakes, Cluster: s.node.cluster,
		Proxy: s.proxy, Manager: s.manager, Events: s.events, Memory: s.memory, Connections: s.clients.count, Draining: s.draining.Load,
		QuotaUsed: s.node.quota.share,
	}
	s.monitor = metrics.New(node)
	if s.http.listener == nil {
		return
	}
	s.http.server = web.New(web.Config{
		Node: node, Monitor: s.monitor,
		Users: s.users, Certificate: s.certificate, AllowPlaintext: s.cfg.AllowPlaintext,
		MaxConnections: s.room.http, Psql: s.psqlCommand(), Log: s.log,
	})
}

// HTTPAddr returns the address of the status page, or nil without Config.HTTP.
func (s *Server) HTTPAddr() net.Addr {
	if s.http.listener == nil {
		return nil
	}
	return s.http.listener.Addr()
}

func (h *httpSide) stop(ctx context.Context) {
	if h.server != nil {
		h.server.Shutdown(ctx)
	}
	if h.listener != nil {
		_ = h.listener.Close() // it is closed already if it was served
	}
}
