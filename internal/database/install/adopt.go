package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// Adoption says what Adopt takes over.
type Adoption struct {
	Names []string // as in SQL; none means every sequence that no extension owns
	Force bool     // go on even though some statements will fail afterwards
}

// Adopt moves sequences into the store. It checks them all before it changes
// anything. On one that is adopted already, it repairs whatever has drifted.
func (d *Database) Adopt(ctx context.Context, store *sqlclient.Client, a Adoption) error {
	return untilDone(func() error { return d.adoptAll(ctx, store, a) })
}

func (d *Database) adoptAll(ctx context.Context, store *sqlclient.Client, a Adoption) error {
	natives, owner, err := d.selection(ctx, a.Names, func(n *native) bool { return !n.extension || n.listed() })
	if err != nil {
		return err
	}
	if len(natives) == 0 {
		d.say("the database has no sequences")
		return nil
	}
	b, err := d.bind(ctx, store)
	if err != nil {
		return err
	}
	if err := d.checkAdopter(ctx, b); err != nil {
		return err
	}
	if err := findInStore(ctx, store, natives); err != nil {
		return err
	}
	if err := d.checkAdoption(ctx, store, natives, a.Force); err != nil {
		return err
	}
	drifts, err := d.drifts(ctx, natives)
	if err != nil {
		return err
	}
	for _, n := range natives {
		if n.isIdentity != "" {
			d.say("%s", n.identityLosses())
		}
	}
	if err := d.restorePrivileges(ctx, owner); err != nil {
		return err
	}
	if d.opts.DryRun {
		return d.forEach(ctx, store, "checking", natives, func(d *Database, store *sqlclient.Client, n *native) error {
			return d.describeAdoption(ctx, store, n, drifts[n])
		})
	}
	if err := d.announce(ctx, store, b, natives, owner); err != nil {
		return err
	}
	return d.forEach(ctx, store, "adopting", natives, func(d *Database, store *sqlclient.Client, n *native) error {
		again := n.held
		if !again || len(drifts[n]) > 0 || !n.noted {
			if err := d.adopt(ctx, store, b, n, owner); err != nil {
				return err
			}
		}
		if again {
			d.sayDrift("repaired", n, drifts[n])
		} else {
			d.say("adopted %s at %d", n.Name, n.Last)
		}
		return nil
	})
}

func (d *Database) sayDrift(verb string, n *native, drift []string) {
	if len(drift) == 0 {
		d.say("%s is adopted already", n.Name)
	}
	for _, what := range drift {
		d.say("%s %s: %s", verb, n.Name, what)
	}
}

func (d *Database) describeAdoption(ctx context.Context, store *sqlclient.Client, n *native, drift []string) error {
	return d.look(ctx, "checking "+n.Name.String(), func() error {
		if n.held {
			d.sayDrift("would repair", n, drift)
			return d.compatible(ctx, store, n)
		}
		users, err := d.astray(ctx, n)
		if err != nil {
			return err
		}
		if n.ours != nil {
			d.say("would adopt %s, now at %d, joining the %s sequence that seqwire has", n.Name, n.Last, n.ours.Kind)
		} else {
			d.say("would adopt %s, now at %d", n.Name, n.Last)
		}
		if n.isIdentity != "" {
			d.say("  would replace the identity of %s.%s with a default", n.table, n.column)
		}
		for _, u := range users {
			d.say("  would set the default of %s to %s", u.Name, u.Default)
		}
		return nil
	})
}

// announce creates the store's sequences and lists the native ones for proxies.
// The database still owns them afterwards.
func (d *Database) announce(ctx context.Context, store *sqlclient.Client, b binding, natives []*native, owner string) error {
	err := d.forEach(ctx, store, "creating in seqwire", natives, func(_ *Database, store *sqlclient.Client, n *native) error {
		if n.ours == nil {
			created := n.Sequence
			created.Name = n.store
			if err := store.Create(ctx, created); err != nil {
				return err
			}
		}
		// An identity is noted once it has been replaced, under its new OID. The
		// callback is tried on the first sequence, and so must reach that.
		if n.isIdentity != "" && n != natives[0] {
			return nil
		}
		return b.noteAdoption(ctx, store, n.adoption())
	})
	if err != nil {
		return err
	}
	// Another shard may have been first to create one.
	if err := findInStore(ctx, store, natives); err != nil {
		return err
	}
	// A callback to some other seqwire would be found out only by failing inserts.
	err = d.ask(ctx, "SELECT "+natives[0].store.Literal()+"::regclass::oid")
	if err != nil && !hasCode(err, codes.FeatureNotSupported) {
		return fmt.Errorf("the database's callback does not reach this seqwire; run seqwire install again: %w", err)
	}
	unlisted := slices.DeleteFunc(slices.Clone(natives), func(n *native) bool { return n.state == adopted && n.reachable })
	err = d.inBatches("listing", unlisted, func(batch []*native) error {
		return d.step(ctx, "listing the sequences", func() error {
			for _, n := range batch {
				if !n.reachable {
					if err := d.exec(ctx, fmt.Sprintf("GRANT SELECT, UPDATE ON SEQUENCE %s TO %s", n.Name, owner)); err != nil {
						return err
					}
				}
			}
			return d.list(ctx, batch, adopting)
		})
	})
	for _, n := range unlisted {
		n.state = adopting
	}
	// Proxies must reroute inline calls before the native ones start to fail.
	if err == nil && slices.ContainsFunc(natives, func(n *native) bool { return !n.held }) {
		err = sleep(ctx, leaseWait)
	}
	return err
}

