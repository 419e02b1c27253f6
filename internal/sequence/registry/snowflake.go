package registry

import (
	"context"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/segment"
)

// snowflakeSource draws a sequence's values from the node's generator.
type snowflakeSource struct {
	from   Snowflakes
	issued atomic.Uint64
	last   atomic.Int64 // about the last: racing draws may store out of order
}

func (s *snowflakeSource) TryFill(dst []int64) int {
	if s.from == nil {
		return 0
	}
	return s.count(dst, s.from.TryFill(dst))
}

func (s *snowflakeSource) Fill(ctx context.Context, dst []int64) (int, error) {
	if s.from == nil {
		return 0, sqlerr.New(codes.ObjectNotInPrerequisiteState, "this node has no snowflake generator")
	}
	n, err := s.from.Fill(ctx, dst)
	return s.count(dst, n), err
}

func (s *snowflakeSource) count(dst []int64, n int) int {
	if n > 0 {
		s.issued.Add(uint64(n))
		s.last.Store(dst[n-1])
	}
	return n
}

func (s *snowflakeSource) Set(context.Context, segment.Position) error { return errNoPosition() }

func (s *snowflakeSource) Advance(context.Context, int64) (segment.Position, error) {
	return segment.Position{}, errNoPosition()
}

func errNoPosition() error {
	return sqlerr.New(codes.FeatureNotSupported, "a snowflake sequence cannot be set").
		WithHint("Its values come from the clock, so it needs no setval.")
}
