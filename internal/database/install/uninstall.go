package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"
)

// dropViews makes every proxy take the database for one without seqwire.
const dropViews = "DROP VIEW IF EXISTS seqwire.sequences, seqwire.defaults"

// Uninstall removes all that Install made. It refuses while a sequence is
// adopted or anything of the user's depends on the functions. With force, it goes
// on although the body of a function calls them.
func (d *Database) Uninstall(ctx context.Context, force bool) error {
	owner, err := d.installedBy(ctx)
	if err != nil {
		return err
	}
	if owner == "" {
		d.say("seqwire is not installed in this database")
		return nil
	}
	if err := d.step(ctx, "reading the installation", func() error { return d.restoreMarkers(ctx) }); err != nil {
		return err
	}
	if err := d.checkUnused(ctx, force); err != nil {
		return err
	}
	err = d.step(ctx, "uninstalling", func() error {
		// Rehearse, so that a refusal leaves the views in place.
		if err := d.exec(ctx, "SAVEPOINT rehearsal", dropViews); err != nil {
			return err
		}
		if err := d.dropAll(ctx); err != nil {
			return err
		}
		return d.exec(ctx, "ROLLBACK TO rehearsal", dropViews)
	})
	if hasCode(err, codes.DependentObjectsStillExist) {
		return errors.Join(err, errors.New("change or drop what depends on it, and run the command again"))
	}
	if err != nil {
		return err
	}
	if d.opts.DryRun {
		d.say("would remove schema seqwire and the snowflake functions")
		return nil
	}
	// Proxies go on calling the functions until they miss the views.
	if err := sleep(ctx, leaseWait); err != nil {
		return err
	}
	err = d.step(ctx, "uninstalling", func() error {
		listed, err := d.strings(ctx, "SELECT native::text FROM seqwire.adopted JOIN pg_sequence ON seqrelid = native")
		if err != nil {
			return err
		}
		if len(listed) > 0 {
			return errOvertaken
		}
		return d.dropAll(ctx)
	})
	if err != nil {
		return err
	}
	d.say("removed schema seqwire and the snowflake functions")
	return nil
}

// checkUnused finds what PostgreSQL keeps no dependency for.
func (d *Database) checkUnused(ctx context.Context, force bool) error {
	natives, err := d.sequences(ctx, nil)
	if err != nil {
		return err
	}
	var names []string
	for _, n := range natives {
		if n.listed() {
			names = append(names, n.printed)
		}
	}
	if len(names) > 0 {
		return fmt.Errorf("still adopted: %s; run seqwire release first", strings.Join(names, ", "))
	}
	callers, err := d.callersOfOurs(ctx)
	r := risks{d: d, force: force}
	for _, caller := range callers {
		r.add("%s, which uninstall removes; change it first", caller)
	}
	return errors.Join(append(r.problems, err)...)
}

// dropAll never cascades, so that it cannot take a column's default with it.
func (d *Database) dropAll(ctx context.Context) error {
	statements, err := d.strings(ctx, `SELECT statement FROM (
			SELECT CASE WHEN proname IN ('require', 'require_writer', 'accept') THEN 3 ELSE 1 END, 'DROP FUNCTION ' || oid::regprocedure
			FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace
			   OR oid IN (SELECT to_regprocedure(f) FROM unnest($1::text[]) f) AND starts_with(obj_description(oid, 'pg_proc'), $2)
			UNION ALL
			SELECT 2, 'DROP DOMAIN IF EXISTS seqwire.usable, seqwire.settable, seqwire.fillable, seqwire.seqwire_deposit'
			UNION ALL
			SELECT 4, 'DROP SEQUENCE ' || oid::regclass FROM pg_class
			WHERE relnamespace = 'seqwire'::regnamespace AND relkind = 'S' AND relname ~ '^(last|mark|retired|run|held)_'
			UNION ALL
			SELECT 5, 'DROP TABLE seqwire.adopted; DROP SCHEMA seqwire'
			UNION ALL
			SELECT 6, 'DROP EXTENSION dblink' FROM pg_extension WHERE extname = 'dblink' AND extnamespace = to_regnamespace($3)
			UNION ALL
			SELECT 7, 'DROP SCHEMA IF EXISTS ' || $3
		) s (turn, statement) ORDER BY turn`, slices.Concat(publicFunctions, keyedFunctions), marker, dblinkSchema)
	if err != nil {
		return err
	}
	return d.exec(ctx, append([]string{dropTriggers, dropServers}, statements...)...)
}
