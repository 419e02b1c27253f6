package delegate

import (
	"context"
	"sync"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// Seqwire keeps connections to seqwire for jobs that run side by side.
type Seqwire struct {
	Dial func(context.Context) (*sqlclient.Client, error)

	mu   sync.Mutex
	idle []*sqlclient.Client
}

// With lends a connection to use.
func (s *Seqwire) With(ctx context.Context, use func(*sqlclient.Client) error) (err error) {
	c := s.take()
	if c == nil {
		c, err = s.Dial(ctx)
		if err != nil {
			return err
		}
	}
	err = use(c)
	if !c.Broken() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.idle = append(s.idle, c)
	}
	return err
}

func (s *Seqwire) take() *sqlclient.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.idle) == 0 {
		return nil
	}
	c := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	return c
}

// Close closes the connections that are not lent.
func (s *Seqwire) Close(ctx context.Context) {
	for c := s.take(); c != nil; c = s.take() {
		c.Close(ctx)
	}
}
