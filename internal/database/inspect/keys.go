package inspect

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/sequence/sharing"
)

// Everything is the range of all keys.
var Everything = sharing.Range{Min: math.MinInt64, Max: math.MaxInt64}

// TypeRange returns the values of an integer type, as format_type names it.
func TypeRange(name string) sharing.Range {
	switch name {
	case "smallint":
		return sharing.Range{Min: math.MinInt16, Max: math.MaxInt16}
	case "integer":
		return sharing.Range{Min: math.MinInt32, Max: math.MaxInt32}
	}
	return Everything
}

// Retyped follows ALTER SEQUENCE ... AS: a bound at the old type's end goes to the new one's.
func Retyped(b sharing.Bounds, typeName string) sharing.Bounds {
	from, to := TypeRange(b.Type), TypeRange(typeName)
	if b.Min == from.Min || b.Min < to.Min {
		b.Min = to.Min
	}
	if b.Max == from.Max || b.Max > to.Max {
		b.Max = to.Max
	}
	b.Type, b.Start = typeName, min(max(b.Start, b.Min), b.Max)
	return b
}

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

// FurthestKeys returns the highest key of each column in each range that has
// one, or for a descending sequence the lowest.
func (d *Database) FurthestKeys(ctx context.Context, columns []Column, descending bool, within ...sharing.Range) ([]int64, error) {
	return d.endKeys(ctx, columns, !descending, 1, within)
}

// endKeys returns up to n keys from one end of each range in each column.
func (d *Database) endKeys(ctx context.Context, columns []Column, top bool, n int, within []sharing.Range) ([]int64, error) {
	lows, highs := make([]int64, len(within)), make([]int64, len(within))
	for i, r := range within {
		lows[i], highs[i] = r.Min, r.Max
	}
	order := "ASC"
	if top {
		order = "DESC"
	}
	return d.keys(ctx, columns, func(c Column) string {
		return fmt.Sprintf(`SELECT key::int8 FROM unnest($1::int8[], $2::int8[]) r (lo, hi),
			LATERAL (SELECT t.%[2]s FROM %[1]s t WHERE t.%[2]s BETWEEN r.lo AND r.hi ORDER BY 1 %[3]s LIMIT %[4]d) k (key)`, c.Table, c.Name, order, n)
	}, lows, highs)
}

func (d *Database) keys(ctx context.Context, columns []Column, query func(Column) string, args ...any) (keys []int64, err error) {
	if len(columns) == 0 {
		return nil, nil
	}
	err = d.read(ctx, func(b *pgx.Batch) {
		for _, c := range columns {
			b.Queue(query(c), args...).Query(func(rows pgx.Rows) (err error) {
				keys, err = pgx.AppendRows(keys, rows, pgx.RowTo[int64])
				return err
			})
		}
	})
	return keys, err
}

// sampledKeys is how many keys Duplicates takes from each end of a range.
const sampledKeys = 20

// Keyed is the columns that one sequence feeds in one database.
type Keyed struct {
	*Database
	Columns []Column
}

// Duplicate is a key that two databases have.
type Duplicate struct {
	Key  int64
	A, B *Database
}

// Duplicates looks for keys that two of the databases have, and returns one for
// each pair that it finds. Two runs of keys overlap at an end of one of them, so
// it tries the keys at both ends of each table and of each of the given ranges.
// Tables that logical replication fills are meant to have others' keys.
func Duplicates(ctx context.Context, all []Keyed, ranges []sharing.Range) (found []Duplicate, _ error) {
	if len(all) < 2 {
		return nil, nil
	}
	own := func(k Keyed) []Column {
		return slices.DeleteFunc(slices.Clone(k.Columns), func(c Column) bool { return c.Subscribed })
	}
	var sample []int64
	for _, k := range all {
		for _, top := range []bool{false, true} {
			keys, err := k.endKeys(ctx, own(k), top, sampledKeys, append([]sharing.Range{Everything}, ranges...))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", k.Address, err)
			}
			sample = append(sample, keys...)
		}
	}
	if len(sample) == 0 {
		return nil, nil
	}
	holders := map[int64]*Database{}
	for _, k := range all {
		keys, err := k.keys(ctx, own(k), func(c Column) string {
			return fmt.Sprintf("SELECT DISTINCT t.%[2]s::int8 FROM %[1]s t WHERE t.%[2]s = ANY ($1::int8[]) ORDER BY 1", c.Table, c.Name)
		}, sample)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.Address, err)
		}
		for _, key := range keys {
			first := holders[key]
			if first == nil {
				holders[key] = k.Database
			} else if first != k.Database && !slices.ContainsFunc(found, func(d Duplicate) bool { return d.A == first && d.B == k.Database }) {
				found = append(found, Duplicate{key, first, k.Database})
			}
		}
	}
	return found, nil
}
