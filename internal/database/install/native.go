package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// native is one of the database's sequences, with its row in seqwire.adopted.
type native struct {
	sqlclient.Sequence        // an adopted identity's type is its column's
	declaredType       string // differs from Type until the sequence has followed its column
	oid                uint32
	printed            string // as PostgreSQL prints its regclass
	owner              string // quoted
	mine               bool   // the current role may alter it
	extension          bool   // it belongs to one
	reachable          bool   // the role that installed may read and set it

	table, column string // that own it, quoted; empty if none
	partitioned   bool
	columnType    string
	notNull       bool
	columnDefault defaultKind
	isIdentity    string // the column's attidentity now

	listing
	shadowOpen bool // every role may use the shadow

	ours    *sqlclient.Sequence // the store's; nil if it has none, or was not asked
	refused bool                // it has failed the command's checks
}

// findInStore fills in ours.
func findInStore(ctx context.Context, store *sqlclient.Client, natives []*native) error {
	names := make([]sqlclient.Name, len(natives))
	for i, n := range natives {
		names[i] = n.store
	}
	found, err := store.FindAll(ctx, names)
	for _, n := range natives {
		n.ours = found[n.store]
	}
	return err
}

// defaultKind is what the default of the column that owns a sequence does.
type defaultKind string

// The query below gives these too.
const (
	noDefault       defaultKind = "none"
	identityDefault defaultKind = "identity" // it calls seqwire.identity_nextval on the sequence
	otherDefault    defaultKind = "other"    // it does not name the sequence
)

const nativesQuery = `
SELECT c.oid, c.oid::regclass::text, n.nspname, c.relname, format_type(s.seqtypid, NULL), s.seqstart, s.seqincrement, s.seqmin, s.seqmax,
       s.seqcache, s.seqcycle, coalesce(obj_description(c.oid, 'pg_class'), ''), c.relowner::regrole::text, pg_has_role(c.relowner, 'USAGE'),
       EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e' OFFSET 0),
       coalesce(has_sequence_privilege(installer, c.oid, 'SELECT') AND has_sequence_privilege(installer, c.oid, 'UPDATE'), false),
       coalesce(t.relation, ''), coalesce(t.name, ''), coalesce(t.partitioned, false), coalesce(t.type, ''), coalesce(t.not_null, false),
       coalesce(t.identity, ''), coalesce(t.default_kind, ''),
       coalesce(a.state, ''), coalesce(a.store_schema, n.nspname), coalesce(a.store_name, c.relname), coalesce(a.identity, ''),
       coalesce(a.cycles, false), coalesce(a.fence, 0), coalesce(a.increment, 0), a.shadow IS NOT NULL, coalesce(to_regclass(a.shadow)::text, ''),
       coalesce(obj_description(to_regclass(a.shadow), 'pg_class'), ''),
       coalesce(has_sequence_privilege('public', to_regclass(a.shadow), 'SELECT') AND has_sequence_privilege('public', to_regclass(a.shadow), 'UPDATE'), false)
FROM pg_class c JOIN pg_sequence s ON s.seqrelid = c.oid JOIN pg_namespace n ON n.oid = c.relnamespace
CROSS JOIN (SELECT (SELECT nspowner FROM pg_namespace WHERE nspname = 'seqwire')) i (installer)
LEFT JOIN LATERAL (
    SELECT attrelid::regclass::text, quote_ident(attname), (SELECT relkind = 'p' FROM pg_class WHERE oid = attrelid),
           format_type(atttypid, NULL), attnotnull, CASE d.deptype WHEN 'i' THEN attidentity::text ELSE '' END,
           CASE WHEN NOT atthasdef THEN 'none' ELSE (
               SELECT CASE WHEN NOT bool_or(uses.refclassid = 'pg_class'::regclass AND uses.refobjid = c.oid) THEN 'other'
                           WHEN bool_or(uses.refclassid = 'pg_proc'::regclass AND uses.refobjid::regproc::text = 'seqwire.identity_nextval') THEN 'identity'
                           ELSE 'sequence' END
               FROM pg_depend uses WHERE uses.classid = 'pg_attrdef'::regclass
                AND uses.objid = (SELECT oid FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)) END
    FROM pg_depend d JOIN pg_attribute ON attrelid = d.refobjid AND attnum = d.refobjsubid
    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
    LIMIT 1) t (relation, name, partitioned, type, not_null, identity, default_kind) ON true
LEFT JOIN LATERAL (SELECT * FROM seqwire.adopted a WHERE a.native = c.oid LIMIT 1) a ON true
WHERE c.relpersistence <> 't' AND n.nspname <> 'seqwire' AND `

