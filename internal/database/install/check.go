package install

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// compatible fails unless every value of the store's sequence will be one that
// the native sequence has not issued. It needs n's position.
func compatible(ctx context.Context, store *sqlclient.Client, n *native, ours sqlclient.Sequence) error {
	if ours.Increment != n.Increment {
		return fmt.Errorf("%s has increment %d here and %d in seqwire; make them the same", n.Name, n.Increment, ours.Increment)
	}
	spent, used := n.Spent()
	if ours.Counts() {
		if ours.Cycle && !n.Cycle && !n.cycled {
			return fmt.Errorf("%s cycles in seqwire and not here, so it would repeat values", n.Name)
		}
		if used && !n.parked() && n.Beyond(spent, ours.End()) {
			return fmt.Errorf("%s has reached %d here, which is past its limit of %d in seqwire", n.Name, spent, ours.End())
		}
		return nil
	}
	if ours.Kind == kind.Keyed {
		return fmt.Errorf("%s is a keyed sequence in seqwire, which cannot be drawn from without a key; rename one of the two", n.Name)
	}
	if store.Highest(ours) > n.Max {
		return fmt.Errorf("%s is a %s sequence in seqwire, with values above its MAXVALUE of %d here; make the sequence and its columns bigint",
			n.Name, ours.Kind, n.Max)
	}
	if !used || n.shadow != "" {
		return nil
	}
	switch ours.Kind {
	case kind.Scrambled:
		return fmt.Errorf("%s has already issued values here, and the scrambled sequence in seqwire could issue them again", n.Name)
	case kind.Snowflake:
		earliest, _, err := store.Snowflakes(ctx)
		if err != nil {
			return err
		}
		if spent >= earliest {
			return fmt.Errorf("%s has reached %d here, which is not safely below today's snowflakes", n.Name, spent)
		}
	}
	return nil
}

// A stray is something that seems to call the native nextval on a sequence, and
// that adopt cannot repoint. Once the sequence is fenced, that call fails.
type stray struct {
	What   string
	Source string
	Fatal  bool // inserts run it
}

// strays returns every function, view, rule and late-bound default that calls nextval.
func (d *Database) strays(ctx context.Context) ([]stray, error) {
	rows, _ := d.conn.Query(ctx, `SELECT * FROM (
			SELECT 'function ' || p.oid::regprocedure, pg_get_functiondef(p.oid), p.oid IN (SELECT tgfoid FROM pg_trigger)
			FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
			WHERE p.prokind IN ('f', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema', 'seqwire')
			UNION ALL
			SELECT replace(pg_describe_object('pg_rewrite'::regclass, r.oid, 0), 'rule _RETURN on ', ''), pg_get_ruledef(r.oid), r.ev_type <> '1'
			FROM pg_rewrite r WHERE r.ev_action::text LIKE '%:funcid ' || 'nextval(regclass)'::regprocedure::oid || ' %'
			UNION ALL
			SELECT pg_describe_object('pg_attrdef'::regclass, f.oid, 0), pg_get_expr(f.adbin, f.adrelid), true
			FROM pg_attrdef f WHERE f.adbin::text LIKE '%:funcid ' || 'regclass(text)'::regprocedure::oid || ' %'
		) s (what, source, fatal) WHERE source ILIKE '%nextval%' ORDER BY 1`) // CollectRows has the error
	return pgx.CollectRows(rows, pgx.RowToStructByPos[stray])
}

// calls reports whether the source has a native nextval whose argument is the name.
func (s stray) calls(name sqlclient.Name) bool {
	source := strings.ToLower(strings.ReplaceAll(s.Source, `"`, ""))
	for {
		before, after, found := strings.Cut(source, "nextval")
		if !found {
			return false
		}
		source = after
		argument, _, _ := strings.Cut(strings.TrimLeft(after, " \t\r\n('"), "'")
		if strings.HasSuffix(before, "seqwire.") {
			continue
		}
		if argument == strings.ToLower(name.Name) || argument == strings.ToLower(name.Schema+"."+name.Name) {
			return true
		}
	}
}
