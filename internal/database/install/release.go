package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

// Handback says what Release hands back.
type Handback struct {
	Names []string // as in SQL; none means every adopted sequence
	// Last stands in for the store's position when the store is lost. The
	// sequence goes on after it.
	Last *int64
}

// Release hands sequences back to the database, above every value issued. The
// store keeps its own, which other databases may share. It may be nil if
// h.Last is set.
func (d *Database) Release(ctx context.Context, store *sqlclient.Client, h Handback) error {
	natives, _, err := d.selection(ctx, h.Names, "c.oid IN (SELECT native FROM seqwire.adopted)")
	if err != nil {
		return err
	}
	if len(natives) == 0 {
		d.say("no sequence is adopted")
	}
	natives = slices.DeleteFunc(natives, func(n *native) bool {
		if n.state == "" {
			d.say("%s is not adopted", n.Name)
		}
		return n.state == ""
	})
	b, err := d.checkReleaser(ctx, store, natives)
	if err != nil {
		return err
	}
	var problems []error
	sources := make([]source, len(natives))
	for i, n := range natives {
		sources[i] = source{store: store, last: h.Last}
		if h.Last == nil {
			sources[i].ours, err = store.Find(ctx, n.store)
			if err != nil {
				return err
			}
		}
		if err := sqlclient.ReadPosition(ctx, d.conn, &n.Sequence); err != nil {
			return err
		}
		resume, err := sources[i].resumption(ctx, n)
		problems = append(problems, err)
		if err == nil && d.opts.DryRun {
			d.say("would release %s at %d", n.Name, resume.Last)
		}
	}
	if err := errors.Join(problems...); err != nil || d.opts.DryRun || len(natives) == 0 {
		return err
	}

	for _, n := range natives {
		if err := d.exec(ctx, fmt.Sprintf("UPDATE seqwire.adopted SET state = 'releasing' WHERE native = %d", n.oid)); err != nil {
			return err
		}
	}
	// After this no running proxy draws for itself, so every draw holds the native lock.
	if err := sleep(ctx, leaseWait); err != nil {
		return err
	}
	for i, n := range natives {
		// One whose clocks stood still may yet, but only from an earlier generation.
		if ours := sources[i].ours; ours != nil {
			if err := store.NewGeneration(ctx, *ours); err != nil {
				return err
			}
		}
		if err := d.release(ctx, n, sources[i]); err != nil {
			return err
		}
		if err := d.warnOfOthers(ctx, store, b, n); err != nil {
			return err
		}
	}
	return nil
}

// source is where an adopted sequence's position comes from.
type source struct {
	store *sqlclient.Client
	ours  *sqlclient.Sequence // nil if the store lacks it
	last  *int64              // overrides the store
}

// resumption returns the position at which the native sequence can safely go on.
// It needs n's position.
func (s source) resumption(ctx context.Context, n *native) (resume sqlclient.Sequence, err error) {
	switch {
	case n.shadow == "":
		return n.Sequence, nil
	case s.last != nil:
		resume.Last, resume.Called = *s.last, true
	case s.ours == nil:
		return resume, missing(n)
	default:
		if err := s.store.Refresh(ctx, s.ours); err != nil {
			return resume, err
		}
		resume, err = s.store.AsPlain(ctx, *s.ours)
		if err != nil {
			return resume, err
		}
	}
	// Someone set the native sequence, and no draw has passed that on yet.
	if !n.parked() && (n.Beyond(n.Last, resume.Last) || n.Last == resume.Last && n.Called) {
		return n.Sequence, nil
	}
	if resume.Last < n.Min || resume.Last > n.Max {
		return resume, fmt.Errorf("%s would go on from %d, which is outside its range here (%d to %d); widen it first", n.Name, resume.Last, n.Min, n.Max)
	}
	return resume, nil
}

func (d *Database) release(ctx context.Context, n *native, from source) error {
	var resume sqlclient.Sequence
	err := d.step(ctx, "releasing "+n.Name.String(), func() (err error) {
		if err := d.lock(ctx, n); err != nil {
			return err
		}
		resume, err = from.resumption(ctx, n)
		if err != nil || n.shadow == "" {
			return err
		}
		return d.handBack(ctx, n, resume)
	})
	if err != nil {
		return err
	}
	n, err = d.load(ctx, n.Name)
	if err != nil {
		return err
	}
	// An identity column's own default goes with the identity, in one step:
	// roles that insert there may have no privilege on the sequence.
	if n.wasIdentity != "" && n.isIdentity == "" && n.table != "" {
		if err := d.restoreIdentity(ctx, n); err != nil {
			return err
		}
	}
	if err := d.repoint(ctx, n, toNative); err != nil {
		return err
	}
	if err := d.exec(ctx, fmt.Sprintf("DELETE FROM seqwire.adopted WHERE native = %d", n.oid)); err != nil {
		return err
	}
	d.say("released %s at %d", n.Name, resume.Last)
	return nil
}

// handBack is the one step that changes the owner. The shadow is renamed and not
// dropped, because statements that a proxy prepared may still use it.
func (d *Database) handBack(ctx context.Context, n *native, resume sqlclient.Sequence) error {
	var shadow uint32
	if err := d.conn.QueryRow(ctx, "SELECT $1::regclass::oid", n.shadow).Scan(&shadow); err != nil {
		return err
	}
	statements := []string{
		fmt.Sprintf("ALTER SEQUENCE %s RENAME TO retired_%d", n.shadow, shadow),
		fmt.Sprintf("UPDATE seqwire.adopted SET shadow = NULL WHERE native = %d", n.oid),
	}
	if n.cycled {
		statements = append(statements, fmt.Sprintf("ALTER SEQUENCE %s CYCLE", n.Name))
	}
	return d.exec(ctx, append(statements, place(n.Name, resume.Last, resume.Called))...)
}
