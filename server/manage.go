package server

import (
	"context"
	"errors"
	"net"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/manage"
	"github.com/seqwire/seqwire/internal/netloop/transport"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/session"
)

// openManager checks Config.Manage. The manager starts once the node can serve it.
func (s *Server) openManager() (err error) {
	c := s.cfg
	switch {
	case len(c.Manage) == 0 && (len(c.ManageInclude)+len(c.ManageExclude) > 0):
		return errors.New("--manage-include and --manage-exclude need --manage")
	case len(c.Manage) == 0:
		return nil
	case c.Range != 0 && c.Range < delegate.MinSize:
		return errors.New("--range must be at least 2")
	}
	s.manager, err = manage.New(manage.Config{
		URLs: c.Manage, Filter: delegate.Filter{Include: c.ManageInclude, Exclude: c.ManageExclude}, Range: c.Range,
		Dial: s.dialSelf, Log: s.log,
	})
	return err
}

// dialSelf gives the manager an admin's session on this node, over a pipe in
// memory. So it takes the same path as the commands, and meets the same checks.
func (s *Server) dialSelf(ctx context.Context) (*sqlclient.Client, error) {
	cfg, err := sqlclient.ParseURL("host=/in-memory port=1 user=seqwire sslmode=disable target_session_attrs=any channel_binding=disable")
	if err != nil {
		return nil, err
	}
	cfg.DialFunc = func(context.Context, string, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go s.serveSelf(ours)
		return theirs, nil
	}
	return sqlclient.Dial(ctx, cfg)
}

func (s *Server) serveSelf(pipe net.Conn) {
	defer panics.Catch(func() { _ = pipe.Close() })
	if startup, err := wire.ReadStartup(pipe); err == nil && startup.Request == wire.Login {
		conn := transport.New(pipe)
		login := session.Login{Startup: startup, Admin: true, Key: wire.CancelKey{Secret: "none"}}
		if started, err := session.Start(s.backend, conn, login); err == nil {
			conn.Start(started, nil, func() {})
			return
		}
	}
	_ = pipe.Close()
}
