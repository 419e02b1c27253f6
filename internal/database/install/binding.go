package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/connstring"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// binding ties a database to a store. The database holds the store's ID and its
// own, so that it knows a wrong store, and that it is a copy. The store holds a
// use for each sequence that the database has adopted.
type binding struct {
	store    string // its ID; empty if the node is too old to say
	database holders.Database

	installedWith string // the store's ID as the database has it; empty if it has none
	isCopy        bool
	firstRelease  bool // it installed the database
}

// bind finds out how the database stands to a store.
func (d *Database) bind(ctx context.Context, store *sqlclient.Client) (b binding, err error) {
	b.store, err = store.StoreID(ctx)
	if err != nil {
		return b, err
	}
	err = d.step(ctx, "identifying the database", func() (err error) {
		b.database, err = catalog.Identify(ctx, d.conn, connstring.Address(d.conn.Config()))
		if err != nil {
			return err
		}
		var knows, installed bool
		err = d.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_proc WHERE pronamespace = to_regnamespace('seqwire') AND proname = 'store_id'),
			to_regnamespace('seqwire') IS NOT NULL`).Scan(&knows, &installed)
		b.firstRelease = installed && !knows
		if err != nil || !knows {
			return err
		}
		return d.conn.QueryRow(ctx, "SELECT seqwire.store_id(), seqwire.is_copy()").Scan(&b.installedWith, &b.isCopy)
	})
	return b, err
}

// checkStore fails if the database was installed with another store.
func (b binding) checkStore() error {
	switch b.installedWith {
	case "", b.store:
		return nil
	}
	if b.store == "" {
		return errors.New("this seqwire is too old to say which store it is on; upgrade it, or give --admin-url to a newer node")
	}
	return errors.New("the database was installed with another store than this seqwire's, and the two would issue the same IDs; " +
		"check the node's --store, --namespace and --data-dir. If the sequences were moved here on purpose, run seqwire install --new-store")
}

var errCopy = errors.New("the database is a copy of the one that seqwire was installed in; run seqwire install here first")

// checkAdopter fails unless the database may move this store's sequences, and its
// callback reaches that store too.
func (d *Database) checkAdopter(ctx context.Context, b binding) error {
	if err := b.checkStore(); err != nil {
		return err
	}
	if b.isCopy {
		return errCopy
	}
	if b.installedWith != "" || b.store == "" {
		return nil
	}
	// The first release's callback names no store, so it is asked which it reaches.
	var same bool
	err := d.step(ctx, "asking the callback for its store", func() error {
		return d.conn.QueryRow(ctx, `SELECT seqwire.ask(format($$SELECT CASE coalesce(current_setting('seqwire.store_id', true), %1$L)
			WHEN %1$L THEN 1 ELSE 0 END$$, $1::text), false) = 1`, b.store).Scan(&same)
	})
	switch {
	case hasCode(err, codes.FeatureNotSupported):
		return nil // there is no callback
	case err == nil && !same:
		return errors.New("the database's callback reaches another store than this seqwire's, and the two would issue the same IDs")
	}
	return err
}

// checkReleaser fails unless the store, if there is one to ask, is the database's.
// To delegate moves the shared sequence, which a copy may not do.
func (d *Database) checkReleaser(ctx context.Context, store *sqlclient.Client, delegates bool) (b binding, err error) {
	if store == nil {
		return b, nil
	}
	b, err = d.bind(ctx, store)
	if err != nil {
		return b, err
	}
	if delegates && b.isCopy {
		return b, errCopy
	}
	return b, b.checkStore()
}

// adoption is a row of seqwire.adopted whose sequence exists.
type adoption struct {
	oid           uint32
	native, store sqlclient.Name
}

func (n *native) adoption() adoption { return adoption{n.oid, n.Name, n.store} }

func (d *Database) adoptions(ctx context.Context) (all []adoption, _ error) {
	err := d.step(ctx, "reading what is adopted", func() error {
		var listed bool
		if err := d.conn.QueryRow(ctx, "SELECT to_regclass('seqwire.adopted') IS NOT NULL").Scan(&listed); err != nil || !listed {
			return err
		}
		rows, _ := d.conn.Query(ctx, `SELECT c.oid, n.nspname, c.relname, a.store_schema, a.store_name FROM seqwire.adopted a
			JOIN pg_class c ON c.oid = a.native AND c.relkind = 'S' JOIN pg_namespace n ON n.oid = c.relnamespace ORDER BY 2, 3`) // CollectRows has the error
		var err error
		all, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (a adoption, _ error) {
			err := row.Scan(&a.oid, &a.native.Schema, &a.native.Name, &a.store.Schema, &a.store.Name)
			return a, err
		})
		return err
	})
	return all, err
}

// checkSequences fails unless the store has each adopted sequence, and stands at
// or past what the database has drawn from it.
func (d *Database) checkSequences(ctx context.Context, store *sqlclient.Client, adoptions []adoption) error {
	marks, err := d.marks(ctx, adoptions)
	if err != nil {
		return err
	}
	var problems []error
	for _, a := range adoptions {
		shared, err := store.Shared(ctx, a.store)
		if mark, drawn := marks[a.oid]; err == nil && shared != nil && drawn {
			err = store.CheckDrawn(ctx, a.store, mark)
		}
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		switch {
		case refused && refusal.Code == string(codes.DataCorrupted):
			problems = append(problems, fmt.Errorf("%s. %s", refusal.Message, refusal.Hint))
		case err != nil:
			return err
		case shared == nil:
			problems = append(problems, fmt.Errorf("%s is adopted, but this seqwire has no sequence %s; "+
				"check that it is on the right store, restore the sequence from a dump, or run seqwire release --last-value", a.native, a.store))
		}
	}
	return errors.Join(problems...)
}

// noteAdoption tells the store that the database uses a sequence, which lets the
// database's credential reach it and shuts out other databases.
func (b binding) noteAdoption(ctx context.Context, store *sqlclient.Client, a adoption) error {
	if b.store == "" {
		return nil
	}
	use := holders.Use{Database: b.database, Way: holders.Adopted, OID: a.oid, Schema: a.native.Schema, Name: a.native.Name}
	shared, err := store.Shared(ctx, a.store)
	if err != nil || shared == nil || slices.Contains(shared.Uses, use) {
		return err
	}
	return store.EditSharing(ctx, shared, func(r *holders.Record) error {
		// An identity column's sequence is replaced by one of the same name.
		r.Remove(func(u holders.Use) bool {
			return u.Way == holders.Adopted && u.Schema == use.Schema && u.Name == use.Name && (b.database.Is(u.Database) || b.database.Succeeds(u.Database))
		})
		r.Put(use)
		return nil
	})
}

// noteRelease tells the store that the database has stopped using a sequence, and
// returns a line for each database that still does.
func (b binding) noteRelease(ctx context.Context, store *sqlclient.Client, name sqlclient.Name) (others string, _ error) {
	if b.store == "" {
		return "", nil
	}
	shared, err := store.Shared(ctx, name)
	if err != nil || shared == nil {
		return "", err
	}
	err = store.EditSharing(ctx, shared, func(r *holders.Record) error {
		r.Release(b.database)
		return nil
	})
	return registry.DescribeUses(shared.Record), err
}

// noteAdoptions makes the store's record of the database match the database.
func (b binding) noteAdoptions(ctx context.Context, store *sqlclient.Client, adoptions []adoption) error {
	if b.store == "" {
		return nil
	}
	adopted := map[sqlclient.Name]bool{}
	for _, a := range adoptions {
		adopted[a.store] = true
		if err := b.noteAdoption(ctx, store, a); err != nil {
			return err
		}
	}
	listings, err := store.Listings(ctx)
	for _, l := range listings {
		if err == nil && l.Way == holders.Adopted && l.ID == b.database.ID && !adopted[l.Shared] {
			_, err = b.noteRelease(ctx, store, l.Shared)
		}
	}
	return err
}

// noteNamesakes lists the database again for each of the store's sequences that it
// still draws from under another name, as it does after a table was rebuilt.
func (d *Database) noteNamesakes(ctx context.Context, store *sqlclient.Client, b binding, released []*native) error {
	gone, shared := map[sqlclient.Name]bool{}, map[sqlclient.Name]bool{}
	for _, n := range released {
		gone[n.Name], shared[n.store] = true, true
	}
	adoptions, err := d.adoptions(ctx)
	for _, a := range adoptions {
		if err == nil && shared[a.store] && !gone[a.native] {
			err = b.noteAdoption(ctx, store, a)
		}
	}
	return err
}

// warnOfOthers ends the store's record of a released sequence.
func (d *Database) warnOfOthers(ctx context.Context, store *sqlclient.Client, b binding, n *native) error {
	others, err := b.noteRelease(ctx, store, n.store)
	if others != "" {
		d.say("warning: from here on, the IDs of %s will overlap with those of other databases:\n%s", n.Name, others)
	}
	return err
}
