package server

import (
	"errors"

	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/manage"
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
		Log: s.log,
	})
	return err
}
