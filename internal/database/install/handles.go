package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// tagOf is SQL for the tag of the handle whose OID is $1.
const tagOf = "(SELECT seqwire.tag_at(seqmin) FROM pg_sequence WHERE seqrelid = $1::oid)"

// tags is SQL for the tag of each handle that has been described, which may be gone.
const tags = `(SELECT substring(proname FROM '^handle_([0-9]+)$')::bigint FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace AND proname ~ '^handle_') t (tag)`

// dropOrphans returns the statements that drop what belonged to handles that are gone.
const dropOrphans = `SELECT format('DROP FUNCTION seqwire.handle_%s; DROP SEQUENCE IF EXISTS seqwire.mark_%1$s, seqwire.value_%1$s', tag) FROM ` + tags + `
	WHERE tag NOT IN (SELECT seqwire.tag_at(seqmin) FROM pg_sequence)
	AND seqwire.cache_of(tag) NOT IN (SELECT seqcache FROM pg_sequence WHERE NOT seqwire.is_tag(seqwire.tag_at(seqmin)))`

func handlesOf(cat *catalog.Catalog) []catalog.Native {
	return slices.DeleteFunc(slices.Clone(cat.Sequences), func(n catalog.Native) bool { return !n.Adopted() })
}

// CheckHandle fails unless the store has a handle's sequence, and stands at or past
// what the database has drawn from it. Then the error is a StoreBehindError.
func CheckHandle(ctx context.Context, store *sqlclient.Client, n catalog.Native, in *catalog.Installation) error {
	shared, err := store.Shared(ctx, n.AdoptedAs)
	if err == nil && shared == nil {
		return StoreBehindError(fmt.Sprintf("seqwire has no sequence %s; check that it is on the right store, restore the sequence from a dump, or run seqwire release --last-value", n.AdoptedAs))
	}
	if drawn, known := in.Drawn[n.OID]; err == nil && known {
		err = store.CheckDrawn(ctx, n.AdoptedAs, drawn)
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == string(codes.DataCorrupted) {
		return StoreBehindError(refusal.Message + ". " + refusal.Hint)
	}
	return err
}

// StoreBehindError says how a store could repeat a handle's IDs.
type StoreBehindError string

func (e StoreBehindError) Error() string { return string(e) }

func checkStore(ctx context.Context, store *sqlclient.Client, cat *catalog.Catalog, in *catalog.Installation) error {
	var problems []error
	for _, n := range handlesOf(cat) {
		if err := CheckHandle(ctx, store, n, in); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", n.Name, err))
		}
	}
	return errors.Join(problems...)
}

// noteHandle tells the store that a database has a handle for a sequence, which lets
// its credential reach that, and the type of the narrowest column that it feeds.
// It does nothing if the store lacks the sequence.
func noteHandle(ctx context.Context, store *sqlclient.Client, name sequence.Name, cat *catalog.Catalog, app string, n catalog.Native) error {
	shared, err := store.Shared(ctx, name)
	if err != nil || shared == nil {
		return err
	}
	use := holders.Use{Database: cat.Identity, Way: holders.Adopted, OID: n.OID, Schema: n.Name.Schema, Name: n.Name.Name, App: app, ColumnType: "bigint"}
	columns, err := cat.Columns(ctx, n.OID)
	if err != nil {
		return err
	}
	for _, c := range columns {
		if catalog.TypeRange(c.Type).Max < catalog.TypeRange(use.ColumnType).Max {
			use.ColumnType = c.Type
		}
	}
	return store.EditSharing(ctx, shared, func(r *holders.Record) error {
		if len(r.Uses) > 0 && !slices.ContainsFunc(r.Uses, func(u holders.Use) bool { return u.App == app }) {
			return fmt.Errorf("%s in seqwire belongs to another application", shared.Name)
		}
		r.Attach(use)
		return nil
	})
}

// widen lifts a limit that is only the end of a narrow type. A handle is a bigint
// already, so seqwire would not hear of the migration that widens its column.
func widen(ctx context.Context, store *sqlclient.Client, name sequence.Name) error {
	shared, err := store.Shared(ctx, name)
	if err != nil || shared == nil {
		return err
	}
	if seq := shared.Sequence(); seq.Counts() && !seq.Cycle && seq.Type != "bigint" && endsWithType(seq) {
		return store.Widen(ctx, shared.Name, "bigint")
	}
	return nil
}

func endsWithType(seq sequence.Sequence) bool {
	ends := catalog.TypeRange(seq.Type)
	return seq.End() == ends.Min || seq.End() == ends.Max
}

