package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Code is a function, view, rule, default or constraint of the user's, as text.
type Code struct {
	What    string
	Source  string
	View    bool
	Default bool
}

// 1574 to 1576 and 1765 are the OIDs of nextval, currval and setval. Other trees are not printed,
// because that may lock their tables.
const code = `
SELECT 'function ' || p.oid::regprocedure, CASE p.prosrc WHEN '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END, false, false
FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
WHERE l.lanname NOT IN ('c', 'internal') AND n.nspname !~ '^(pg_|information_schema$|seqwire$)'
  AND (n.nspname <> 'public' OR proname !~ '^(snowflake_[a-z]+|nextval|nextlabel)$')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
UNION ALL
SELECT replace(pg_describe_object('pg_rewrite'::regclass, oid, 0), 'rule _RETURN on ', ''), pg_get_ruledef(oid), ev_type = '1', false
FROM pg_rewrite WHERE oid >= 16384 AND ev_action::text ~ ':funcid (157[456]|1765) '
UNION ALL
SELECT pg_describe_object('pg_attrdef'::regclass, oid, 0), pg_get_expr(adbin, adrelid), false, true
FROM pg_attrdef f WHERE adbin::text ~ ':funcid (157[456]|1765) ' AND (adbin::text ~ 'FUNCEXPR.*:consttype (25|1043) ' OR EXISTS (
    SELECT FROM pg_depend JOIN pg_sequence ON seqrelid = refobjid WHERE classid = 'pg_attrdef'::regclass AND objid = f.oid AND seqmin = seqmax - 1))
UNION ALL
SELECT 'the default of domain ' || oid::regtype, pg_get_expr(typdefaultbin, 0), false, true FROM pg_type WHERE typdefaultbin IS NOT NULL
UNION ALL
SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), pg_get_constraintdef(oid), false, false FROM pg_constraint WHERE conbin::text ~ ':funcid (157[456]|1765) '
ORDER BY 1`

// Code returns all that may call the native nextval, currval or setval, but for a default
// that only does so on a constant sequence which is no handle.
func (d *Database) Code(ctx context.Context) ([]Code, error) {
	return collect(ctx, d, pgx.RowToStructByPos[Code], code)
}
