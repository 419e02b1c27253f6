package ddl

import (
	"cmp"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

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

func (s *Scope) noticeOwnedBy() {
	s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "OWNED BY is not enforced by seqwire, which has no tables"))
}
