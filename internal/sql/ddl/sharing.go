package ddl

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/store"
)

// Reserve gives an admin n consecutive values, and returns the first.
func (s *Scope) Reserve(ctx context.Context, seq *registry.Sequence, n int64) (int64, error) {
	if err := s.needAdminFor(seq); err != nil {
		return 0, err
	}
	if n < 1 {
		return 0, sqlerr.New(codes.InvalidParameterValue, "reserve: the count (%d) must be greater than zero", n)
	}
	first, err := seq.Reserve(ctx, n)
	return first, s.renamed(seq, err)
}

// SetSharing lets an admin replace the record of which databases use a sequence.
func (s *Scope) SetSharing(ctx context.Context, seq *registry.Sequence, record holders.Record, old store.Version) (bool, error) {
	if err := s.needAdminFor(seq); err != nil {
		return false, err
	}
	return seq.SetSharing(ctx, record, old)
}

// setDelegated is setval on a sequence of which databases hold ranges. It ends
// in an Advance, which cannot undo a range that is reserved in the meantime.
func (s *Scope) setDelegated(ctx context.Context, seq *registry.Sequence, record holders.Record, v int64, called bool) error {
	now := registry.Definition{Options: seq.Info().Options}
	var err error
	now.Last, now.Called, err = seq.Position(ctx)
	if err != nil { // Advance reports the fault, or repairs it
		stats := seq.Stats()
		now.Last, now.Called = stats.HighWater, stats.Reserved
	}
	if v < now.Min || v > now.Max {
		return sqlerr.New(codes.NumericValueOutOfRange, `setval: value %d is out of bounds for sequence "%s" (%d..%d)`, v, s.Info(seq).Name.Name, now.Min, now.Max)
	}
	if err := seq.RefuseRewind(record, now, registry.Definition{Options: now.Options, Last: v, Called: called}); err != nil {
		return err
	}
	before := v - now.Increment
	if overflowed := before < v != (now.Increment > 0); !called && !overflowed && before >= now.Min && before <= now.Max {
		v = before
	}
	return s.Advance(ctx, []registry.Advance{{Sequence: seq, To: v}})
}

// checkDrop refuses to drop a sequence that databases use, unless with CASCADE.
func (s executor) checkDrop(ctx context.Context, seq *registry.Sequence, cascade bool) error {
	record, _, err := seq.Sharing(ctx)
	switch {
	case err != nil && !cascade:
		return err
	case len(record.Uses) == 0:
		return nil
	case cascade:
		s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "drop cascades to the databases' use of sequence %s", s.Regclass(seq)).
			WithDetail("%s", registry.DescribeUses(record)))
		return nil
	}
	return sqlerr.New(codes.DependentObjectsStillExist, "cannot drop sequence %s because other objects depend on it", s.Regclass(seq)).
		WithDetail("%s", registry.DescribeUses(record)).
		WithHint("Run seqwire undelegate or release on those databases, or use DROP ... CASCADE to forget them.")
}
