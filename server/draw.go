package server

import (
	"cmp"
	"context"
	"fmt"

	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/sqlparse"
)

// Source draws IDs in this process, from the same generators that clients draw
// from. It is safe for concurrent use, and fails once the server has shut down.
type Source struct {
	fill func(context.Context, []int64) (int, error)
}

// Sequence returns the source of a sequence that exists. The name is written as
// for nextval, and one without a schema is in public. The source stays with its
// sequence through a rename, and fails once the sequence is dropped.
func (s *Server) Sequence(ctx context.Context, name string) (Source, error) {
	parsed, err := sqlparse.ParseName(name)
	if err != nil {
		return Source{}, fmt.Errorf("sequence name %q: %w", name, err)
	}
	seq, err := s.node.registry.Lookup(ctx, registry.Name{Schema: cmp.Or(parsed.Schema, "public"), Name: parsed.Name})
	if err != nil {
		return Source{}, err
	}
	return Source{seq.Fill}, nil
}

// Snowflakes returns the source behind snowflake_id().
func (s *Server) Snowflakes() Source { return Source{s.node.snowflakes.Fill} }

// Next returns one ID.
func (s Source) Next(ctx context.Context) (int64, error) {
	var id [1]int64
	if err := s.Fill(ctx, id[:]); err != nil {
		return 0, err
	}
	return id[0], nil
}

// Fill fills ids, in the order of issue. After an error none of them is to be used.
func (s Source) Fill(ctx context.Context, ids []int64) error {
	for len(ids) > 0 {
		n, err := s.fill(ctx, ids)
		if err != nil {
			return err
		}
		ids = ids[n:]
	}
	return nil
}
