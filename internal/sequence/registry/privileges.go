package registry

import (
	"cmp"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/journal"
)

// DatabaseOwner owns schema public, as in PostgreSQL. Nobody logs in as it.
const DatabaseOwner = "pg_database_owner"

// Privileges returns who may do what with the sequence.
func (i Info) Privileges() acl.List { return acl.Effective(i.Grants, i.Owner, acl.OnSequence) }

// OwnerName returns the schema's owner, which the store leaves out for public.
func (sc Schema) OwnerName() string { return cmp.Or(sc.Owner, DatabaseOwner) }

// Privileges returns who may do what in the schema. Until that is changed, every
// role may use the one that a new store has.
func (sc Schema) Privileges() acl.List {
	list := acl.Effective(sc.Grants, sc.OwnerName(), acl.OnSchema)
	if sc.OID == journal.PublicOID && sc.Grants == nil {
		return list.Grant(acl.Item{Grantee: acl.Public, Grantor: sc.OwnerName(), Privileges: acl.Usage})
	}
	return list
}

// Defaults returns the grants that new sequences in the schema get. Each item is
// for the sequences that its grantor creates.
func (sc Schema) Defaults() acl.List {
	if sc.DefaultGrants == nil {
		return nil
	}
	return *sc.DefaultGrants
}

// grantsForNew returns the list to store for a sequence that owner creates.
func (sc Schema) grantsForNew(owner string) *acl.List {
	plain := acl.Effective(nil, owner, acl.OnSequence)
	list := plain
	for _, item := range sc.Defaults() {
		if item.Grantor == owner {
			list = list.Grant(item)
		}
	}
	if slices.Equal(list, plain) {
		return nil
	}
	return &list
}

// MayDraw reports whether the committed grants let a role find the sequence and draw from it.
func (s *Sequence) MayDraw(role string) bool {
	e := s.place.Load().entry
	onSequence, _ := acl.Effective(e.Grants, e.Owner, acl.OnSequence).Held(role)
	s.reg.mu.RLock()
	defer s.reg.mu.RUnlock()
	sc := s.reg.table.schemas[e.Schema]
	if sc == nil {
		return false
	}
	onSchema, _ := describeSchema(sc.oid, sc.entry).Privileges().Held(role)
	return onSequence&acl.ToDraw != 0 && onSchema&acl.Usage != 0
}