// registerHandles makes the store's record of the database match its handles. It runs
// in the transaction that ties the database, so no draw comes before it.
func (d *Database) registerHandles(ctx context.Context, in Installation, cat *catalog.Catalog, was *catalog.Installation, s script) error {
	served := map[sequence.Name]bool{}
	for _, n := range handlesOf(cat) {
		var err error
		if !was.Released && s.Callback {
			n.AdoptedAs, err = d.attach(ctx, in, n, was)
		}
		if err == nil {
			err = noteHandle(ctx, in.Store, n.AdoptedAs, cat, s.App, n)
		}
		if err == nil && was.Released {
			err = widen(ctx, in.Store, n.AdoptedAs)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		served[n.AdoptedAs] = true
	}
	listings, err := in.Store.Listings(ctx)
	for _, l := range listings {
		if err == nil && l.Way == holders.Adopted && l.ID == cat.Identity.ID && !served[l.Shared] {
			err = noteRelease(ctx, in.Store, l.Shared, cat.Identity)
		}
	}
	if err != nil || was.Released {
		return err
	}
	return cmp.Or(d.execEach(ctx, dropOrphans), d.exec(ctx, "DROP TABLE IF EXISTS seqwire.detached_keys"))
}

// attach creates the sequence of a handle that was made before the tie, and takes it
// past what the database issued by itself. It returns the sequence's name in seqwire.
func (d *Database) attach(ctx context.Context, in Installation, n catalog.Native, was *catalog.Installation) (name sequence.Name, _ error) {
	var k kind.Kind
	var mark string
	var drawn *int64
	err := d.conn.QueryRow(ctx, `SELECT store_schema, store_name, kind, CASE WHEN $2 THEN drawn END, d ->> 'mark' FROM seqwire.sequences, seqwire.described(`+tagOf+`) d,
		seqwire.describe(d || jsonb_build_object('oid', $1::oid::bigint)) WHERE handle = $1::oid`, n.OID, !was.Tied || in.Force).
		Scan(&name.Schema, &name.Name, &k, &drawn, &mark)
	if err != nil || was.Tied && !in.Force {
		return name, err
	}
	shared, err := in.Store.Shared(ctx, name)
	if err == nil && (shared == nil || !was.Tied && !in.Force) {
		// Every role can read the options, so they are replaced by seqwire's, which have no key.
		_, err = d.conn.Exec(ctx, `SELECT seqwire.describe(d || jsonb_build_object('options', seqwire.attach($1::oid, d ->> 'name', d ->> 'options')))
			FROM seqwire.described(`+tagOf+`) d`, n.OID)
	}
	switch {
	case err == nil && k == kind.Keyed && shared == nil:
		return name, d.carryKeys(ctx, in.Store, n, name)
	case err != nil || drawn == nil || k == kind.Keyed:
		return name, err
	case !was.Tied && (k.Counts() || k == kind.Daily):
		return name, in.Store.Run(ctx, fmt.Sprintf("SELECT seqwire.advance(%s, '%d')", name.Literal(), *drawn))
	case !was.Tied && k == kind.Scrambled:
		d.say("warning: %s issued values while the database was detached, and seqwire scrambles another way, so it may issue one of them again", n.Name)
	}
	return name, d.exec(ctx, "ALTER SEQUENCE "+mark+" RESTART")
}

// carryKeys takes a new keyed sequence past the numbers that the database issued by
// itself. One that the store had already is left alone, since a skip is a gap in its series.
func (d *Database) carryKeys(ctx context.Context, store *sqlclient.Client, n catalog.Native, name sequence.Name) error {
	var used bool
	if err := d.conn.QueryRow(ctx, "SELECT to_regclass('seqwire.detached_keys') IS NOT NULL").Scan(&used); err != nil || !used {
		return err
	}
	var sql string
	rows, _ := d.conn.Query(ctx, `SELECT format('SELECT seqwire.advance_key(%s, %L, %s, %L)', $2::text, key, max(number), to_char(max(day), 'YYYY-MM-DD'))
		FROM seqwire.detached_keys WHERE handle = $1::oid GROUP BY key, period`, n.OID, name.Literal()) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&sql}, func() error { return store.Run(ctx, sql) })
	return err
}

func noteRelease(ctx context.Context, store *sqlclient.Client, name sequence.Name, db holders.Database) error {
	shared, err := store.Shared(ctx, name)
	if err != nil || shared == nil {
		return err
	}
	return store.EditSharing(ctx, shared, func(r *holders.Record) error {
		r.Release(db)
		return nil
	})
}

