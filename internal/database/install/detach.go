package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/sqlparse"
)

// standInMarker is the comment on the snowflake_id() that Detach leaves.
const standInMarker = marker + " A local stand-in made by seqwire detach, unfit for production."

// Detachment says how Detach treats a database.
type Detachment struct {
	Filter delegate.Filter // picks the sequences whose bounds may be a range
	Force  bool            // go on although it does not look like a copy
}

// Detach makes a copy of a database independent, with no help from seqwire. Each
// adopted or delegated sequence goes on natively above the keys in its tables, so
// from then on the copy's IDs overlap its original's.
func (d *Database) Detach(ctx context.Context, opts Detachment) error {
	owner, err := d.installedBy(ctx)
	if err != nil {
		return err
	}
	if owner != "" {
		if err := d.checkCopy(ctx, opts.Force); err != nil {
			return err
		}
		// First, so that whatever else fails, the copy cannot reach its original's store.
		if err := d.cutLoose(ctx, owner); err != nil {
			return err
		}
	} else {
		d.say("seqwire is not installed in this database, so only delegated sequences are detached")
	}
	db, err := catalog.OpenConfig(d.conn.Config())
	if err != nil {
		return err
	}
	defer db.Close()
	// The adopted come last: once native, they could be taken for delegated.
	err = d.detachDelegated(ctx, db, opts.Filter)
	if owner != "" {
		err = errors.Join(err, d.detachAdopted(ctx, db))
	}
	return err
}

func (d *Database) checkCopy(ctx context.Context, force bool) error {
	var original bool
	err := d.look(ctx, "identifying the database", func() error {
		// The first release's installation cannot tell, and a detached one has no store.
		err := d.conn.QueryRow(ctx, "SELECT to_regproc('seqwire.is_copy') IS NOT NULL").Scan(&original)
		if err != nil || !original {
			return err
		}
		return d.conn.QueryRow(ctx, "SELECT NOT seqwire.is_copy() AND seqwire.store_id() <> ''").Scan(&original)
	})
	if err == nil && original && !force {
		return errors.New("this is the database that seqwire was installed in, or a physical clone of it, and detached it would repeat other databases' IDs; " +
			"if it is a clone, go on with --force, and otherwise use seqwire release")
	}
	return err
}

// standIn puts a counter where a snowflake has its worker and sequence. %d is how
// many IDs one tick of the clock has.
const standIn = `
CREATE SEQUENCE IF NOT EXISTS seqwire.last_stand_in;
GRANT SELECT ON SEQUENCE seqwire.last_stand_in TO PUBLIC;
CREATE OR REPLACE FUNCTION public.snowflake_id() RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- A local stand-in, unfit for production: other databases may make the same IDs.
    RETURN public.snowflake_floor(clock_timestamp()) + nextval('seqwire.last_stand_in') %% %d;
END
$$;
CREATE OR REPLACE FUNCTION seqwire.store_id() RETURNS text LANGUAGE sql STABLE AS $$ SELECT ''::pg_catalog.text $$`

// cutLoose removes the callback and its credential, and replaces snowflake_id().
// Proxies stop supplying IDs once their guesses lapse.
func (d *Database) cutLoose(ctx context.Context, owner string) error {
	err := d.step(ctx, "removing the callback", func() error {
		var tick int64
		err := d.conn.QueryRow(ctx, `SELECT min(gap) FROM generate_series(0, 30) g,
			LATERAL (SELECT public.snowflake_floor(now() + 2 ^ g * interval '1 ms') - public.snowflake_floor(now())) s (gap) WHERE gap > 0`).Scan(&tick)
		if err != nil {
			return err
		}
		refusals, err := d.strings(ctx, `SELECT format('CREATE OR REPLACE FUNCTION seqwire.%I(%s) RETURNS %s LANGUAGE plpgsql STRICT AS %L',
			proname, pg_get_function_arguments(oid), pg_get_function_result(oid), $1::text)
			FROM pg_proc WHERE pronamespace = 'seqwire'::regnamespace AND proname IN ('ask', 'ask_all', 'ask_texts')`,
			`BEGIN RAISE feature_not_supported USING MESSAGE = 'this database is detached from seqwire', HINT = 'Run "seqwire install" to join it to one.'; END`)
		if err != nil {
			return err
		}
		return d.exec(ctx, slices.Concat([]string{dropServers, dropViews, "SET LOCAL ROLE " + owner}, refusals, []string{fmt.Sprintf(standIn, tick),
			"COMMENT ON FUNCTION public.snowflake_id() IS " + sqlparse.QuoteLiteral(standInMarker)})...)
	})
	if err == nil {
		d.say("%s the callback, and snowflake_id() is a local stand-in, unfit for production", d.would("removed", "remove"))
	}
	return err
}

