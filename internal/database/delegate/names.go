package delegate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/inspect"
	"github.com/seqwire/seqwire/internal/sequence/sharing"
)

// maxNameBytes is PostgreSQL's limit on an identifier.
const maxNameBytes = 63

// Directory says which of seqwire's sequences a native one shares. That is the
// one of the same name, unless the store remembers another: so a sequence that
// a migration renames, and its copies, stay with the one they had.
type Directory struct {
	Listings []sqlclient.Listing

	byOID   map[ownedOID]sqlclient.Listing
	byRange map[heldRange]sqlclient.Listing
	byName  map[appName]sqlclient.Listing
	held    map[databaseRange]bool
	apps    map[string]string // by database ID
}

type (
	ownedOID struct {
		database string
		oid      uint32
	}
	heldRange struct {
		name   sqlclient.Name
		bounds sharing.Range
	}
	databaseRange struct {
		database string
		bounds   sharing.Range
	}
	appName struct {
		app  string
		name sqlclient.Name
	}
)

// ReadDirectory asks seqwire which databases use which sequences.
func ReadDirectory(ctx context.Context, s *Seqwire) (*Directory, error) {
	d := &Directory{
		byOID: map[ownedOID]sqlclient.Listing{}, byRange: map[heldRange]sqlclient.Listing{},
		byName: map[appName]sqlclient.Listing{}, apps: map[string]string{}, held: map[databaseRange]bool{},
	}
	err := s.With(ctx, func(c *sqlclient.Client) (err error) {
		d.Listings, err = c.Listings(ctx)
		return err
	})
	for _, l := range d.Listings {
		d.byOID[ownedOID{l.ID, l.OID}], d.byName[appName{l.App, l.Native}] = l, l
		d.apps[l.ID] = cmp.Or(d.apps[l.ID], l.App)
		if l.Range == nil {
			continue
		}
		d.held[databaseRange{l.ID, *l.Range}] = true
		// Two applications may well have the same range of the same name. The
		// one that has no name is what a command without --app asks for.
		if rival, ok := d.byRange[heldRange{l.Native, *l.Range}]; !ok || rival.App != "" {
			d.byRange[heldRange{l.Native, *l.Range}] = l
		}
	}
	return d, err
}

// Lookup returns the shared sequence of a native one, and its application. The
// app that is passed counts only where the database's URL names none.
func (d *Directory) Lookup(db *inspect.Catalog, n inspect.Native, app string) (shared sqlclient.Name, _ string, _ error) {
	app = cmp.Or(db.App, app, d.apps[db.Identity.ID])
	if n.Adopted() {
		return n.AdoptedAs, app, nil
	}
	if l, ok := d.byOID[ownedOID{db.Identity.ID, n.OID}]; ok {
		return l.Shared, l.App, nil
	}
	if l, ok := d.byRange[heldRange{n.Name, n.Bounds()}]; ok && app == "" {
		return l.Shared, l.App, nil
	}
	if l, ok := d.byName[appName{app, n.Name}]; ok {
		return l.Shared, l.App, nil
	}
	shared = n.Name
	if app != "" && n.Name.Schema == "public" {
		shared.Schema = app
	} else if app != "" {
		shared.Schema = app + "_" + n.Name.Schema
	}
	if len(shared.Schema) > maxNameBytes {
		return shared, app, fmt.Errorf("its schema in seqwire, %s, would be over %d bytes long; choose a shorter --app", shared.Schema, maxNameBytes)
	}
	return shared, app, nil
}

// Inherited returns the range that CREATE TABLE ... LIKE has copied to a new
// identity sequence from another in its database, or else the zero Range.
func (d *Directory) Inherited(db *inspect.Catalog, n inspect.Native) sharing.Range {
	_, known := d.byOID[ownedOID{db.Identity.ID, n.OID}]
	_, restored := d.byRange[heldRange{n.Name, n.Bounds()}]
	if n.Identity && !known && !restored && d.held[databaseRange{db.Identity.ID, n.Bounds()}] {
		return n.Bounds()
	}
	return sharing.Range{}
}

// Unfit says why a sequence is never delegated, or is empty.
func Unfit(n inspect.Native) string {
	switch {
	case n.Adopted():
		return "it is adopted"
	case n.Extension:
		return "it belongs to an extension"
	case n.Cycle:
		return "it cycles"
	}
	return ""
}

// CheckOwner fails unless the role may alter the sequence.
func CheckOwner(n inspect.Native) error {
	if n.Mine {
		return nil
	}
	return fmt.Errorf("it belongs to role %s; connect as a role that may alter it", n.Owner)
}
