package catalog

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
)

// Column holds a sequence's values.
type Column struct {
	Table, Name string // as SQL
	Type        string // smallint, integer, bigint or a numeric; empty if it holds something made from the values
	Foreign     bool   // it only refers to a column that the sequence feeds
	Readable    bool   // the role can see all its rows
	Indexed     bool
	Subscribed  bool   // logical replication brings it another database's rows
	Hazard      string // why it may not take every value of its type; completes a sentence that begins with its name
}

func (c Column) String() string { return c.Table + "." + c.Name }

// A sequence feeds each column whose default, or whose domain's, calls it. It also
// feeds the column that owns it, unless another sequence has taken that over. A
// partition is read with its parent.
//
// Defaults and constraints are judged by their stored trees, since pg_get_expr locks the table.
const columns = `
WITH RECURSIVE drawn AS (
    SELECT f.adrelid AS rel, f.adnum AS num FROM pg_depend d JOIN pg_attrdef f ON f.oid = d.objid
    WHERE d.classid = 'pg_attrdef'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
    UNION
    SELECT a.attrelid, a.attnum FROM pg_depend d
    JOIN pg_depend u ON u.classid = 'pg_class'::regclass AND u.refclassid = 'pg_type'::regclass AND u.refobjid = d.objid
    JOIN pg_attribute a ON a.attrelid = u.objid AND a.attnum = u.objsubid AND NOT a.atthasdef
    WHERE d.classid = 'pg_type'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = $1
    UNION
    SELECT refobjid, refobjsubid FROM pg_depend o JOIN pg_attribute a ON a.attrelid = refobjid AND a.attnum = refobjsubid
    WHERE classid = 'pg_class'::regclass AND objid = $1 AND refclassid = 'pg_class'::regclass
      AND (deptype = 'i' OR deptype = 'a' AND attidentity = '' AND NOT EXISTS (
          SELECT FROM pg_attrdef f JOIN pg_depend d ON d.classid = 'pg_attrdef'::regclass AND d.objid = f.oid
          JOIN pg_sequence ON seqrelid = d.refobjid WHERE f.adrelid = o.refobjid AND f.adnum = o.refobjsubid))
), fed AS (
    SELECT rel, num, coalesce(f.adbin::text, t.typdefaultbin::text, '') AS tree
    FROM drawn JOIN pg_attribute a ON a.attrelid = rel AND a.attnum = num JOIN pg_type t ON t.oid = a.atttypid
    LEFT JOIN pg_attrdef f ON f.adrelid = rel AND f.adnum = num
    WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = rel AND inhparent IN (SELECT rel FROM drawn))
), holding AS (
    SELECT rel, num, tree, false AS refers FROM fed
    UNION
    SELECT k.conrelid, k.conkey[array_position(k.confkey, fed.num::int2)], '', true
    FROM fed JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = rel AND d.refobjsubid = num
    JOIN pg_constraint k ON k.oid = d.objid AND k.confrelid = rel
), family AS (
    SELECT rel AS root, attname AS name, rel AS member, num::int2 AS place FROM holding JOIN pg_attribute ON attrelid = rel AND attnum = num
    UNION
    SELECT root, name, inhrelid, attnum FROM family JOIN pg_inherits ON inhparent = member JOIN pg_attribute ON attrelid = inhrelid AND attname = name
)
SELECT rel::regclass::text, quote_ident(a.attname), CASE WHEN plain THEN format_type(base, modifier) ELSE '' END, refers,
       NOT plain OR has_schema_privilege(c.relnamespace, 'USAGE') AND has_column_privilege(rel, a.attnum, 'SELECT') AND NOT row_security_active(rel),
       EXISTS (SELECT FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
               WHERE i.indrelid = rel AND i.indkey[0] = num AND i.indisvalid AND i.indpred IS NULL AND x.relam = 403),
       EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid IN (SELECT member FROM family WHERE root = rel)),
       CASE WHEN NOT plain AND NOT (long_text AND NOT wrapped AND NOT EXISTS (
                SELECT FROM regexp_matches(tree, ':opno ([0-9]+)', 'g') m JOIN pg_operator o ON o.oid = m[1]::oid WHERE oprname <> '||'))
            THEN 'is computed from its values, and may have no room for larger ones'
            WHEN EXISTS (SELECT FROM family JOIN pg_partitioned_table p ON p.partrelid = member WHERE root = rel AND name = a.attname
                AND (p.partstrat <> 'h' AND place = ANY (p.partattrs) OR p.partstrat = 'r' AND p.partexprs::text ~ (':varattno ' || place || ' ')))
            THEN 'is a partition key, and a range may have no partition'
            WHEN EXISTS (SELECT FROM (SELECT conbin FROM family JOIN pg_constraint ON conrelid = member AND conkey = ARRAY[place] WHERE root = rel AND name = a.attname
                                      UNION ALL SELECT conbin FROM pg_constraint WHERE contypid = a.atttypid) k,
                regexp_matches(conbin::text, ':opno ([0-9]+)', 'g') m JOIN pg_operator o ON o.oid = m[1]::oid, pg_sequence
                WHERE seqrelid = $1 AND oprname !~ CASE WHEN seqincrement > 0 THEN '^(>|>=|<>)$' ELSE '^(<|<=|<>)$' END)
            THEN 'has a CHECK constraint, which a range may fail'
            ELSE '' END
FROM holding JOIN pg_class c ON c.oid = rel JOIN pg_attribute a ON a.attrelid = rel AND a.attnum = num,
     LATERAL (SELECT coalesce(nullif(typbasetype, 0), oid), greatest(typtypmod, a.atttypmod) FROM pg_type WHERE oid = a.atttypid) t (base, modifier),
     LATERAL (SELECT tree ~ ':funcformat 0 .*:funcformat 0 ', base = ANY ('{text,varchar}'::regtype[]) AND modifier NOT BETWEEN 0 AND 35) w (wrapped, long_text),
     LATERAL (SELECT base = ANY ('{int2,int4,int8,numeric}'::regtype[]) AND NOT wrapped AND tree !~ 'OPEXPR') p (plain)
WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND (plain OR tree <> '')
ORDER BY refers, 1, 2`

// Columns returns the columns that a sequence feeds, and the foreign keys that refer to those.
func (d *Database) Columns(ctx context.Context, sequence uint32) ([]Column, error) {
	return collect(ctx, d, pgx.RowToStructByPos[Column], columns, sequence)
}

// Searchable returns the fed columns whose keys can be read. Unless scan is set,
// it leaves out those that would take a scan of the table.
func Searchable(all []Column, scan bool) []Column {
	return slices.DeleteFunc(slices.Clone(all), func(c Column) bool { return c.Type == "" || c.Foreign || !c.Readable || !c.Indexed && !scan })
}
