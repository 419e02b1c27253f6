package delegate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

const (
	// maxNameBytes is PostgreSQL's limit on an identifier.
	maxNameBytes = 63

	// unnamedApp is how a user asks for the application that has no name.
	unnamedApp = "public"
)

// Directory says which of seqwire's sequences a native one shares. It is not
// safe for concurrent use.
//
// The invariant: within an application, sequences of one name share the same
// one. That is the one of the same name, unless the store remembers another, so
// a sequence that a migration renames stays with the one it had. If that would
// part it from its namesakes in other databases, it joins them instead.
type Directory struct {
	Listings []sqlclient.Listing

	byOID    map[ownedOID][]sqlclient.Listing // physical copies have the same ID
	byName   map[appName]sqlclient.Name
	appsWith map[sqlclient.Name][]string // by native name
	appByID  map[string]string
	named    map[namedRange]bool
	held     map[databaseRange]bool

	guesses map[*catalog.Catalog][]string
}

type (
	ownedOID struct {
		database string
		oid      uint32
	}
	appName struct {
		app  string
		name sqlclient.Name
	}
	namedRange struct {
		name   sqlclient.Name
		bounds holders.Range
	}
	databaseRange struct {
		database string
		bounds   holders.Range
	}
)

// ReadDirectory asks seqwire which databases use which sequences.
func ReadDirectory(ctx context.Context, s Store) (*Directory, error) {
	d := &Directory{
		byOID: map[ownedOID][]sqlclient.Listing{}, byName: map[appName]sqlclient.Name{}, appsWith: map[sqlclient.Name][]string{},
		appByID: map[string]string{}, named: map[namedRange]bool{}, held: map[databaseRange]bool{}, guesses: map[*catalog.Catalog][]string{},
	}
	var err error
	d.Listings, err = s.Listings(ctx)
	for _, l := range d.Listings {
		owned, key := ownedOID{l.ID, l.OID}, appName{l.App, l.Native}
		d.byOID[owned] = append(d.byOID[owned], l)
		d.appByID[l.ID] = cmp.Or(d.appByID[l.ID], l.App)
		if _, seen := d.byName[key]; !seen {
			d.appsWith[l.Native] = append(d.appsWith[l.Native], l.App)
		}
		d.byName[key] = key.prefer(l.Shared, d.byName[key])
		if l.Range != nil {
			d.named[namedRange{l.Native, *l.Range}], d.held[databaseRange{l.ID, *l.Range}] = true, true
		}
	}
	return d, err
}

// usual returns the name in seqwire of a sequence that nobody has renamed.
func (k appName) usual() sqlclient.Name {
	switch {
	case k.app == "":
		return k.name
	case k.name.Schema == "public":
		return sqlclient.Name{Schema: k.app, Name: k.name.Name}
	}
	return sqlclient.Name{Schema: k.app + "_" + k.name.Schema, Name: k.name.Name}
}

// prefer picks between two shared sequences, in the same way for every database.
// The second may be the zero Name.
func (k appName) prefer(a, b sqlclient.Name) sqlclient.Name {
	if b == (sqlclient.Name{}) || a == k.usual() || b != k.usual() && a.String() < b.String() {
		return a
	}
	return b
}

// app returns the application that a database belongs to. The one that is asked
// for counts only where the database's URL names none.
func (d *Directory) app(db *catalog.Catalog, asked string) (string, error) {
	if app := cmp.Or(db.App, asked); app == unnamedApp {
		return "", nil
	} else if app != "" {
		return app, nil
	}
	if app, known := d.appByID[db.Identity.ID]; known {
		return app, nil
	}
	if d.guesses[db] == nil {
		d.guesses[db] = d.guessApps(db)
	}
	if apps := d.guesses[db]; len(apps) > 1 {
		names := make([]string, len(apps))
		for i, app := range apps {
			names[i] = cmp.Or(app, unnamedApp)
		}
		slices.Sort(names)
		return "", fmt.Errorf("the database may be a copy of one of several applications' (%s); say which with --app, or with seqwire_app in its URL",
			strings.Join(names, ", "))
	}
	return d.guesses[db][0], nil
}

// guessApps returns the applications that a database may be a copy of: those
// that have the most of its sequences whose bounds may be ranges. The bounds say
// no more, since every application's first range is the same.
func (d *Directory) guessApps(db *catalog.Catalog) []string {
	counts, most := map[string]int{}, 0
	best := []string{""}
	for _, n := range db.Sequences {
		if ends := catalog.TypeRange(n.Type); n.End() == ends.Min || n.End() == ends.Max || Unfit(n) != "" {
			continue
		}
		for _, app := range d.appsWith[n.Name] {
			counts[app]++
			if counts[app] > most {
				best, most = nil, counts[app]
			}
			if counts[app] == most {
				best = append(best, app)
			}
		}
	}
	return best
}

// own returns what the store remembers of a sequence. An ID and an OID do not
// identify one, because physical copies go on to give one OID to different things.
func (d *Directory) own(db *catalog.Catalog, n catalog.Native) []sqlclient.Listing {
	return slices.DeleteFunc(slices.Clone(d.byOID[ownedOID{db.Identity.ID, n.OID}]), func(l sqlclient.Listing) bool {
		return l.Address != db.Address && (l.Range == nil || *l.Range != n.Bounds())
	})
}

// Lookup returns the shared sequence of a native one, and its application.
func (d *Directory) Lookup(db *catalog.Catalog, n catalog.Native, askedApp string) (shared sqlclient.Name, app string, err error) {
	own := d.own(db, n)
	if len(own) > 0 {
		app = own[0].App
	} else {
		app, err = d.app(db, askedApp)
	}
	if n.Adopted() {
		return n.AdoptedAs, app, nil
	}
	key := appName{app, n.Name}
	shared = d.byName[key]
	for _, l := range own {
		shared = key.prefer(l.Shared, shared)
	}
	shared = cmp.Or(shared, key.usual())
	if len(shared.Schema) > maxNameBytes {
		err = fmt.Errorf("its schema in seqwire, %s, would be over %d bytes long; choose a shorter --app", shared.Schema, maxNameBytes)
	}
	return shared, app, err
}

// Member is Lookup for a sequence that is to take part in a job.
func (d *Directory) Member(db *catalog.Catalog, n catalog.Native, askedApp string) (sqlclient.Name, *Member, error) {
	shared, app, err := d.Lookup(db, n, askedApp)
	m := &Member{DB: db, Native: n, App: app, Renamed: shared != appName{app, n.Name}.usual()}
	own := d.own(db, n)
	for _, l := range own {
		if l.Shared == shared {
			m.listed = true
		} else if l.Way == holders.Delegated {
			m.former = l.Shared
		}
	}
	// CREATE TABLE ... LIKE gives a new identity sequence the bounds of another in its database.
	like := n.Identity && len(own) == 0 && !d.named[namedRange{n.Name, n.Bounds()}] && d.held[databaseRange{db.Identity.ID, n.Bounds()}]
	if like || m.leaving() && !m.listed {
		m.Native.Inherited = n.Bounds()
	}
	return shared, m, err
}

// Unfit says why a sequence is never delegated, or is empty.
func Unfit(n catalog.Native) string {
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
func CheckOwner(n catalog.Native) error {
	if n.Mine {
		return nil
	}
	return fmt.Errorf("it belongs to role %s; connect as a role that may alter it", n.Owner)
}