// load reads the sequences that a condition picks, all but their positions.
func (d *Database) load(ctx context.Context, condition string, args ...any) ([]*native, error) {
	rows, _ := d.conn.Query(ctx, nativesQuery+condition+" ORDER BY n.nspname, c.relname", args...) // CollectRows has the error
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*native, error) {
		n := new(native)
		var comment string
		err := row.Scan(&n.oid, &n.printed, &n.Name.Schema, &n.Name.Name, &n.Type, &n.Start, &n.Increment, &n.Min, &n.Max,
			&n.Cache, &n.Cycle, &n.Comment, &n.owner, &n.mine, &n.extension, &n.reachable,
			&n.table, &n.column, &n.partitioned, &n.columnType, &n.notNull, &n.isIdentity, &n.columnDefault,
			&n.state, &n.store.Schema, &n.store.Name, &n.wasIdentity, &n.cycled, &n.fence, &n.increment, &n.held, &n.shadow, &comment, &n.shadowOpen)
		n.Kind, n.declaredType = kind.Plain, n.Type
		var note shadowNote
		n.noted = json.Unmarshal([]byte(comment), &note) == nil
		// The first release kept no note, and a serial column is NOT NULL.
		n.fed = n.held && n.table != "" && (note.Fed || !n.noted && n.notNull)
		n.followColumn()
		return n, err
	})
}

// followColumn gives an adopted identity the type of its column, as PostgreSQL
// would have. Only redefine changes the sequence itself.
func (n *native) followColumn() {
	if n.wasIdentity != "" && n.isIdentity == "" && isInteger(n.columnType) {
		b := catalog.Retyped(holders.Bounds{Type: n.Type, Min: n.Min, Max: n.Max, Start: n.Start}, n.columnType)
		n.Type, n.Min, n.Max, n.Start = b.Type, b.Min, b.Max, b.Start
	}
}

// reload returns n as it is now, with the position and the store's sequence that n has.
func (d *Database) reload(ctx context.Context, n *native) (*native, error) {
	found, err := d.load(ctx, "c.oid = to_regclass($1)", n.Name.String())
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, catalog.ErrGone
	}
	found[0].Last, found[0].Called, found[0].ours = n.Last, n.Called, n.ours
	return found[0], nil
}

// lock shuts out nextval until the transaction ends, and reads the position.
// ALTER SEQUENCE also gives the sequence new storage: so sessions forget values
// they had cached, and a setval that follows is undone by a rollback.
func (d *Database) lock(ctx context.Context, n *native) error {
	locks := []string{fmt.Sprintf("ALTER SEQUENCE %s CACHE %d", n.Name, n.Cache)}
	if d.published && n.listed() {
		// The step will rewrite seqwire.adopted. Transactions lock that and the sequence
		// in either order, so this takes both at once, and tries either order too.
		locks = append(locks, d.briefly(), "LOCK TABLE seqwire.adopted")
		if rand.N(2) == 0 {
			slices.Reverse(locks)
		}
	}
	if err := d.exec(ctx, append(locks, hurry)...); err != nil {
		return err
	}
	return sqlclient.ReadPosition(ctx, d.conn, &n.Sequence)
}

