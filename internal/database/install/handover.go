package install

import (
	"context"
	"errors"
	"fmt"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// Between a plain release and a delegate, a database would issue values that the
// store gives to others. So a release can end in a range instead.

func checkDelegable(n *native) error {
	switch {
	case n.ours == nil:
		return missing(n)
	case !n.ours.Counts():
		return fmt.Errorf("%s is a %s sequence in seqwire, which has no ranges to give", n.Name, n.ours.Kind)
	case n.cycled || n.ours.Cycle:
		return fmt.Errorf("%s cycles, so its ranges would repeat", n.Name)
	}
	return nil
}

// releaseToRange notes the range in the store before the database has it, and
// again after, when an identity's sequence has a new OID.
func (d *Database) releaseToRange(ctx context.Context, store *sqlclient.Client, b binding, n *native, size int64) error {
	shared, err := store.Shared(ctx, n.store)
	if err != nil {
		return err
	}
	if shared == nil {
		return missing(n)
	}
	mine := func(u holders.Use) bool {
		return (b.database.Is(u.Database) || b.database.Succeeds(u.Database)) && (u.OID == n.oid || u.Schema == n.Name.Schema && u.Name == n.Name.Name)
	}
	var use holders.Use
	note := func() error {
		use.Database, use.Way, use.OID, use.Schema, use.Name = b.database, holders.Delegated, n.oid, n.Name.Schema, n.Name.Name
		return store.EditSharing(ctx, shared, func(r *holders.Record) error {
			r.Release(b.database)
			r.Remove(mine)
			r.Put(use)
			if r.Original == nil {
				r.Original = &use.Original
			}
			return nil
		})
	}
	for _, u := range shared.Uses {
		if u.Way == holders.Delegated && mine(u) {
			use = u
		}
	}
	if n.held {
		use = holders.Use{Original: holders.Bounds{Type: n.Type, Min: n.Min, Max: n.Max, Start: n.Start}}
		use.Offer, err = d.reserveRange(ctx, store, n, size)
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
		if err := note(); err != nil {
			return err
		}
	} else if !use.Offer.Covers(holders.Range{Min: n.Min, Max: n.Max}) {
		return fmt.Errorf("%s is not fully adopted; finish with seqwire release, and then run seqwire delegate", n.Name)
	}
	grant := use.Offer
	err = d.release(ctx, n, func(n *native) (sqlclient.Sequence, error) {
		if !n.parked() && !n.Beyond(grant.Start, n.Last) {
			return n.Sequence, errors.New("it was set meanwhile; run the command again")
		}
		n.Min, n.Max, n.Start = grant.Min, grant.Max, grant.Start
		return sqlclient.Sequence{Last: grant.Start}, nil
	})
	if err != nil {
		return err
	}
	use.Range, use.Offer = grant, holders.Grant{}
	if err := note(); err != nil {
		return err
	}
	d.say("delegated %s, with the range %s", n.Name, grant.Range)
	return nil
}

func (d *Database) reserveRange(ctx context.Context, store *sqlclient.Client, n *native, size int64) (holders.Grant, error) {
	var columns []catalog.Column
	err := d.look(ctx, "reading its columns", func() (err error) {
		columns, err = catalog.ReadColumns(ctx, d.conn, n.oid)
		if err != nil {
			return err
		}
		return d.catchUp(ctx, store, n)
	})
	if err != nil {
		return holders.Grant{}, err
	}
	shared, err := store.Shared(ctx, n.store)
	if err != nil || shared == nil {
		return holders.Grant{}, errors.Join(err, missing(n))
	}
	return delegate.FirstRange(ctx, store, shared, n.Sequence, columns, size)
}
