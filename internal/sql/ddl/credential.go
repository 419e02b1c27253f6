package ddl

import (
	"context"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/sqlparse"
)

// confinement is the part of the registry that a database's callback has.
type confinement struct {
	holders.Credential
	mayMove bool // it may advance and widen the sequences that it has adopted
}

// Confine hides every sequence that a credential does not reach, and turns off the
// checks of the user's grants. Call it after SetRights. The host must not be an admin.
func (s *Scope) Confine(c holders.Credential, mayMove bool) {
	s.confined = &confinement{c, mayMove}
	s.rights.Exempt = true
}

// CheckLogin fails once the connection's credential has been revoked.
func (s *Scope) CheckLogin() error {
	if s.confined == nil || s.reg.HasCredential(s.confined.Name) {
		return nil
	}
	return sqlerr.New(codes.InvalidAuthorizationSpecification, "this database's credential has been revoked in seqwire").
		WithHint(`Run "seqwire install" on the database to make a new one.`)
}

// reachable returns seq, or nil if it is hidden from this connection.
func (s *Scope) reachable(ctx context.Context, seq *registry.Sequence) (*registry.Sequence, error) {
	if s.confined == nil || seq == nil {
		return seq, nil
	}
	if err := s.CheckLogin(); err != nil {
		return nil, err
	}
	open, err := seq.OpenTo(ctx, s.confined.Database.ID)
	if !open {
		return nil, err
	}
	// Every role of the database can draw by name, so that takes a grant to PUBLIC.
	if !seq.Claimed() && !seq.MayDraw(acl.Public) {
		return nil, denied("sequence", seq.Info().Name.Name).WithHint("In database seqwire, grant USAGE on it to PUBLIC.")
	}
	return seq, nil
}

// allReachable is reachable for a list.
func (s *Scope) allReachable(ctx context.Context, all []*registry.Sequence) ([]*registry.Sequence, error) {
	if s.confined == nil {
		return all, nil
	}
	if err := s.CheckLogin(); err != nil {
		return nil, err
	}
	records, err := s.reg.Sharings(ctx)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(all), func(seq *registry.Sequence) bool {
		record, used := records[seq]
		return used && !record.Admits(s.confined.Database.ID)
	}), nil
}

// fewReachable is allReachable for a list so short that it is cheaper to read each one's record.
func (s *Scope) fewReachable(ctx context.Context, few []*registry.Sequence) (open []*registry.Sequence, _ error) {
	if s.confined == nil {
		return few, nil
	}
	if err := s.CheckLogin(); err != nil {
		return nil, err
	}
	for _, seq := range few {
		record, version, err := seq.Sharing(ctx)
		if err != nil {
			return nil, err
		}
		if version == 0 || record.Admits(s.confined.Database.ID) {
			open = append(open, seq)
		}
	}
	return open, nil
}

// needMoverFor is needUpdate, but lets a callback move the sequences that its
// database has adopted.
func (s *Scope) needMoverFor(ctx context.Context, seq *registry.Sequence) error {
	if s.confined != nil && s.confined.mayMove {
		record, _, err := seq.Sharing(ctx)
		if err != nil || slices.ContainsFunc(record.Uses, func(u holders.Use) bool {
			return u.Way == holders.Adopted && u.Database.ID == s.confined.Database.ID
		}) {
			return err
		}
	}
	return s.needUpdate(seq)
}

// needRightTo lets an admin run any DDL, and a callback change the limits of a
// sequence that it may move.
func (s *Scope) needRightTo(ctx context.Context, stmt sqlparse.Statement, tag string) error {
	st, _ := stmt.(*sqlparse.AlterSequence)
	if s.confined == nil || st == nil || len(st.Options) == 0 || slices.ContainsFunc(st.Options, func(o sqlparse.SequenceOption) bool {
		return o.Name != "as" && o.Name != "minvalue" && o.Name != "maxvalue"
	}) {
		return s.needAdmin("to run " + tag)
	}
	seq, err := s.Resolve(ctx, st.Name)
	if err != nil {
		return err
	}
	return s.needMoverFor(ctx, seq)
}

// checkNarrowing keeps a callback from taking values away from other databases.
func (s *Scope) checkNarrowing(from, to registry.Definition) error {
	if s.confined == nil || to.Min <= from.Min && to.Max >= from.Max {
		return nil
	}
	return s.needAdmin("to narrow a sequence")
}

// Credentials lists them all to an admin, and to others none.
func (s *Scope) Credentials(ctx context.Context) ([]holders.Credential, error) {
	if !s.host.Admin() {
		return nil, nil
	}
	return s.reg.Credentials(ctx)
}

// AddCredential lets an admin give a database's callback a login.
func (s *Scope) AddCredential(ctx context.Context, c holders.Credential) error {
	if err := s.needAdmin("to create a credential"); err != nil {
		return err
	}
	return s.reg.AddCredential(ctx, c)
}

// RevokeCredential lets an admin end one.
func (s *Scope) RevokeCredential(ctx context.Context, name string) error {
	if err := s.needAdmin("to revoke a credential"); err != nil {
		return err
	}
	lagging, err := s.reg.RevokeCredential(ctx, name)
	s.warnLagging(lagging)
	return err
}

// ForgetDatabase lets an admin clear up after a database that is gone.
func (s *Scope) ForgetDatabase(ctx context.Context, id string) (int64, error) {
	if err := s.needAdmin("to forget a database"); err != nil {
		return 0, err
	}
	count, lagging, err := s.reg.ForgetDatabase(ctx, id)
	s.warnLagging(lagging)
	return count, err
}
