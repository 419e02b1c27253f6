package delegate

import (
	"context"
	"sync"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// Store is seqwire's side of a job. [sqlclient.Client] describes the methods.
type Store interface {
	Shared(context.Context, sqlclient.Name) (*sqlclient.Shared, error)
	EditSharing(context.Context, *sqlclient.Shared, func(*holders.Record) error) error
	Reserve(ctx context.Context, name sqlclient.Name, n int64) (first int64, _ error)
	Create(context.Context, sqlclient.Sequence) error
	Advance(context.Context, sqlclient.Sequence) error
	Widen(ctx context.Context, name sqlclient.Name, typeName string) error
	Listings(context.Context) ([]sqlclient.Listing, error)
}

// Seqwire is a Store that is safe for concurrent use, since each call has a connection to itself.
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

func (s *Seqwire) Shared(ctx context.Context, name sqlclient.Name) (shared *sqlclient.Shared, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { shared, err = c.Shared(ctx, name); return err })
	return shared, err
}

func (s *Seqwire) EditSharing(ctx context.Context, shared *sqlclient.Shared, edit func(*holders.Record) error) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.EditSharing(ctx, shared, edit) })
}

func (s *Seqwire) Reserve(ctx context.Context, name sqlclient.Name, n int64) (first int64, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { first, err = c.Reserve(ctx, name, n); return err })
	return first, err
}

func (s *Seqwire) Create(ctx context.Context, seq sqlclient.Sequence) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Create(ctx, seq) })
}

func (s *Seqwire) Advance(ctx context.Context, seq sqlclient.Sequence) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Advance(ctx, seq) })
}

func (s *Seqwire) Widen(ctx context.Context, name sqlclient.Name, typeName string) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Widen(ctx, name, typeName) })
}

func (s *Seqwire) Listings(ctx context.Context) (all []sqlclient.Listing, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { all, err = c.Listings(ctx); return err })
	return all, err
}
