package ddl

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/sqlparse"
)

// Owners and privileges are accepted so that scripts written for PostgreSQL
// run. Each says in a notice that it is not enforced.

const accessHint = "Users in --admin-users may change any sequence, and every user may draw from any."

func (s *Scope) grant(ctx context.Context, st *sqlparse.Grant) error {
	for _, name := range st.Names {
		var err error
		switch {
		case st.Default || st.AllInSchema || st.Object == "schema":
			_, err = s.resolveSchema(ctx, name.Name)
		case st.Object == "sequence" || st.Object == "table":
			_, err = s.Resolve(ctx, name)
		}
		if err != nil {
			return err
		}
	}
	if valid := validPrivileges(st.Object); valid != nil {
		for _, privilege := range st.Privileges {
			if !slices.Contains(valid, privilege) {
				return sqlerr.New(codes.InvalidGrantOperation, "invalid privilege type %s for %s", strings.ToUpper(privilege), st.Object)
			}
		}
	}
	s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "privileges are not enforced by seqwire").WithHint(accessHint))
	return nil
}

func validPrivileges(object string) []string {
	switch object {
	case "sequence":
		return []string{"usage", "select", "update"}
	case "schema":
		return []string{"usage", "create"}
	}
	return nil
}

// role returns a role's name; the zero Role is the current user.
func (s *Scope) role(r sqlparse.Role) (string, error) {
	if r.Keyword == "public" {
		return "", sqlerr.New(codes.UndefinedObject, `role "public" does not exist`)
	}
	return cmp.Or(r.Name, s.host.User()), nil
}

func (s *Scope) newOwner(r sqlparse.Role) (string, error) {
	owner, err := s.role(r)
	if err == nil {
		s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "ownership is recorded but not enforced by seqwire").WithHint(accessHint))
	}
	return owner, err
}

func (s *Scope) noticeOwnedBy() {
	s.host.Notice(sqlerr.Notice(codes.SuccessfulCompletion, "OWNED BY is not enforced by seqwire, which has no tables"))
}
