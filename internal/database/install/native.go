package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// native is one of the database's sequences, with its row in seqwire.adopted.
type native struct {
	sqlclient.Sequence
	oid   uint32
	owner string // quoted
	mine  bool   // the current role may alter it

	table, column string // that own it, quoted; empty if none
	isIdentity    string // the column's attidentity now

	state       string // empty if it has no row
	store       sqlclient.Name
	wasIdentity string
	cycled      bool
	fence       int64
	shadow      string // empty while the database owns the sequence
}

// load reads all of that but the position.
func (d *Database) load(ctx context.Context, name sqlclient.Name) (*native, error) {
	seq, err := sqlclient.Definition(ctx, d.conn, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	n := &native{Sequence: seq}
	err = d.conn.QueryRow(ctx, `
		SELECT c.oid, c.relowner::regrole::text, pg_has_role(c.relowner, 'USAGE'),
		       coalesce(t.attrelid::regclass::text, ''), coalesce(quote_ident(t.attname), ''),
		       CASE d.deptype WHEN 'i' THEN t.attidentity::text ELSE '' END,
		       coalesce(a.state, ''), coalesce(a.store_schema, $2), coalesce(a.store_name, c.relname),
		       coalesce(a.identity, ''), coalesce(a.cycles, false), coalesce(a.fence, 0), coalesce(to_regclass(a.shadow)::text, '')
		FROM pg_class c
		LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = c.oid
		                     AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
		LEFT JOIN pg_attribute t ON t.attrelid = d.refobjid AND t.attnum = d.refobjsubid
		LEFT JOIN seqwire.adopted a ON a.native = c.oid
		WHERE c.oid = $1::regclass`, name.String(), name.Schema).
		Scan(&n.oid, &n.owner, &n.mine, &n.table, &n.column, &n.isIdentity,
			&n.state, &n.store.Schema, &n.store.Name, &n.wasIdentity, &n.cycled, &n.fence, &n.shadow)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return n, nil
}

// lock shuts out nextval until the transaction ends, and reads the position.
// ALTER SEQUENCE also gives the sequence new storage: so sessions forget values
// they had cached, and a setval that follows is undone by a rollback.
func (d *Database) lock(ctx context.Context, n *native) error {
	if err := d.exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s CACHE %d", n.Name, n.Cache), hurry); err != nil {
		return err
	}
	return sqlclient.ReadPosition(ctx, d.conn, &n.Sequence)
}

// place returns the statement that sets a native sequence's position.
func place(name sqlclient.Name, last int64, called bool) string {
	return fmt.Sprintf("SELECT seqwire.place(%s, '%d', %t)", name.Literal(), last, called)
}

// parked reports whether the position is the fence, and so says nothing about
// which values are in use.
func (n *native) parked() bool { return n.shadow != "" && (n.Last == n.fence || n.Last == n.End()) }

// selection loads the sequences that a command names, as the user's search_path
// resolves them. With no names it loads those that the condition all selects.
// It also returns the role that owns the installation.
func (d *Database) selection(ctx context.Context, names []string, all string) (_ []*native, owner string, err error) {
	owner, err = d.installedBy(ctx)
	if err != nil {
		return nil, "", err
	}
	if owner == "" {
		return nil, "", errors.New("seqwire is not installed in this database; run seqwire install first")
	}
	const sequences = `SELECT ARRAY[n.nspname, c.relname]::pg_catalog.text[]
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE c.relkind = 'S' AND c.relpersistence <> 't' AND n.nspname <> 'seqwire' AND `
	var found []sqlclient.Name
	if len(names) == 0 {
		found, err = d.names(ctx, sequences+all+" ORDER BY 1")
	} else {
		found, err = d.resolve(ctx, sequences+"c.oid = pg_catalog.to_regclass($1)", names)
	}
	if err != nil {
		return nil, "", err
	}
	natives := make([]*native, len(found))
	for i, name := range found {
		natives[i], err = d.load(ctx, name)
		if err != nil {
			return nil, "", err
		}
		if !natives[i].mine {
			return nil, "", fmt.Errorf("%s belongs to role %s; connect as a role that may alter it", name, natives[i].owner)
		}
	}
	return natives, owner, nil
}

func (d *Database) resolve(ctx context.Context, query string, names []string) (found []sqlclient.Name, err error) {
	if _, err := d.conn.Exec(ctx, "SELECT set_config('search_path', $1, false)", d.searchPath); err != nil {
		return nil, err
	}
	for _, name := range names {
		one, err := d.names(ctx, query, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if len(one) == 0 {
			return nil, fmt.Errorf("the database has no sequence %s (names are written as in SQL: schema.name, with double quotes around capitals)", name)
		}
		if !slices.Contains(found, one[0]) {
			found = append(found, one[0])
		}
	}
	return found, d.exec(ctx, "SET search_path = pg_catalog, pg_temp")
}

func (d *Database) names(ctx context.Context, query string, args ...any) ([]sqlclient.Name, error) {
	rows, err := d.conn.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []sqlclient.Name
	for rows.Next() {
		var parts []string
		if err := rows.Scan(&parts); err != nil {
			return nil, err
		}
		names = append(names, sqlclient.Name{Schema: parts[0], Name: parts[1]})
	}
	return names, rows.Err()
}
