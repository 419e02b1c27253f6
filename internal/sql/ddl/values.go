package ddl

import (
	"context"
	"errors"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// Fill is the sequence's Fill, with errors that name it as this transaction does.
func (s *Scope) Fill(ctx context.Context, seq *registry.Sequence, dst []int64) (int, error) {
	n, err := seq.Fill(ctx, dst)
	return n, s.renamed(seq, err)
}

// renamed puts an uncommitted name into an error, which has the committed one.
func (s *Scope) renamed(seq *registry.Sequence, err error) error {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok && s.Pending() {
		name, _ := s.view.Name(seq)
		e.Message = strings.Replace(e.Message, `"`+seq.Info().Name.Name+`"`, `"`+name.Name+`"`, 1)
	}
	return err
}

// Setval is setval. As in PostgreSQL, a rollback does not undo it.
func (s *Scope) Setval(ctx context.Context, seq *registry.Sequence, v int64, called bool) error {
	if err := s.needUpdate(seq); err != nil {
		return err
	}
	record, _, err := seq.Sharing(ctx)
	if err != nil {
		return err
	}
	if record.HasRanges() {
		return s.setDelegated(ctx, seq, record, v, called)
	}
	lagging, err := seq.Setval(ctx, v, called)
	s.warnLagging(lagging)
	if err == nil {
		s.noticeLanding(seq, v, called)
		s.warnFarAhead(seq, v)
	}
	return s.renamed(seq, err)
}

// Advance is a Setval that only moves forward, for any number of sequences. It
// fills in their positions, and returns the first error.
func (s *Scope) Advance(ctx context.Context, all []registry.Advance) error {
	if s.confined != nil && len(all) == 1 {
		return s.skip(ctx, &all[0])
	}
	for _, a := range all {
		if err := s.needUpdate(a.Sequence); err != nil {
			return err
		}
	}
	s.warnLagging(s.reg.AdvanceAll(ctx, all))
	for _, a := range all {
		if a.Err != nil {
			return s.renamed(a.Sequence, a.Err)
		}
		s.warnFarAhead(a.Sequence, a.To)
	}
	return nil
}

// WithKeys is the sequence's WithKeys, or for an admin only its ManageKeys.
func (s *Scope) WithKeys(ctx context.Context, seq *registry.Sequence, admin bool, use func(*keyed.Counters) error) error {
	if err := s.NeedPrivateLink(); err != nil {
		return err
	}
	if !admin {
		return s.renamed(seq, seq.WithKeys(ctx, use))
	}
	if err := s.needAdminFor(seq); err != nil {
		return err
	}
	return s.renamed(seq, seq.ManageKeys(ctx, use))
}

// Parameters returns the inside of the sequence's WITH (...), as SQL. Only for
// an admin does it include a scrambled sequence's key.
func (s *Scope) Parameters(seq *registry.Sequence) string {
	if s.host.Admin() {
		return seq.Spec().With()
	}
	return seq.Spec().Public().With()
}

// Key returns a scrambled sequence's key, in hex, to an admin.
func (s *Scope) Key(seq *registry.Sequence) (string, error) {
	spec, err := s.secret(seq)
	return spec.Key, err
}

// Unscramble tells an admin which count a scrambled value stands for.
func (s *Scope) Unscramble(seq *registry.Sequence, v int64) (int64, error) {
	spec, err := s.secret(seq)
	if err != nil {
		return 0, err
	}
	return spec.Unscramble(v)
}

func (s *Scope) secret(seq *registry.Sequence) (kind.Spec, error) {
	if err := s.needAdminFor(seq); err != nil {
		return kind.Spec{}, err
	}
	if seq.Spec().Kind != kind.Scrambled {
		name, _ := s.view.Name(seq)
		return kind.Spec{}, sqlerr.New(codes.WrongObjectType, `"%s" is not a scrambled sequence`, name.Name)
	}
	return seq.Spec(), nil
}
