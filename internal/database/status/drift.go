package status

import (
	"context"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/inspect"
	"github.com/seqwire/seqwire/internal/database/install"
)

// reviewLockWait is how long a review keeps trying behind a migration's lock.
const reviewLockWait = 2 * time.Second

// checkDrift reports what migrations have done to a database's adoptions. It also
// marks as adopted the sequences whose rows the database has lost.
func (r *Report) checkDrift(ctx context.Context, opts Options, db *inspect.Catalog) (detached bool) {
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

func readReview(ctx context.Context, opts Options, catalog *inspect.Catalog) (review install.Review, _ error) {
	if !catalog.Installed {
		return review, nil
	}
	db, err := install.Open(ctx, catalog.Config(), install.Options{DryRun: true, LockWait: reviewLockWait})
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

// drawing returns an adopted sequence as it would be if it stood where the store's does.
func (s *sequence) drawing(m *member) (inspect.Native, delegate.Standing) {
	n := m.native
	n.Last, n.Called = s.shared.Last, s.shared.Called
	return n, delegate.Assess(m.db.Identity, n, m.columns, &sqlclient.Shared{})
}

// checkAdoptedKeys judges adopted sequences by the store's position, since their own is a fence.
func checkAdoptedKeys(s *sequence) {
	for _, m := range s.members {
		if !m.native.Adopted() || !s.exists() || !s.shared.Sequence().Counts() || s.shared.Cycle {
			continue
		}
		drawing := *m
		drawing.native, drawing.Standing = s.drawing(m)
		checkType(s, &drawing)
		if len(m.keys) == 0 {
			continue
		}
		key := m.keys[0]
		for _, k := range m.keys {
			if m.native.Beyond(k, key) {
				key = k
			}
		}
		if s.beyond(key) && !m.native.Beyond(key, m.native.End()) {
			s.find(m, KeyAhead, "run SELECT seqwire.setval("+m.native.Name.Literal()+", "+number(&key)+")",
				"a table has the key %d, which is above the sequence, and so will be issued again", key)
		}
	}
}
