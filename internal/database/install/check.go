package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// compatible fails unless every value of the store's sequence will be one that
// the native sequence has not issued. It needs n's position.
func (d *Database) compatible(ctx context.Context, store *sqlclient.Client, n *native) error {
	ours := *n.ours
	if ours.Increment != n.Increment {
		return fmt.Errorf("%s has increment %d here and %d in seqwire; make them the same", n.Name, n.Increment, ours.Increment)
	}
	spent, used := n.Spent()
	if ours.Counts() {
		if ours.Cycle && !n.Cycle && !n.cycled {
			return fmt.Errorf("%s cycles in seqwire and not here, so it would repeat values", n.Name)
		}
		if used && !n.parked() && !n.outgrows() && n.Beyond(spent, ours.End()) {
			return fmt.Errorf("%s has reached %d here, which is past its limit of %d in seqwire", n.Name, spent, ours.End())
		}
		return d.fits(ctx, store, n)
	}
	if ours.Kind == kind.Keyed {
		return fmt.Errorf("%s is a keyed sequence in seqwire, which cannot be drawn from without a key; rename one of the two", n.Name)
	}
	if err := d.fits(ctx, store, n); err != nil || !used || n.held {
		return err
	}
	switch ours.Kind {
	case kind.Scrambled:
		return fmt.Errorf("%s has already issued values here, and the scrambled sequence in seqwire could issue them again", n.Name)
	case kind.Snowflake:
		earliest, _, err := store.SnowflakeBounds(ctx)
		if err != nil {
			return err
		}
		if spent >= earliest {
			return fmt.Errorf("%s has reached %d here, which is not safely below today's snowflakes", n.Name, spent)
		}
	}
	return nil
}

// checkAdoption refuses what would fail or go wrong afterwards. Whatever is wrong
// with the code that uses an adopted sequence, it may still be repaired.
func (d *Database) checkAdoption(ctx context.Context, store *sqlclient.Client, natives []*native, force bool) error {
	r := risks{d: d, force: force}
	fresh := slices.ContainsFunc(natives, func(n *native) bool { return !n.held })
	if err := d.ask(ctx, "SELECT 1"); err != nil && !hasCode(err, codes.FeatureNotSupported) {
		return fmt.Errorf("the database cannot call seqwire back: %w", err)
	} else if err != nil && fresh {
		r.add("the database cannot use dblink, so only INSERT ... VALUES through the proxy will get IDs, and not for the first seconds; make it available and install again")
	}
	code, err := d.code(ctx)
	if err != nil {
		return err
	}
	strays := findStrays(code)
	for _, s := range strays.computed {
		d.say("warning: %s calls %s on a name that it computes, which goes wrong on an adopted sequence; change it to seqwire.%[2]s", s.what, s.function)
	}
	for i, n := range natives {
		d.progress("checking", i, len(natives))
		switch {
		case n.ours == nil && n.held:
			r.problems = append(r.problems, missing(n))
		case n.ours != nil && !n.held:
			r.problems = append(r.problems, d.look(ctx, "checking "+n.Name.String(), func() error { return d.compatible(ctx, store, n) }))
			if n.atAFence() && !n.Cycle && n.Beyond(n.Last, n.ours.Last) {
				r.add("%s stands at a last possible value, as in a restored pg_dump of an adopted sequence, and would take seqwire's there too; setval it to the last value in use", n.Name)
			}
		}
		for _, s := range strays.of(n) {
			advice := fmt.Sprintf("%s on %s, which goes wrong while that is adopted; change it to seqwire.%s, which works before and after, or use seqwire delegate",
				s, n.Name, s.function)
			if s.view || n.held {
				d.say("warning: %s", advice)
			} else {
				r.add("%s", advice)
			}
		}
	}
	return errors.Join(r.problems...)
}

// risks collects reasons to refuse, which with force are only warnings.
type risks struct {
	d        *Database
	force    bool
	problems []error
}

func (r *risks) add(format string, args ...any) {
	if r.force {
		r.d.say("warning: "+format, args...)
	} else {
		r.problems = append(r.problems, fmt.Errorf(format+" (or go on with --force)", args...))
	}
}

// ask puts a query to seqwire over the database's callback.
func (d *Database) ask(ctx context.Context, query string) error {
	return d.look(ctx, "trying the callback", func() error {
		return d.exec(ctx, "SELECT seqwire.ask("+sqlparse.QuoteLiteral(query)+", false)")
	})
}

// missing is the error for an adopted sequence that the store does not have.
func missing(n *native) error {
	return fmt.Errorf("%s is adopted, but this seqwire has no sequence %s; restore it from a dump, or run seqwire release --last-value", n.Name, n.store)
}

// outgrows reports whether the store's limit should go out to the native one. A
// limit that an admin chose there stays, unless a migration has raised the native one.
func (n *native) outgrows() bool {
	ours, ends := n.ours, catalog.TypeRange(n.ours.Type)
	return ours.Counts() && !ours.Cycle && n.Beyond(n.End(), ours.End()) &&
		(ours.End() == ends.Min || ours.End() == ends.Max || n.held && n.Beyond(n.End(), n.fence))
}

// fits fails if the store's next values are too large for the sequence, or for a
// column that can hold the native sequence's.
func (d *Database) fits(ctx context.Context, store *sqlclient.Client, n *native) error {
	next, where := store.Highest(*n.ours), fmt.Sprintf("is a %s sequence in seqwire, with values", n.ours.Kind)
	if n.ours.Counts() {
		next, where = n.ours.Last, fmt.Sprintf("has reached %d in seqwire, so its values would be", n.ours.Last)
		if n.ours.Called && n.ours.Beyond(next+n.Increment, next) && !n.held {
			next += n.Increment
		}
	}
	if n.Beyond(next, n.End()) && !n.ours.Cycle {
		return fmt.Errorf("%s %s past its limit of %d here; make the sequence and its columns bigint or, if it is delegated, undelegate it", n.Name, where, n.End())
	}
	holds := func(typeName string, v int64) bool {
		return catalog.TypeRange(typeName).Contains(holders.Range{Min: v, Max: v})
	}
	if n.held || holds("smallint", next) {
		return nil
	}
	columns, err := catalog.ReadColumns(ctx, d.conn, n.oid)
	for _, c := range columns {
		if holds(c.Type, n.Last) && !holds(c.Type, next) {
			return fmt.Errorf("%s %s too large for %s, which is %s; make it bigint first", n.Name, where, c, c.Type)
		}
	}
	return err
}