// readPositions reads those of many sequences, without shutting anyone out. An
// adopted one whose privileges are lost counts as fenced until it is read under its lock.
func (d *Database) readPositions(ctx context.Context, natives []*native) error {
	var readable []*native
	for _, n := range natives {
		if n.held && !n.reachable {
			n.Last, n.Called = n.End(), true
		} else {
			readable = append(readable, n)
		}
	}
	return d.inBatches("reading positions", readable, func(batch []*native) error {
		return d.look(ctx, "reading positions", func() error {
			sequences := make([]sqlclient.Sequence, len(batch))
			for i, n := range batch {
				sequences[i] = n.Sequence
			}
			err := sqlclient.ReadPositions(ctx, d.conn, sequences)
			for i, n := range batch {
				n.Sequence = sequences[i]
			}
			return err
		})
	})
}

// place returns the statement that sets a native sequence's position.
func place(name sqlclient.Name, last int64, called bool) string {
	return fmt.Sprintf("SELECT seqwire.place(%s, '%d', %t)", name.Literal(), last, called)
}

// redefine returns the statement that gives a sequence n's definition. It loses
// the position, which the caller must place.
func (n *native) redefine() string {
	cycle := "NO CYCLE"
	if n.Cycle {
		cycle = "CYCLE"
	}
	return fmt.Sprintf("ALTER SEQUENCE %s AS %s MINVALUE %d MAXVALUE %d START WITH %d RESTART %s", n.Name, n.Type, n.Min, n.Max, n.Start, cycle)
}

// atAFence reports whether the position is one that a fence may have given it.
// seqwire.is_fence is the same in SQL.
func (n *native) atAFence() bool {
	return n.Last == n.End() || n.Last == math.MaxInt32 || n.Last == math.MinInt32 || n.held && n.Last == n.fence
}

// parked reports whether the position says nothing about which values are in use.
func (n *native) parked() bool { return n.held && n.atAFence() }

// sequences loads those of these names, as the user's search_path resolves
// them, or with none all. It finds the adoptions that have lost their rows.
func (d *Database) sequences(ctx context.Context, names []string) (natives []*native, _ error) {
	err := d.look(ctx, "reading the database's sequences", func() error {
		oids, err := d.resolve(ctx, names)
		if err == nil {
			natives, err = d.load(ctx, "($1::oid[] IS NULL OR c.oid = ANY ($1::oid[]))", oids)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return natives, d.findLost(ctx, natives)
}

// selection returns the sequences that a command names, or else all that it wants,
// with their positions. It also returns the role that owns the installation.
func (d *Database) selection(ctx context.Context, names []string, wanted func(*native) bool) (_ []*native, owner string, err error) {
	owner, err = d.installedBy(ctx)
	if err != nil {
		return nil, "", err
	}
	if owner == "" {
		return nil, "", errors.New("seqwire is not installed in this database; run seqwire install first")
	}
	if err := d.forgetDropped(ctx); err != nil {
		return nil, "", err
	}
	natives, err := d.sequences(ctx, names)
	if err != nil {
		return nil, "", err
	}
	natives = slices.DeleteFunc(natives, func(n *native) bool { return len(names) == 0 && !wanted(n) })
	for _, n := range natives {
		if !n.mine {
			return nil, "", fmt.Errorf("%s belongs to role %s; connect as a role that may alter it", n.Name, n.owner)
		}
	}
	return natives, owner, d.readPositions(ctx, natives)
}

func (d *Database) resolve(ctx context.Context, names []string) (oids []uint32, _ error) {
	if _, err := d.conn.Exec(ctx, "SELECT set_config('search_path', $1, true)", d.searchPath); err != nil {
		return nil, err
	}
	for _, name := range names {
		var oid uint32
		err := d.conn.QueryRow(ctx, `SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
			WHERE c.relkind = 'S' AND c.relpersistence <> 't' AND n.nspname <> 'seqwire' AND c.oid = pg_catalog.to_regclass($1)`, name).Scan(&oid)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil, fmt.Errorf("the database has no sequence %s (names are written as in SQL: schema.name, with double quotes around capitals)", name)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		oids = append(oids, oid)
	}
	return oids, d.exec(ctx, "SET LOCAL search_path = pg_catalog, pg_temp")
}
