package install

import (
	"context"
	"fmt"
	"strings"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// An identity column calls its sequence directly and cannot be pointed
// elsewhere. So for as long as it is adopted it is a column with a default and
// a sequence that it owns, as serial makes. DROP IDENTITY takes the sequence
// with it, so each way the sequence is replaced by a copy.

// dropIdentity turns n's identity column into one with a default.
func (d *Database) dropIdentity(ctx context.Context, n *native) error {
	return d.replace(ctx, n, func(column string) []string {
		return []string{
			column + " DROP IDENTITY",
			fmt.Sprintf("CREATE SEQUENCE %s AS %s %s", n.Name, n.Type, n.Options()),
			fmt.Sprintf("ALTER SEQUENCE %s OWNER TO %s", n.Name, n.owner),
			fmt.Sprintf("ALTER SEQUENCE %s OWNED BY %s.%s", n.Name, n.table, n.column),
			fmt.Sprintf("%s SET DEFAULT seqwire.identity_nextval(%s::regclass)", column, n.Name.Literal()),
		}
	})
}

// restoreIdentity is the reverse.
func (d *Database) restoreIdentity(ctx context.Context, n *native) error {
	generated := "BY DEFAULT"
	if n.wasIdentity == "a" {
		generated = "ALWAYS"
	}
	return d.replace(ctx, n, func(column string) []string {
		return []string{
			column + " DROP DEFAULT",
			fmt.Sprintf("DROP SEQUENCE %s", n.Name),
			fmt.Sprintf("%s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)", column, generated, n.Name, n.Options()),
		}
	})
}

// replace runs swap, which drops a sequence and makes another of its name, and
// carries over its position, privileges, comment, other users and row in
// seqwire.adopted. Afterwards n is the new sequence.
func (d *Database) replace(ctx context.Context, n *native, swap func(column string) []string) error {
	// Since PostgreSQL 17, partitions share their parent's identity.
	table, shared := "ONLY "+n.table, n.partitioned && d.version >= 170000
	if shared {
		table = n.table
	}
	var replaced *native
	tableFirst := false
	err := d.stepOn(ctx, n, fmt.Sprintf("changing the identity of %s.%s", n.table, n.column), func() error {
		// Look first: while the table is locked, every query here is a pause for the application.
		users, err := d.users(ctx, n)
		if err != nil {
			return err
		}
		// Inserts lock the table first, but a transaction that begins with
		// nextval locks the sequence first. Only the same order gets past each.
		tableFirst = !tableFirst
		if tableFirst {
			if err := d.exec(ctx, "LOCK TABLE "+table, hurry); err != nil {
				return err
			}
		}
		if err := d.lock(ctx, n); err != nil {
			return err
		}
		after, err := d.belongings(ctx, n)
		if err != nil {
			return err
		}
		var before []string
		for _, u := range users {
			if !u.Owning && (!shared || !u.Partition) {
				before, after = append(before, u.Alter+" DROP DEFAULT"), append(after, u.set(u.Default))
			}
		}
		if err := d.exec(ctx, append(before, swap(fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s", table, n.column))...)...); err != nil {
			return err
		}
		if err := d.revokeAll(ctx, n.Name); err != nil {
			return err
		}
		err = d.exec(ctx, append(after, place(n.Name, n.Last, n.Called),
			d.unpublished(fmt.Sprintf("UPDATE seqwire.adopted SET native = %s WHERE native = %d", n.Name.Literal(), n.oid)))...)
		if err == nil {
			replaced, err = d.reload(ctx, n)
		}
		return err
	})
	if err == nil {
		*n = *replaced
	}
	return err
}

// identityLosses is what adopt says before it takes an identity away.
func (n *native) identityLosses() string {
	losses := "ALTER COLUMN ... SET GENERATED, RESTART and DROP IDENTITY fail, OVERRIDING USER VALUE has no effect, and tools see a serial column"
	if n.isIdentity == "a" {
		losses = "GENERATED ALWAYS is not enforced, " + losses
	}
	return fmt.Sprintf("note: %s.%s gives up its identity until it is released: %s. seqwire delegate keeps an identity as it is.", n.table, n.column, losses)
}

// whyNoIdentity says what keeps n's column from being an identity again, if anything.
func (n *native) whyNoIdentity() string {
	switch {
	case !isInteger(n.columnType):
		return "its type is " + n.columnType
	case !n.notNull:
		return "it allows NULL"
	case n.columnDefault == otherDefault:
		return "it has another default"
	}
	return ""
}

func isInteger(typeName string) bool {
	return typeName == "smallint" || typeName == "integer" || typeName == "bigint"
}

// belongings returns statements that give a new sequence of n's name its
// privileges, persistence and comment.
func (d *Database) belongings(ctx context.Context, n *native) ([]string, error) {
	statements, err := d.strings(ctx, `
		SELECT format('GRANT %s ON SEQUENCE %s TO %s%s', privilege_type, oid::regclass,
		              CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_class, aclexplode(relacl) WHERE oid = $1 AND grantee <> relowner
		UNION ALL
		SELECT format('ALTER SEQUENCE %s SET UNLOGGED', oid::regclass) FROM pg_class WHERE oid = $1 AND relpersistence = 'u'`, n.oid)
	if n.Comment != "" {
		statements = append(statements, n.CommentSQL())
	}
	return statements, err
}

// revokeAll takes back what ALTER DEFAULT PRIVILEGES gave a new sequence.
func (d *Database) revokeAll(ctx context.Context, name sqlclient.Name) error {
	roles, err := d.strings(ctx, `SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
		FROM pg_class, aclexplode(relacl) WHERE oid = $1::regclass AND grantee <> relowner`, name.String())
	if err != nil || len(roles) == 0 {
		return err
	}
	return d.exec(ctx, fmt.Sprintf("REVOKE ALL ON SEQUENCE %s FROM %s", name, strings.Join(roles, ", ")))
}
