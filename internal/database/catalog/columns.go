package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Column holds a sequence's values.
type Column struct {
	Table, Name string // as SQL
	Type        string // smallint, integer, bigint or numeric
	Foreign     bool   // it only refers to a column that the sequence feeds
	Readable    bool   // the role can see all its rows
	Indexed     bool
	Subscribed  bool // logical replication brings it another database's rows
}

func (c Column) String() string { return c.Table + "." + c.Name }

// computed matches the stored tree of a default that has an operator or a second
// call, and so makes other keys than the sequence's values. Its text would serve
// too, but pg_get_expr locks the table.
const computed = `'OPEXPR|:funcformat 0 .*:funcformat 0 '`

// A sequence feeds the column that owns it, and each one whose default, or whose
// domain's, is one call on it. A partition is read with its parent.
const columns = `
WITH tied AS (
    SELECT refobjid AS rel, refobjsubid AS num FROM pg_depend
    WHERE classid = 'pg_class'::regclass AND objid = $1 AND refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i')
    UNION
    SELECT f.adrelid, f.adnum FROM pg_depend d JOIN pg_attrdef f ON f.oid = d.objid
    WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
    UNION
    SELECT a.attrelid, a.attnum FROM pg_depend d JOIN pg_type t ON t.oid = d.objid AND t.typdefaultbin::text !~ ` + computed + `
    JOIN pg_depend u ON u.classid = 'pg_class'::regclass AND u.refclassid = 'pg_type'::regclass AND u.refobjid = t.oid
    JOIN pg_attribute a ON a.attrelid = u.objid AND a.attnum = u.objsubid AND NOT a.atthasdef
    WHERE d.classid = 'pg_type'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
), fed AS (
    SELECT * FROM tied
    WHERE NOT EXISTS (SELECT FROM pg_attrdef WHERE adrelid = rel AND adnum = num AND adbin::text ~ ` + computed + `)
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = rel AND inhparent IN (SELECT rel FROM tied))
), holding AS (
    SELECT rel, num, false AS refers FROM fed
    UNION
    SELECT k.conrelid, k.conkey[array_position(k.confkey, fed.num::int2)], true
    FROM fed JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = rel AND d.refobjsubid = num
    JOIN pg_constraint k ON k.oid = d.objid AND k.confrelid = rel
)
SELECT rel::regclass::text, quote_ident(a.attname), format_type(base, NULL), refers,
       has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(rel, a.attnum, 'SELECT') AND NOT row_security_active(rel),
       EXISTS (SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
               WHERE i.indrelid = rel AND i.indkey[0] = num AND i.indisvalid AND i.indpred IS NULL AND x.relam = 403),
       EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = rel OR srrelid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = rel))
FROM holding JOIN pg_class c ON c.oid = rel JOIN pg_attribute a ON a.attrelid = rel AND a.attnum = num,
     LATERAL (SELECT coalesce(nullif(typbasetype, 0), oid) FROM pg_type WHERE oid = a.atttypid) t (base)
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND base = ANY ('{int2,int4,int8,numeric}'::regtype[])
ORDER BY refers, 1, 2`

// Columns returns the numeric columns that a sequence feeds, and the foreign
// keys that refer to those.
func (d *Database) Columns(ctx context.Context, sequence uint32) ([]Column, error) {
	return collect(ctx, d, pgx.RowToStructByPos[Column], columns, sequence)
}

// ReadColumns is Columns on a connection whose search_path is pg_catalog.
func ReadColumns(ctx context.Context, conn *pgx.Conn, sequence uint32) ([]Column, error) {
	rows, _ := conn.Query(ctx, columns, sequence) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Column])
}

// Searchable returns the fed columns whose keys can be read. Unless scan is set,
// it leaves out those that would take a scan of the table.
func Searchable(all []Column, scan bool) []Column {
	return slices.DeleteFunc(slices.Clone(all), func(c Column) bool { return c.Foreign || !c.Readable || !c.Indexed && !scan })
}
