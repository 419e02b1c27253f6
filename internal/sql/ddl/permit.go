package ddl

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// Enforcement is how --enforce-grants applies to one connection. Without it,
// every user may draw and read, and only admins may change anything.
type Enforcement struct {
	IsUser   func(name string) bool
	Exempt   bool // it may draw from and read any sequence, as an admin may
	DrawOnly bool // it has given up changing anything
}

// Enforce makes grants and ownership hold from now on.
func (s *Scope) Enforce(e Enforcement) { s.grants = &e }

// Enforcing reports whether grants and ownership hold.
func (s *Scope) Enforcing() bool { return s.grants != nil }

// Restricted reports whether grants decide what this connection may draw and read.
func (s *Scope) Restricted() bool { return s.grants != nil && !s.grants.Exempt }

// mayChangeByGrant reports whether grants and ownership can let this connection
// make a change that otherwise needs an admin.
func (s *Scope) mayChangeByGrant() bool { return s.Restricted() && !s.grants.DrawOnly }

func (s *Scope) holds(list acl.List, anyOf acl.Privileges) bool {
	held, _ := list.Held(s.host.User())
	return held&anyOf != 0
}

// Need fails with 42501 unless the user has one of the privileges on a sequence.
func (s *Scope) Need(seq *registry.Sequence, anyOf acl.Privileges) error {
	if !s.Restricted() {
		return nil
	}
	if info := s.view.Info(seq); !s.holds(info.Privileges(), anyOf) {
		return denied("sequence", info.Name.Name)
	}
	return nil
}

// needUpdate is the check for moving a sequence.
func (s *Scope) needUpdate(seq *registry.Sequence) error {
	if s.mayChangeByGrant() {
		return s.Need(seq, acl.Update)
	}
	return s.needAdminFor(seq)
}

// mayInSchema reports whether the user has a privilege on a schema. The system's
// schemas and the connection's temporary one need none.
func (s *Scope) mayInSchema(sc registry.Schema, privilege acl.Privileges) bool {
	return !s.Restricted() || sc.OID == 0 || registry.IsTemp(sc.OID) || s.holds(sc.Privileges(), privilege)
}

func (s *Scope) needInSchema(sc registry.Schema, privilege acl.Privileges) error {
	if !s.mayInSchema(sc, privilege) {
		return denied("schema", sc.Name)
	}
	return nil
}

// needOwner checks ownership for DDL under --enforce-grants. Without that flag,
// Exec has already refused every user who is not an admin.
func (s *Scope) needOwner(what, name, owner string) error {
	if s.Restricted() && owner != s.host.User() {
		return sqlerr.New(codes.InsufficientPrivilege, "must be owner of %s %s", what, name)
	}
	return nil
}

func (s *Scope) needOwnerOf(seq *registry.Sequence) error {
	info := s.view.Info(seq)
	return s.needOwner("sequence", info.Name.Name, info.Owner)
}

// schemaOf returns the schema that a sequence is in.
func (s *Scope) schemaOf(seq *registry.Sequence) registry.Schema {
	name, _ := s.view.Name(seq)
	sc, _ := s.view.Schema(name.Schema)
	return sc
}

func denied(what, name string) *sqlerr.Error {
	return sqlerr.New(codes.InsufficientPrivilege, "permission denied for %s %s", what, name)
}