// choose returns the sequences of these names, or with none all that are wanted.
func choose(ctx context.Context, cat *catalog.Catalog, names []string, wanted func(catalog.Native) bool) (chosen []catalog.Native, _ error) {
	if len(names) == 0 {
		chosen = slices.DeleteFunc(slices.Clone(cat.Sequences), func(n catalog.Native) bool { return !wanted(n) })
	}
	for _, name := range names {
		n, found, err := cat.Resolve(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if !found {
			return nil, fmt.Errorf("the database has no sequence %s (names are written as in SQL: schema.name, with double quotes around capitals)", name)
		}
		if !slices.Contains(chosen, n) {
			chosen = append(chosen, n)
		}
	}
	if i := slices.IndexFunc(chosen, func(n catalog.Native) bool { return !n.Mine }); i >= 0 {
		return nil, fmt.Errorf("%s belongs to role %s; connect as a role that may alter it", chosen[i].Name, chosen[i].Owner)
	}
	return chosen, nil
}

// lookTied is look for a command that needs a database that is tied, to this store if one is given.
func (d *Database) lookTied(ctx context.Context, store *sqlclient.Client) (*catalog.Catalog, *catalog.Installation, error) {
	cat, in, err := d.look(ctx)
	switch {
	case err != nil:
		return nil, nil, err
	case in == nil || !in.Tied || in.Released:
		return nil, nil, errors.New("this version of seqwire has not been installed in the database; run seqwire install first")
	case store == nil:
		return cat, in, nil
	}
	id, err := store.StoreID(ctx)
	if err == nil && id != in.Store {
		err = errWrongStore
	}
	return cat, in, err
}

// errChanged ends a step that finds its sequence other than it was read.
var errChanged = errors.New("it was changed meanwhile; run the command again")

// lock shuts out nextval until the transaction ends, and reads the position.
// ALTER SEQUENCE also gives the sequence new storage: so sessions forget values
// they had cached, and a setval that follows is undone by a rollback.
func (d *Database) lock(ctx context.Context, n *catalog.Native) error {
	if err := d.exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s CACHE %d", n.Name, n.Cache), hurry); err != nil {
		return err
	}
	var same bool
	err := d.conn.QueryRow(ctx, fmt.Sprintf(`SELECT last_value, is_called, (seqrelid, seqincrement, seqmin, seqmax, seqcycle) = ($1::oid, $2::bigint, $3::bigint, $4::bigint, $5::boolean)
		FROM %s s JOIN pg_sequence ON seqrelid = s.tableoid`, n.Name), n.OID, n.Increment, n.Min, n.Max, n.Cycle).Scan(&n.Last, &n.Called, &same)
	if err == nil && !same {
		return errChanged
	}
	return err
}

// misdirected returns the statements that give the prefix $2 to the calls in every
// default, of a column or a domain, that names the sequence $1.
const misdirected = `SELECT format('%s SET DEFAULT %s', alter, seqwire.rerouted(expression, $1::oid, $2)) FROM pg_depend, LATERAL (
		SELECT format('ALTER TABLE ONLY %s ALTER COLUMN %I', adrelid::regclass, attname), pg_get_expr(adbin, adrelid)
		FROM pg_attrdef f JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum JOIN pg_class c ON c.oid = adrelid AND relpersistence <> 't'
		WHERE classid = 'pg_attrdef'::regclass AND f.oid = objid
		UNION ALL
		SELECT 'ALTER DOMAIN ' || oid::regtype, pg_get_expr(typdefaultbin, 0) FROM pg_type WHERE classid = 'pg_type'::regclass AND oid = objid) u (alter, expression)
	WHERE refclassid = 'pg_class'::regclass AND refobjid = $1::oid AND seqwire.rerouted(expression, $1::oid, $2) <> expression ORDER BY 1`

// repoint sends the defaults that name a sequence to seqwire's functions, or with an
// empty prefix to PostgreSQL's. Either works on a native sequence, so it takes a table at a time.
func (d *Database) repoint(ctx context.Context, n catalog.Native, prefix string) error {
	for more := true; more; {
		err := d.step(ctx, "changing the defaults that use "+n.Name.String(), func() error {
			statements, err := d.strings(ctx, "SELECT * FROM ("+misdirected+") s WHERE $2 <> '' OR NOT seqwire.is_handle($1::oid) LIMIT 2", n.OID, prefix)
			if more = len(statements) > 1; err != nil || len(statements) == 0 {
				return err
			}
			return d.exec(ctx, statements[0])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// redefine returns the statements that give a sequence a definition and a position.
// The setval is in a string, so that a proxy does not reroute it.
func redefine(seq sequence.Sequence) string {
	return fmt.Sprintf("ALTER SEQUENCE %s CACHE 1; ALTER SEQUENCE %[1]s AS %s %s RESTART; %s", seq.Name, seq.Type, seq.Options(), place(seq))
}

func place(seq sequence.Sequence) string {
	return "DO " + sqlparse.QuoteLiteral(fmt.Sprintf("BEGIN PERFORM setval(%s, '%d', %t); END", seq.Name.Literal(), seq.Last, seq.Called))
}
