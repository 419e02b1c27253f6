package delegate

import (
	"context"
	"math"

	"github.com/jackc/puddle/v2"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// Store is seqwire's side of a job. [sqlclient.Client] describes the methods.
type Store interface {
	Shared(context.Context, sequence.Name) (*sqlclient.Shared, error)
	EditSharing(context.Context, *sqlclient.Shared, func(*holders.Record) error) error
	Reserve(ctx context.Context, name sequence.Name, n int64) (first int64, _ error)
	Create(context.Context, sequence.Sequence) error
	Advance(context.Context, sequence.Sequence) error
	Widen(ctx context.Context, name sequence.Name, typeName string) error
	Listings(context.Context) ([]sqlclient.Listing, error)
}

// Seqwire is a Store that is safe for concurrent use, since each call has a connection to itself.
type Seqwire struct {
	pool *puddle.Pool[*sqlclient.Client]
}

// NewSeqwire returns a Seqwire that calls dial whenever all its connections are busy.
// It is the callers who bound their number.
func NewSeqwire(dial func(context.Context) (*sqlclient.Client, error)) *Seqwire {
	pool, _ := puddle.NewPool(&puddle.Config[*sqlclient.Client]{ // it refuses only a size below 1
		Constructor: dial, Destructor: func(c *sqlclient.Client) { c.Close(context.Background()) }, MaxSize: math.MaxInt32,
	})
	return &Seqwire{pool}
}

// With lends a connection to use.
func (s *Seqwire) With(ctx context.Context, use func(*sqlclient.Client) error) error {
	lent, err := s.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer func() {
		if lent.Value().Broken() {
			lent.Destroy()
		} else {
			lent.Release()
		}
	}()
	return use(lent.Value())
}

// Close closes the connections, once each has been given back.
func (s *Seqwire) Close() { s.pool.Close() }

func (s *Seqwire) Shared(ctx context.Context, name sequence.Name) (shared *sqlclient.Shared, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { shared, err = c.Shared(ctx, name); return err })
	return shared, err
}

func (s *Seqwire) EditSharing(ctx context.Context, shared *sqlclient.Shared, edit func(*holders.Record) error) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.EditSharing(ctx, shared, edit) })
}

func (s *Seqwire) Reserve(ctx context.Context, name sequence.Name, n int64) (first int64, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { first, err = c.Reserve(ctx, name, n); return err })
	return first, err
}

func (s *Seqwire) Create(ctx context.Context, seq sequence.Sequence) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Create(ctx, seq) })
}

func (s *Seqwire) Advance(ctx context.Context, seq sequence.Sequence) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Advance(ctx, seq) })
}

func (s *Seqwire) Widen(ctx context.Context, name sequence.Name, typeName string) error {
	return s.With(ctx, func(c *sqlclient.Client) error { return c.Widen(ctx, name, typeName) })
}

func (s *Seqwire) Listings(ctx context.Context) (all []sqlclient.Listing, err error) {
	err = s.With(ctx, func(c *sqlclient.Client) error { all, err = c.Listings(ctx); return err })
	return all, err
}
