package install

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/sqlparse"
)

// A user is a column or a domain whose default names a sequence.
type user struct {
	Name      string // for messages
	Alter     string // ALTER up to the words SET DEFAULT
	Default   string
	Owning    bool // the column that owns the sequence
	Partition bool // that column in a partition of its table
}

// set returns a statement that sets the default. It is in a string so that the
// proxy does not reroute a nextval that is meant to be the native one.
func (u user) set(expression string) string {
	return "DO " + sqlparse.QuoteLiteral("BEGIN EXECUTE "+sqlparse.QuoteLiteral(u.Alter+" SET DEFAULT "+expression)+"; END")
}

func (d *Database) users(ctx context.Context, n *native) ([]user, error) {
	rows, _ := d.conn.Query(ctx, `
		SELECT format('%s.%I', a.attrelid::regclass, a.attname),
		       format('ALTER TABLE ONLY %s ALTER COLUMN %I', a.attrelid::regclass, a.attname), pg_get_expr(f.adbin, f.adrelid),
		       quote_ident(a.attname) = $3 AND a.attrelid::regclass::text = $2,
		       quote_ident(a.attname) = $3 AND $2 IN (SELECT relid::text FROM pg_partition_ancestors(a.attrelid) WHERE relid <> a.attrelid)
		FROM pg_attrdef f
		JOIN pg_attribute a ON a.attrelid = f.adrelid AND a.attnum = f.adnum
		JOIN pg_class c ON c.oid = f.adrelid AND c.relpersistence <> 't'
		WHERE f.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = $1)
		UNION ALL
		SELECT 'domain ' || oid::regtype, 'ALTER DOMAIN ' || oid::regtype, pg_get_expr(typdefaultbin, 0), false, false
		FROM pg_type
		WHERE oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_type'::regclass AND refclassid = 'pg_class'::regclass AND refobjid = $1)
		  AND typdefaultbin IS NOT NULL
		ORDER BY 1`, n.oid, n.table, n.column) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[user])
}

// expressionPart matches, in an expression as pg_get_expr prints it, a sequence
// function with a constant first argument, or else something to step over whole.
var expressionPart = regexp.MustCompile(
	`((?:seqwire\.)?(?:identity_)?(?:next|curr|set)val)\(('(?:[^']|'')*')::regclass|'(?:[^']|'')*'|"[^"]*"|[\w.$\x{80}-\x{10FFFF}]+`)

// recall renames the functions that an expression calls on one sequence, given
// as PostgreSQL prints a regclass.
func recall(expression, sequence string, rename func(function string) string) string {
	literal := "'" + strings.ReplaceAll(sequence, "'", "''") + "'"
	return expressionPart.ReplaceAllStringFunc(expression, func(part string) string {
		if match := expressionPart.FindStringSubmatch(part); match[2] == literal {
			return rename(match[1]) + part[len(match[1]):]
		}
		return part
	})
}

func toSeqwire(function string) string { return "seqwire." + strings.TrimPrefix(function, "seqwire.") }

func toNative(function string) string {
	return strings.TrimPrefix(strings.TrimPrefix(function, "seqwire."), "identity_")
}

// misdirected returns the users whose defaults rename would change, as changed.
func (d *Database) misdirected(ctx context.Context, n *native, rename func(string) string) ([]user, error) {
	all, err := d.users(ctx, n)
	var changed []user
	for _, u := range all {
		if expression := recall(u.Default, n.printed, rename); expression != u.Default {
			u.Default = expression
			changed = append(changed, u)
		}
	}
	return changed, err
}

// ownDefault is what the default of the column that owns an adopted sequence is.
func (n *native) ownDefault() string {
	function := "nextval"
	if n.wasIdentity != "" {
		function = "identity_nextval"
	}
	return fmt.Sprintf("seqwire.%s('%s'::regclass)", function, strings.ReplaceAll(n.printed, "'", "''"))
}

// bare returns the columns that should have n's own default and have none, with
// that default. Since PostgreSQL 17, partitions share their parent's identity.
func (d *Database) bare(ctx context.Context, n *native) ([]user, error) {
	partitions := n.wasIdentity != "" && n.partitioned && d.version >= 170000
	if !n.fed || n.isIdentity != "" || n.columnDefault == otherDefault || n.columnDefault != noDefault && !partitions {
		return nil, nil
	}
	rows, _ := d.conn.Query(ctx, `
		SELECT format('%s.%I', attrelid::regclass, attname), format('ALTER TABLE ONLY %s ALTER COLUMN %I', attrelid::regclass, attname),
		       $3::text, attrelid = $1::regclass, attrelid <> $1::regclass
		FROM pg_attribute
		WHERE attrelid IN (SELECT $1::regclass UNION SELECT relid FROM pg_partition_tree($1::regclass) WHERE $4)
		  AND quote_ident(attname) = $2 AND NOT atthasdef AND attidentity = ''
		ORDER BY 1`, n.table, n.column, n.ownDefault(), partitions || n.columnDefault == noDefault && n.wasIdentity == "") // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[user])
}

// astray returns the defaults that adopt must set.
func (d *Database) astray(ctx context.Context, n *native) ([]user, error) {
	users, err := d.misdirected(ctx, n, toSeqwire)
	if err != nil {
		return nil, err
	}
	bare, err := d.bare(ctx, n)
	return append(users, bare...), err
}

// repoint sets the defaults that find returns, one table at a time. Either form
// works while the database owns the sequence, so they need not change together.
func (d *Database) repoint(ctx context.Context, n *native, find func() ([]user, error)) error {
	var users []user
	err := d.look(ctx, "reading the defaults that use "+n.Name.String(), func() (err error) {
		users, err = find()
		return err
	})
	if err != nil {
		return err
	}
	for _, u := range users {
		err := d.stepOn(ctx, n, "changing the default of "+u.Name, func() error {
			return d.exec(ctx, u.set(u.Default))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
