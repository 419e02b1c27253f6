package status

import (
	"context"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/install"
)

// reviewLockWait is how long a review keeps trying behind a migration's lock.
const reviewLockWait = 2 * time.Second

// checkDrift reports what migrations have done to a database's adoptions. It also
// marks as adopted the sequences whose rows the database has lost.
func (r *Report) checkDrift(ctx context.Context, opts Options, db *catalog.Catalog) (detached bool) {
	add := func(kind Kind, sequence sqlclient.Name, problem, remedy string) {
		if sequence == (sqlclient.Name{}) {
			r.Findings = append(r.Findings, Finding{kind, db.Address, "", problem, remedy})
		} else if opts.Filter.Allows(sequence) {
			r.Findings = append(r.Findings, Finding{kind, db.Address, sequence.String(), problem, remedy})
		}
	}
	command := func(name string, args ...string) string {
		return shellLine(append([]string{"run", "seqwire", name, db.PublicURL, "--admin-url", opts.SeqwireURL}, args...))
	}
	review, err := readReview(ctx, opts, db)
	if err != nil {
		add(Unreadable, sqlclient.Name{}, err.Error(), "connect as the role that installed seqwire")
	}
	for i, n := range db.Sequences {
		if name, ok := review.Adopted[n.OID]; ok {
			db.Sequences[i].AdoptedAs = name
		}
	}
	for _, p := range review.Drift {
		name := "--all"
		if p.Sequence != (sqlclient.Name{}) {
			name = p.Sequence.String()
		}
		add(Drifted, p.Sequence, p.Text, command("adopt", name))
	}
	for _, p := range review.Calls {
		add(NativeCall, p.Sequence, p.Text, "call seqwire.nextval or seqwire.currval there")
	}
	if review.StandIn {
		add(Detached, sqlclient.Name{}, "it is detached, and its snowflake_id() is a stand-in, unfit for production", command("install"))
	}
	return review.StandIn
}

func readReview(ctx context.Context, opts Options, cat *catalog.Catalog) (review install.Review, _ error) {
	if !cat.Installed {
		return review, nil
	}
	db, err := install.Open(ctx, cat.Config(), install.Options{DryRun: true, LockWait: reviewLockWait})
	if err != nil {
		return review, err
	}
	defer db.Close(ctx)
	err = opts.Seqwire.With(ctx, func(c *sqlclient.Client) (err error) {
		review, err = db.Review(ctx, c)
		return err
	})
	return review, err
}
