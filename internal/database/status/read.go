package status

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

const (
	// A sequence that is being moved, or that a migration has locked, is read again.
	readTries = 10
	readPause = 100 * time.Millisecond

	// leastRateWindow keeps a range that was just given from seeming to last seconds.
	leastRateWindow = time.Minute
)

var errMoving = errors.New("it keeps changing")

// sequence is all that is known of one name in seqwire.
type sequence struct {
	opts     Options
	shared   *sqlclient.Shared // has only its name if seqwire has no such sequence
	members  []*member         // in the databases that were given
	findings []Finding

	duplicates []catalog.Duplicate
}

// member is a native sequence.
type member struct {
	db     *catalog.Catalog
	native catalog.Native
	delegate.Standing
	hasRanges bool   // its database has some, of any sequence
	drawn     *int64 // the furthest value that an adopter has taken, if that is known
	columns   []catalog.Column
	keys      []int64 // the furthest in its tables, and in each database's range
}

// group returns the sequences of the databases or, with none given, all that the store remembers.
func (r *Report) group(directory *delegate.Directory, catalogs []*catalog.Catalog, opts Options) map[sqlclient.Name]*sequence {
	all := map[sqlclient.Name]*sequence{}
	named := func(name sqlclient.Name) *sequence {
		if all[name] == nil {
			all[name] = &sequence{opts: opts, shared: &sqlclient.Shared{Name: name}}
		}
		return all[name]
	}
	directory.Link(opts.App, catalogs...)
	for _, db := range catalogs {
		hasRanges := slices.ContainsFunc(directory.Listings, func(l sqlclient.Listing) bool { return l.ID == db.Identity.ID && l.Way == holders.Delegated })
		for _, n := range db.Sequences {
			if n.Extension || !opts.Filter.Allows(n.Name) {
				continue
			}
			name, m, err := directory.Member(db, n, opts.App)
			if err != nil {
				r.Findings = append(r.Findings, Finding{Unreadable, db.Address, "", err.Error(), "run seqwire status again with the right --app"})
				continue
			}
			s := named(name)
			s.members = append(s.members, &member{db: db, native: m.Native, hasRanges: hasRanges})
		}
	}
	for _, l := range directory.Listings {
		if len(opts.Databases) == 0 && opts.Filter.Allows(l.Native) && (opts.App == "" || opts.App == l.App) {
			named(l.Shared)
		}
	}
	return all
}

// exists reports whether seqwire has the sequence.
func (s *sequence) exists() bool { return s.shared.Increment != 0 }

// read gathers the facts. A member that cannot be read gives way to a finding.
func (s *sequence) read(ctx context.Context) {
	for try := 1; ; try++ {
		failed, err := s.readOnce(ctx)
		switch {
		case err == nil:
			return
		case (errors.Is(err, errMoving) || catalog.Busy(err)) && try < readTries:
			time.Sleep(readPause)
		case failed == nil:
			s.findings = append(s.findings, Finding{Unreadable, "", s.shared.Name.String(), err.Error(), "see the logs of seqwire and of the databases"})
			s.members = nil
			return
		default:
			if !errors.Is(err, catalog.ErrGone) {
				s.find(failed, Unreadable, "connect as its owner, or leave it out with --exclude", "%v", err)
			}
			s.members = slices.DeleteFunc(s.members, func(m *member) bool { return m == failed })
		}
	}
}

// readOnce reads keys before positions, and the record between two readings of
// each definition, so that traffic and moves make no false findings.
func (s *sequence) readOnce(ctx context.Context) (failed *member, err error) {
	if err := s.readShared(ctx); err != nil {
		return nil, err
	}
	within := []holders.Range{catalog.Everything}
	for _, u := range s.shared.Uses {
		if u.Range.Exists() {
			within = append(within, u.Range.Range)
		}
	}
	var keyed []catalog.Keyed
	for _, m := range s.members {
		m.columns, err = m.db.Columns(ctx, m.native.OID)
		if err == nil {
			m.keys, err = m.db.FurthestKeys(ctx, catalog.Searchable(m.columns, false), m.native.Increment < 0, within...)
		}
		if err != nil {
			return m, err
		}
		if !m.native.Cycle {
			keyed = append(keyed, catalog.Keyed{Database: m.db.Database, Columns: catalog.Searchable(m.columns, false)})
		}
	}
	s.duplicates, err = catalog.Duplicates(ctx, keyed, slices.Concat(within[1:], s.shared.Taken))
	if err != nil {
		return nil, err
	}
	if err := s.readShared(ctx); err != nil {
		return nil, err
	}
	for _, m := range s.members {
		before := m.native
		m.native, err = m.db.Read(ctx, before)
		if err == nil && !m.native.SameDefinition(before) {
			err = errMoving
		}
		if err != nil {
			return m, err
		}
		m.Standing = delegate.Assess(m.db.Identity, m.native, m.columns, s.shared)
	}
	return nil, nil
}

func (s *sequence) readShared(ctx context.Context) error {
	return s.opts.Seqwire.With(ctx, func(c *sqlclient.Client) error {
		shared, err := c.Shared(ctx, s.shared.Name)
		if shared != nil && err == nil {
			s.shared = shared
		}
		return err
	})
}
