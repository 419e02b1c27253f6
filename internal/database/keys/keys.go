// Package keys finds which values of its sequences a PostgreSQL database uses.
// It only reads, and leaves no session state behind.
package keys

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// Span is the least and the greatest of some values.
type Span struct{ Low, High int64 }

// Join returns the span of both. Either may be nil, for no values.
func (s *Span) Join(other *Span) *Span {
	switch {
	case s == nil:
		return other
	case other == nil:
		return s
	}
	return &Span{min(s.Low, other.Low), max(s.High, other.High)}
}

// Column is a numeric column that takes a sequence's values as they are.
type Column struct {
	Sequence    uint32 // its OID
	Table, Name string // quoted
}

// columns finds the columns that own a sequence, and those whose default, or whose
// domain's, is nothing but a call of nextval. A partition is read with its parent.
const columns = `
WITH fed AS (
    SELECT objid AS sequence, refobjid AS relation, refobjsubid AS attnum, NULL AS expression
    FROM pg_catalog.pg_depend d
    WHERE classid = 'pg_catalog.pg_class'::pg_catalog.regclass AND refclassid = classid AND deptype IN ('a', 'i')
      AND NOT EXISTS (SELECT FROM pg_catalog.pg_attrdef WHERE adrelid = d.refobjid AND adnum = d.refobjsubid)
    UNION
    SELECT d.refobjid, f.adrelid, f.adnum, pg_catalog.pg_get_expr(f.adbin, f.adrelid)
    FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_attrdef f ON f.oid = d.objid
    WHERE d.classid = 'pg_catalog.pg_attrdef'::pg_catalog.regclass AND d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass
    UNION
    SELECT d.refobjid, a.attrelid, a.attnum, pg_catalog.pg_get_expr(t.typdefaultbin, 0)
    FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_type t ON t.oid = d.objid AND t.typdefaultbin IS NOT NULL
    JOIN pg_catalog.pg_attribute a ON a.atttypid = t.oid AND NOT a.atthasdef
    WHERE d.classid = 'pg_catalog.pg_type'::pg_catalog.regclass AND d.refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass
)
SELECT DISTINCT fed.sequence, pg_catalog.format('%I.%I', n.nspname, c.relname), pg_catalog.quote_ident(a.attname)
FROM fed
JOIN pg_catalog.pg_sequence s ON s.seqrelid = fed.sequence
JOIN pg_catalog.pg_class c ON c.oid = fed.relation AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = fed.attnum AND NOT a.attisdropped
JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
WHERE coalesce(nullif(t.typbasetype, 0), t.oid) = ANY ('{int2,int4,int8,numeric}'::pg_catalog.regtype[])
  AND (fed.expression IS NULL OR fed.expression ~ '^\(*(seqwire\.)?(identity_)?nextval\(''([^'']|'''')*''::regclass\)(\)::[\w.]+)*$')
  AND NOT (c.relispartition AND EXISTS (
      SELECT FROM pg_catalog.pg_inherits i JOIN fed parent ON parent.relation = i.inhparent AND parent.sequence = fed.sequence
      WHERE i.inhrelid = c.oid))
ORDER BY 1, 2, 3`

// Columns returns the columns that the database's sequences feed.
func Columns(ctx context.Context, conn *pgx.Conn) ([]Column, error) {
	rows, _ := conn.Query(ctx, columns) // CollectRows has the error
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Column])
	if err != nil {
		return nil, fmt.Errorf("listing the columns that sequences feed: %w", err)
	}
	return found, nil
}

// Read returns the span of a column's keys, or nil if it has none. It fails if
// row security hides any of them.
func (c Column) Read(ctx context.Context, conn *pgx.Conn) (*Span, error) {
	var low, high *int64
	err := pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL row_security = off"); err != nil {
			return err
		}
		return tx.QueryRow(ctx, fmt.Sprintf("SELECT pg_catalog.min(%[1]s)::bigint, pg_catalog.max(%[1]s)::bigint FROM %[2]s", c.Name, c.Table)).Scan(&low, &high)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the keys in %s.%s: %w", c.Table, c.Name, err)
	}
	if low == nil || high == nil {
		return nil, nil
	}
	return &Span{*low, *high}, nil
}

// Use is what a database has taken of one of its sequences.
type Use struct {
	Name    sqlclient.Name // in seqwire
	Adopted bool
	Keys    *Span // nil if its columns are empty

	// End is the last value that the database's own sequence can issue, if that has
	// a narrower bound than its type, as one that holds a delegated range does.
	End *int64
}

const sequences = `
SELECT c.oid, n.nspname, c.relname, CASE WHEN s.seqcycle THEN NULL
    WHEN s.seqincrement > 0 AND s.seqmax NOT IN (32767, 2147483647, 9223372036854775807) THEN s.seqmax
    WHEN s.seqincrement < 0 AND s.seqmin NOT IN (-32768, -2147483648, -9223372036854775808) THEN s.seqmin END
FROM pg_catalog.pg_sequence s
JOIN pg_catalog.pg_class c ON c.oid = s.seqrelid AND c.relpersistence <> 't'
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace AND n.nspname <> 'seqwire'`

// Uses returns the use of each of the database's sequences, by OID.
func Uses(ctx context.Context, conn *pgx.Conn) (map[uint32]Use, error) {
	uses := map[uint32]Use{}
	var oid uint32
	var row Use
	rows, _ := conn.Query(ctx, sequences) // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &row.Name.Schema, &row.Name.Name, &row.End}, func() error {
		uses[oid] = row
		return nil
	})
	if err == nil {
		err = nameAdopted(ctx, conn, uses)
	}
	if err != nil {
		return nil, fmt.Errorf("listing sequences: %w", err)
	}
	fed, err := Columns(ctx, conn)
	if err != nil {
		return nil, err
	}
	for _, c := range fed {
		use, ok := uses[c.Sequence]
		if !ok {
			continue
		}
		span, err := c.Read(ctx, conn)
		if err != nil {
			return nil, err
		}
		use.Keys = use.Keys.Join(span)
		uses[c.Sequence] = use
	}
	return uses, nil
}

// nameAdopted gives adopted sequences their names in seqwire, which stay when the
// database renames them.
func nameAdopted(ctx context.Context, conn *pgx.Conn, uses map[uint32]Use) error {
	var installed bool
	if err := conn.QueryRow(ctx, "SELECT pg_catalog.to_regclass('seqwire.adopted') IS NOT NULL").Scan(&installed); err != nil || !installed {
		return err
	}
	var oid uint32
	row := Use{Adopted: true}
	rows, _ := conn.Query(ctx, "SELECT native::oid, store_schema, store_name FROM seqwire.adopted") // ForEachRow has the error
	_, err := pgx.ForEachRow(rows, []any{&oid, &row.Name.Schema, &row.Name.Name}, func() error {
		if _, ok := uses[oid]; ok {
			uses[oid] = row
		}
		return nil
	})
	return err
}
