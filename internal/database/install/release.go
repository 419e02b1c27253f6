package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// Handback says what Release hands back.
type Handback struct {
	Names []string // as in SQL; none means every adopted sequence
	// Last stands in for the store's position when the store is lost. The
	// sequence goes on after it, or after what the database has drawn if that is further.
	Last *int64
	// Delegate gives each sequence a range in the same step, of Range values or
	// with 0 of the usual size.
	Delegate bool
	Range    int64
}

// Release hands sequences back to the database, above every value issued. The
// store keeps its own, which other databases may share. It may be nil if
// h.Last is set. A sequence that fails does not stop the others.
func (d *Database) Release(ctx context.Context, store *sqlclient.Client, h Handback) error {
	return untilDone(func() error { return d.releaseAll(ctx, store, h) })
}

func (d *Database) releaseAll(ctx context.Context, store *sqlclient.Client, h Handback) error {
	natives, _, err := d.selection(ctx, h.Names, (*native).listed)
	if err != nil {
		return err
	}
	if len(natives) == 0 {
		d.say("no sequence is adopted")
	}
	natives = slices.DeleteFunc(natives, func(n *native) bool {
		if !n.listed() {
			d.say("%s is not adopted", n.Name)
		}
		return !n.listed()
	})
	b, err := d.checkReleaser(ctx, store, h.Delegate)
	if err == nil && h.Last == nil {
		err = findInStore(ctx, store, natives)
	}
	if err != nil {
		return err
	}
	refusals := d.forEach(ctx, store, "checking", natives, func(d *Database, store *sqlclient.Client, n *native) error {
		var resume sqlclient.Sequence
		err := d.look(ctx, "checking "+n.Name.String(), func() (err error) {
			resume, err = d.resumption(ctx, store, n, h.Last)
			return err
		})
		if err == nil && n.held && b.store != "" {
			err = d.checkSequences(ctx, store, []adoption{n.adoption()})
		}
		if err == nil && h.Delegate {
			err = checkDelegable(n)
		}
		if err == nil && d.opts.DryRun {
			d.say("would release %s at %d", n.Name, resume.Last)
		}
		n.refused = err != nil
		return err
	})
	ready := slices.DeleteFunc(natives, func(n *native) bool { return n.refused })
	if len(ready) == 0 || d.opts.DryRun {
		return refusals
	}
	if err := d.beginRelease(ctx, ready); err != nil {
		return err
	}
	// After this no running proxy draws for itself, so every draw holds the native lock.
	if err := sleep(ctx, leaseWait); err != nil {
		return err
	}
	err = d.forEach(ctx, store, "releasing", ready, func(d *Database, store *sqlclient.Client, n *native) error {
		// One whose clocks stood still may yet, but only from an earlier generation.
		if n.ours != nil {
			if err := store.NewGeneration(ctx, *n.ours); err != nil {
				return err
			}
		}
		if h.Delegate {
			return d.releaseToRange(ctx, store, b, n, h.Range)
		}
		if err := d.release(ctx, n, func(n *native) (sqlclient.Sequence, error) { return d.resumption(ctx, store, n, h.Last) }); err != nil {
			return err
		}
		d.say("released %s at %d", n.Name, n.Last)
		return d.warnOfOthers(ctx, store, b, n)
	})
	return errors.Join(refusals, err, d.noteNamesakes(ctx, store, b, ready))
}

func (d *Database) beginRelease(ctx context.Context, natives []*native) error {
	return d.inBatches("listing", natives, func(batch []*native) error {
		err := d.step(ctx, "announcing the release", func() error { return d.list(ctx, batch, releasing) })
		for _, n := range batch {
			n.state = releasing
		}
		return err
	})
}

