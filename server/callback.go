package server

import (
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/database/install"
	"github.com/seqwire/seqwire/internal/pgwire/auth"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/session"
)

// isCallback reports whether a database is connecting to fetch IDs.
func (s *Server) isCallback(startup *wire.Startup) bool {
	return s.proxy != nil && startup.Database == ownDatabase && holders.IsCredential(startup.User)
}

// authenticate finds out who a client is: a user, or a database with a credential
// of its own. A credential's password is asked for even where users are trusted,
// since dblink lets only a superuser connect without one.
func (s *Server) authenticate(n *newcomer, startup *wire.Startup) (session.Login, error) {
	login := session.Login{Startup: startup}
	if slices.ContainsFunc(strings.Fields(startup.Value("options")), func(option string) bool {
		id, named := strings.CutPrefix(option, install.StoreOption)
		return named && id != s.node.storeID
	}) {
		return login, refuseCallback("the database was installed with another store than this node's; check the node's --store, --namespace and --data-dir")
	}
	if !holders.IsCredential(startup.User) {
		login.Admin = s.users.Admin(startup.User)
		return login, s.users.Authenticate(n, startup.User, n.presented)
	}
	credential, found, err := s.node.registry.Credential(s.lifetime, startup.User)
	if err != nil {
		return login, registry.SQLError(err).WithSeverity(sqlerr.SeverityFatal)
	}
	if !found {
		return login, refuseCallback("its credential was revoked, or the store was restored from before it was made; run seqwire install on the database")
	}
	login.Credential = &credential
	if err := auth.Verify(n, startup.User, credential.Verifier, n.presented); err != nil {
		return login, err
	}
	if credential.Unshared && !slices.Contains(strings.Fields(startup.Value("options")), install.CallerOption(credential.Database)) {
		_ = s.node.registry.NoteShared(s.lifetime, credential) // the next login tries again
	}
	return login, nil
}

func refuseCallback(why string) error {
	return sqlerr.Fatal(codes.InvalidAuthorizationSpecification, "%s%s", install.Refusal, why)
}