func (d *Database) would(did, do string) string {
	if d.opts.DryRun {
		return "would " + do
	}
	return did
}

func (d *Database) detachAdopted(ctx context.Context, db *catalog.Database) error {
	natives, _, err := d.selection(ctx, nil, (*native).listed)
	if err == nil && !d.opts.DryRun {
		err = d.beginRelease(ctx, natives)
	}
	if err != nil {
		return err
	}
	return d.forEach(ctx, nil, "detaching", natives, func(d *Database, _ *sqlclient.Client, n *native) error {
		used, err := keysOf(ctx, db, n.oid, n.Increment)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		resume := after(n.Sequence, used, sqlclient.Sequence{Last: n.Start})
		// The mark is read under the lock, and covers what was drawn after the keys were read.
		resumption := func(n *native) (sqlclient.Sequence, error) {
			past, err := d.pastMark(ctx, n, resume)
			if err != nil {
				return past, err
			}
			return n.resumeAfter(past)
		}
		if d.opts.DryRun {
			err = d.look(ctx, "reading what the database has drawn", func() (err error) {
				resume, err = resumption(n)
				return err
			})
		} else {
			err = d.release(ctx, n, resumption)
			resume = n.Sequence
		}
		if err == nil {
			d.say("%s %s at %d", d.would("detached", "detach"), n.Name, resume.Last)
		}
		return err
	})
}

// keysOf returns the furthest key of each column that a sequence feeds.
func keysOf(ctx context.Context, db *catalog.Database, oid uint32, increment int64) ([]int64, error) {
	columns, err := db.Columns(ctx, oid)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(columns, func(c catalog.Column) bool { return !c.Foreign && !c.Readable }); i >= 0 {
		return nil, fmt.Errorf("this role cannot read all the keys in %s", columns[i])
	}
	return db.FurthestKeys(ctx, catalog.Searchable(columns, true), increment < 0, catalog.Everything)
}

// after returns a position that is at least from, and past every value in use.
func after(seq sqlclient.Sequence, used []int64, from sqlclient.Sequence) sqlclient.Sequence {
	for _, v := range used {
		if !seq.Beyond(from.Last, v) {
			from.Last, from.Called = v, true
		}
	}
	return from
}

// mayBeARange judges a sequence without the store's record. A range stops short of
// its type's end. So does an application's own limit, but that is mostly all nines.
func mayBeARange(n catalog.Native) bool {
	ends := catalog.TypeRange(n.Type)
	near, far := n.Min, n.Max
	if n.Increment < 0 {
		near, far = far, near
	}
	if delegate.Unfit(n) != "" || far == ends.Min || far == ends.Max {
		return false
	}
	digits := func(v int64) string { return strings.TrimPrefix(strconv.FormatInt(v, 10), "-") }
	return strings.Trim(digits(far), "9") != "" || strings.TrimRight(digits(near), "0") != "1" && near != 0
}

func (d *Database) detachDelegated(ctx context.Context, db *catalog.Database, filter delegate.Filter) error {
	cat, err := db.Look(ctx)
	if err != nil {
		return err
	}
	var ranged []*native
	for _, n := range cat.Sequences {
		if mayBeARange(n) && filter.Allows(n.Name) {
			ranged = append(ranged, &native{Sequence: n.Sequence, oid: n.OID})
		}
	}
	return d.forEach(ctx, nil, "detaching", ranged, func(d *Database, _ *sqlclient.Client, n *native) error {
		used, err := keysOf(ctx, db, n.oid, n.Increment)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		bounds := holders.Range{Min: n.Min, Max: n.Max}
		// A bound of 1 or -1 is PostgreSQL's own.
		n.Min, n.Max, n.Start = min(n.Min, 1), catalog.TypeRange(n.Type).Max, min(n.Min, 1)
		if n.Increment < 0 {
			n.Min, n.Max, n.Start = catalog.TypeRange(n.Type).Min, max(bounds.Max, -1), max(bounds.Max, -1)
		}
		err = d.step(ctx, "detaching "+n.Name.String(), func() error {
			if err := d.lock(ctx, n); err != nil {
				return err
			}
			n.Sequence = after(n.Sequence, used, n.Sequence)
			// In a string, so that a proxy does not reroute it.
			return d.exec(ctx, n.redefine(), "DO "+sqlparse.QuoteLiteral(fmt.Sprintf("BEGIN PERFORM setval(%s, '%d', %t); END", n.Name.Literal(), n.Last, n.Called)))
		})
		if err == nil {
			d.say("%s %s at %d, taking %s for a delegated range", d.would("detached", "detach"), n.Name, n.Last, bounds)
		}
		return err
	})
}