// resumption returns the position at which the native sequence can safely go on.
// It needs n's position. last, if set, stands in for the store's.
func (d *Database) resumption(ctx context.Context, store *sqlclient.Client, n *native, last *int64) (resume sqlclient.Sequence, err error) {
	switch {
	case !n.held:
		return n.Sequence, nil
	case last != nil:
		resume.Last, resume.Called = *last, true
		if !n.cycled {
			resume, err = d.pastMark(ctx, n, resume)
		}
	case n.ours == nil:
		err = missing(n)
	default:
		err = store.Refresh(ctx, n.ours)
		if err == nil {
			resume, err = store.AsPlain(ctx, *n.ours)
		}
	}
	if err != nil {
		return resume, err
	}
	return n.resumeAfter(resume)
}

// resumeAfter returns a position, or the native one if that is further.
func (n *native) resumeAfter(resume sqlclient.Sequence) (sqlclient.Sequence, error) {
	// Someone set the native sequence, and no draw has passed that on yet.
	if !n.parked() && (n.Beyond(n.Last, resume.Last) || n.Last == resume.Last && n.Called) {
		resume = n.Sequence
	}
	if resume.Last < n.Min || resume.Last > n.Max {
		return resume, fmt.Errorf("%s would go on from %d, which is outside its range here (%d to %d); widen it first", n.Name, resume.Last, n.Min, n.Max)
	}
	return resume, nil
}

// release makes a sequence native. resumption is given it under its lock, and may
// change its bounds. Afterwards n is the sequence as released.
func (d *Database) release(ctx context.Context, n *native, resumption func(*native) (sqlclient.Sequence, error)) error {
	var now *native
	err := d.stepOn(ctx, n, "releasing "+n.Name.String(), func() (err error) {
		now, err = d.lockAfresh(ctx, n)
		if err != nil || !now.held {
			return err
		}
		resume, err := resumption(now)
		if err != nil {
			return err
		}
		now.Last, now.Called = resume.Last, resume.Called
		return d.handBack(ctx, now)
	})
	if err != nil {
		return err
	}
	*n = *now
	// An identity column's own default goes with the identity, in one step:
	// roles that insert there may have no privilege on the sequence.
	if n.wasIdentity != "" && n.isIdentity == "" && n.table != "" {
		reason := n.whyNoIdentity()
		if reason == "" {
			err := d.restoreIdentity(ctx, n)
			refusal, refused := errors.AsType[*pgconn.PgError](err)
			if err != nil && (!refused || !aboutTheSchema(refusal.Code)) {
				return err
			} else if err != nil {
				reason = refusal.Message
			}
		}
		if reason != "" {
			d.say("warning: %s.%s cannot be an identity again, as %s; it keeps its default, and a role that draws from %s needs USAGE on it",
				n.table, n.column, reason, n.Name)
		}
	}
	if err := d.repoint(ctx, n, func() ([]user, error) { return d.misdirected(ctx, n, toNative) }); err != nil {
		return err
	}
	return d.stepOn(ctx, n, "releasing "+n.Name.String(), func() error {
		return d.exec(ctx, d.unpublished(fmt.Sprintf("DELETE FROM seqwire.adopted WHERE native = %d", n.oid)))
	})
}

// aboutTheSchema reports whether an error would come again until a migration is
// run, as when a view depends on the sequence.
func aboutTheSchema(sqlstate string) bool {
	return slices.Contains([]string{"0A", "22", "2B", "42", "55"}, sqlstate[:2]) && sqlstate != "42501"
}

// handBack is the one step that changes the owner. The shadow is renamed and not
// dropped, because statements that a proxy prepared may still use it.
func (d *Database) handBack(ctx context.Context, n *native) error {
	if n.shadow != "" {
		var shadow uint32
		if err := d.conn.QueryRow(ctx, "SELECT $1::regclass::oid", n.shadow).Scan(&shadow); err != nil {
			return err
		}
		if err := d.exec(ctx, fmt.Sprintf("ALTER SEQUENCE %s RENAME TO retired_%d", n.shadow, shadow)); err != nil {
			return err
		}
	}
	n.Cycle, n.held, n.shadow = n.Cycle || n.cycled, false, ""
	return d.exec(ctx, d.unpublished(fmt.Sprintf("UPDATE seqwire.adopted SET shadow = NULL WHERE native = %d", n.oid)),
		n.redefine(), place(n.Name, n.Last, n.Called))
}
