package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// drifts says, of each sequence that the store owns, what Adopt would repair. It
// needs their positions.
func (d *Database) drifts(ctx context.Context, natives []*native) (map[*native][]string, error) {
	drifts := map[*native][]string{}
	held := slices.DeleteFunc(slices.Clone(natives), func(n *native) bool { return !n.held })
	return drifts, d.inBatches("checking what is adopted", held, func(batch []*native) error {
		return d.look(ctx, "checking what is adopted", func() error {
			for _, n := range batch {
				astray, err := d.astray(ctx, n)
				if err != nil {
					return err
				}
				drifts[n] = n.drift(astray)
			}
			return nil
		})
	})
}

func (n *native) drift(astray []user) (all []string) {
	add := func(drifted bool, format string, args ...any) {
		if drifted {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	retyped := n.Type != n.declaredType
	add(n.state == "", "seqwire.adopted has lost its row")
	add(n.state == releasing, "a release was interrupted")
	add(n.shadow == "", "its shadow in schema seqwire was dropped")
	add(retyped, "it is %s, and its column has become %s", n.declaredType, n.Type)
	add(!retyped && (n.fence != n.End() || n.increment != n.Increment), "its limit or its increment was altered")
	add(!retyped && (n.Last != n.End() || !n.Called || n.Cycle), "its fence is lifted, so a native nextval could repeat an ID")
	add(!n.reachable, "the role that installed seqwire has lost its privileges on it")
	add(n.state != "" && n.shadow != "" && !n.shadowOpen, "roles have lost their privileges on its shadow")
	for _, u := range astray {
		add(true, "the default of %s is not %s", u.Name, u.Default)
	}
	if n.ours != nil {
		add(n.outgrows(), "its limit is %d here and %d in seqwire", n.End(), n.ours.End())
		add(n.ours.Increment != n.Increment, "its increment is %d here and %d in seqwire", n.Increment, n.ours.Increment)
	}
	return all
}

// lostPrivileges reports whether roles lack something that Install granted them.
func (d *Database) lostPrivileges(ctx context.Context) (lost bool, _ error) {
	err := d.conn.QueryRow(ctx, `SELECT NOT has_schema_privilege('public', 'seqwire', 'USAGE')
		OR EXISTS (SELECT FROM pg_proc WHERE NOT has_function_privilege('public', oid, 'EXECUTE')
		           AND pronamespace = 'seqwire'::regnamespace AND proname <> ALL ($1::text[]))
		OR EXISTS (SELECT FROM pg_class WHERE relnamespace = 'seqwire'::regnamespace AND CASE
		           WHEN relname ~ '^(adopted|sequences|defaults|run_.*|held_seal|last_change|last_other)$' THEN NOT has_table_privilege('public', oid, 'SELECT')
		                OR relname IN ('run_at', 'last_other') AND NOT has_table_privilege('public', oid, 'UPDATE') END)`,
		ownerFunctions).Scan(&lost)
	return lost, err
}

const lostPrivileges = "roles have lost their privileges on schema seqwire or on what is in it"

func (d *Database) restorePrivileges(ctx context.Context, owner string) error {
	var lost bool
	err := d.step(ctx, "granting what seqwire install did", func() (err error) {
		lost, err = d.lostPrivileges(ctx)
		if err != nil || !lost {
			return err
		}
		if err := d.exec(ctx, "SET LOCAL ROLE "+owner); err != nil {
			return err
		}
		return d.setPrivileges(ctx)
	})
	switch {
	case err != nil && lost:
		return fmt.Errorf("%s; run seqwire install again: %w", lostPrivileges, err)
	case lost && d.opts.DryRun:
		d.say("would repair: %s", lostPrivileges)
	case lost:
		d.say("repaired: %s", lostPrivileges)
	}
	return err
}

// Review is what is wrong with an installation.
type Review struct {
	Adopted map[uint32]sqlclient.Name // the names in seqwire, by OID; it includes those that have lost their rows
	Drift   []Problem                 // Adopt repairs these
	Calls   []Problem                 // of native functions, which go wrong
	StandIn bool                      // Detach has replaced snowflake_id()
}

// Problem is one thing that is wrong.
type Problem struct {
	Sequence sqlclient.Name // the zero Name if it is the whole database's
	Text     string
}

// Review changes nothing, and needs only to read the adopted sequences. Its
// result is empty if seqwire is not installed.
func (d *Database) Review(ctx context.Context, store *sqlclient.Client) (r Review, _ error) {
	var installed, lost bool
	err := d.look(ctx, "reading the installation", func() error {
		err := d.conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'seqwire' AND `+ourSchema+`),
			EXISTS (SELECT FROM pg_proc WHERE proname = 'snowflake_id' AND obj_description(oid, 'pg_proc') = $2)`, marker, standInMarker).Scan(&installed, &r.StandIn)
		if err == nil && installed {
			lost, err = d.lostPrivileges(ctx)
		}
		return err
	})
	if err != nil || !installed || r.StandIn {
		return r, err
	}
	if lost {
		r.Drift = append(r.Drift, Problem{Text: lostPrivileges})
	}
	return r, d.reviewSequences(ctx, store, &r)
}

func (d *Database) reviewSequences(ctx context.Context, store *sqlclient.Client, r *Review) error {
	natives, err := d.sequences(ctx, nil)
	if err != nil {
		return err
	}
	natives = slices.DeleteFunc(natives, func(n *native) bool { return !n.listed() })
	r.Adopted = map[uint32]sqlclient.Name{}
	for _, n := range natives {
		r.Adopted[n.oid] = n.store
	}
	if err := d.readPositions(ctx, natives); err != nil || len(natives) == 0 {
		return err
	}
	if err := findInStore(ctx, store, natives); err != nil {
		return err
	}
	drifts, err := d.drifts(ctx, natives)
	if err != nil {
		return err
	}
	code, err := d.code(ctx)
	strays := findStrays(code)
	for _, n := range natives {
		if !n.held {
			drifts[n] = []string{"an adoption or a release was interrupted, and the database issues its values"}
		}
		if len(drifts[n]) > 0 {
			r.Drift = append(r.Drift, Problem{n.Name, strings.Join(drifts[n], "; ")})
		}
		for _, s := range strays.of(n) {
			r.Calls = append(r.Calls, Problem{n.Name, s.String() + " on it, which goes wrong while it is adopted"})
		}
	}
	return err
}
