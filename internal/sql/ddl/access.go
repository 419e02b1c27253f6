package ddl

import (
	"cmp"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

// Without --enforce-grants, owners and privileges are accepted so that scripts
// written for PostgreSQL run. Each says in a notice that it is not enforced.

const accessHint = "Users in --admin-users may change any sequence, and every user may draw from any."

// role returns a role's name; the zero Role is the current user.
func (s *Scope) role(r sqlparse.Role) (string, error) {
	if r.Keyword == "public" {
		return "", sqlerr.New(codes.UndefinedObject, `role "public" does not exist`)
	}
	return cmp.Or(r.Name, s.host.User()), nil
}

// ownRole is role, for one that the user may act as.
func (s *Scope) ownRole(r sqlparse.Role) (string, error) {
	name, err := s.role(r)
	if err == nil && s.Restricted() && name != s.host.User() {
		return "", sqlerr.New(codes.InsufficientPrivilege, `must be member of role "%s"`, name)
	}
	return name, err
}

func (s *Scope) newOwner(r sqlparse.Role) (string, error) {
	owner, err := s.ownRole(r)
	if err == nil && !s.Enforcing() {
		s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "ownership is recorded but not enforced by seqwire").WithHint(accessHint))
	}
	return owner, err
}

func (s *Scope) noticeOwnedBy() {
	s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "OWNED BY is not enforced by seqwire, which has no tables"))
}