func (d *Database) adopt(ctx context.Context, store *sqlclient.Client, b binding, n *native, owner string) error {
	if n.ours == nil {
		return fmt.Errorf("%s was dropped from seqwire meanwhile", n.store)
	}
	if n.isIdentity != "" {
		if err := d.dropIdentity(ctx, n); err != nil {
			return err
		}
		if err := b.noteAdoption(ctx, store, n.adoption()); err != nil {
			return err
		}
	}
	for {
		if err := d.repoint(ctx, n, func() ([]user, error) { return d.astray(ctx, n) }); err != nil {
			return err
		}
		err := d.stepOn(ctx, n, "adopting "+n.Name.String(), func() error {
			now, err := d.takeOver(ctx, store, n, owner)
			if err == nil {
				n.Last = now.Last
			}
			return err
		})
		if !errors.Is(err, errNewDefault) {
			return err
		}
	}
}

var errNewDefault = errors.New("a default was added meanwhile")

// takeOver is the one step that changes the owner. If it stops after the store
// has advanced, nothing has been drawn there, and the next run advances it again.
// It returns the sequence as it found it.
func (d *Database) takeOver(ctx context.Context, store *sqlclient.Client, n *native, owner string) (*native, error) {
	n, err := d.lockAfresh(ctx, n)
	if err != nil {
		return nil, err
	}
	users, err := d.users(ctx, n)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(users, func(u user) bool { return recall(u.Default, n.printed, toSeqwire) != u.Default }) {
		return nil, errNewDefault
	}
	if err := d.catchUp(ctx, store, n); err != nil {
		return nil, err
	}
	n.cycled, n.Cycle = n.cycled || n.Cycle, false
	statements := []string{n.redefine(), place(n.Name, n.End(), true)}
	if n.shadow == "" {
		if err := d.conn.QueryRow(ctx, "SELECT seqwire.shadow_name($1::oid)", n.oid).Scan(&n.shadow); err != nil {
			return nil, err
		}
		statements = append(statements,
			fmt.Sprintf("CREATE %s SEQUENCE IF NOT EXISTS %s MINVALUE -9223372036854775808 CYCLE", d.unlogged(), n.shadow),
			fmt.Sprintf("ALTER SEQUENCE %s OWNER TO %s", n.shadow, owner))
	}
	note, err := n.noteSQL(slices.ContainsFunc(users, func(u user) bool { return u.Owning && u.Default == n.ownDefault() }))
	if err != nil {
		return nil, err
	}
	return n, d.exec(ctx, append(statements, note, fmt.Sprintf("GRANT ALL ON SEQUENCE %s TO PUBLIC", n.shadow), d.unpublished(fmt.Sprintf(
		`UPDATE seqwire.adopted SET state = 'adopted', shadow = %s, kind = '%s', fence = '%d', increment = '%d', cycles = %t WHERE native = %d`,
		sqlparse.QuoteLiteral(n.shadow), n.ours.Kind, n.End(), n.Increment, n.cycled, n.oid)), makeMark(n))...)
}

// lockAfresh begins a step that changes the owner. It returns the sequence as it
// is under the lock, since a migration may have altered it.
func (d *Database) lockAfresh(ctx context.Context, n *native) (*native, error) {
	if err := d.lock(ctx, n); err != nil {
		return nil, err
	}
	return d.reload(ctx, n)
}

// catchUp takes the store's sequence out to a native one's limit, and forward to
// its position. The caller holds its lock.
func (d *Database) catchUp(ctx context.Context, store *sqlclient.Client, n *native) error {
	ours := n.ours
	if err := store.Refresh(ctx, ours); err != nil {
		return err
	}
	if err := d.compatible(ctx, store, n); err != nil {
		return err
	}
	if n.outgrows() {
		if err := store.Extend(ctx, n.store, n.Sequence); err != nil {
			return err
		}
	}
	// A daily sequence's Min is the first value of its day, which only moves on.
	if !n.parked() && (ours.Counts() || ours.Kind == kind.Daily && n.Last >= ours.Min) {
		position := n.Sequence
		position.Name = n.store
		return store.Advance(ctx, position)
	}
	return nil
}
