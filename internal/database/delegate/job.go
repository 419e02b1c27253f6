// Package delegate gives a database's own sequences ranges of seqwire's.
//
// The invariant: a native sequence's bounds are only ever set to values that
// were reserved in the store for that database alone, and its position only
// moves forward. PostgreSQL enforces the bounds. So any number of commands and
// managers may run at once, and be paused or killed at any point.
//
// A range is reserved, noted in the store as an offer, put in place by one
// statement, and then noted as held. Whoever finds an offer may complete it.
package delegate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/inspect"
	"github.com/seqwire/seqwire/internal/sequence/sharing"
)

// maxPasses bounds how often one try starts again because something changed under it.
const maxPasses = 5

// Options apply to every job.
type Options struct {
	Range  int64 // the size of a range, in values; 0 to choose one
	DryRun bool

	// ChaseKeys moves the shared sequence past any key in a database's tables.
	// Without it that is done only as a database joins, and later a stray key is
	// skipped when a range comes to hold it.
	ChaseKeys bool

	Report func(Event) // must be safe for concurrent use
}

// Event is something that was done to a native sequence, or a warning about it.
type Event struct {
	Database string
	Sequence sqlclient.Name
	Text     string
	Moved    bool // its bounds or its position were changed; otherwise Text is a warning
}

// Member is one database's part in a job.
type Member struct {
	DB     *inspect.Catalog
	Native inspect.Native
	App    string

	// Renamed says that the shared sequence has another name than this one.
	Renamed bool

	// After a try, these say how it stands. It is due for a range once fewer
	// than DueAt values are left. Err is nil if there is nothing more to do.
	Standing
	DueAt uint64
	Moves int
	Err   error

	listed bool           // the store was seen to have an entry for it
	former sqlclient.Name // another shared sequence, which it is to leave for this one

	columns []inspect.Column
	key     int64 // the furthest in its tables, mapped
	tries   int
}

func (m *Member) leaving() bool { return m.former != sqlclient.Name{} }

// ErrUnlisted reports that a job's name for the shared sequence is out of date.
var ErrUnlisted = errors.New("the sequence that it shared in seqwire was renamed or dropped meanwhile, or has let it go; run the command again")

// Sighting is the same sequence in a database that the job does not change.
type Sighting struct {
	Database sharing.Database
	Native   inspect.Native
	Stale    bool // the database has not answered since
}

// Job is one shared sequence, and the native ones that are to have ranges of it.
type Job struct {
	Name    sqlclient.Name
	Members []*Member
	Others  []Sighting // read before the try begins

	// Taken is set when a try finds values in use that others' ranges may hold.
	Taken bool

	warned map[string]bool
}

// Pending reports whether a later try may get what this one did not.
func Pending(err error) bool { return inspect.Busy(err) || errors.Is(err, errChanged) }

// Try does what it can without waiting long for a lock, and sets each member's
// Err. If one is Pending, it returns how long to pause before the next try.
func (j *Job) Try(ctx context.Context, s *Seqwire, opts Options) (pause time.Duration) {
	for _, m := range j.Members {
		m.Err = errChanged
	}
	for range maxPasses {
		members := slices.DeleteFunc(slices.Clone(j.Members), func(m *Member) bool { return m.Err != nil && !errors.Is(m.Err, errChanged) })
		if !slices.ContainsFunc(members, func(m *Member) bool { return m.Err != nil }) {
			break
		}
		for _, m := range members {
			m.Err = nil
		}
		err := s.With(ctx, func(c *sqlclient.Client) error {
			return (&pass{Job: j, Options: opts, client: c, members: slices.Clone(members), now: time.Now()}).run(ctx)
		})
		for _, m := range members {
			if m.Err == nil {
				m.Err = err
			}
		}
	}
	for _, m := range j.Members {
		if !Pending(m.Err) {
			m.tries = 0
			continue
		}
		_, rest := m.lockWait(m.tries)
		pause = max(pause, rest/2+rand.N(rest))
		m.tries++
	}
	return pause
}

// pass is one reading of the databases and the store, and what follows from it.
type pass struct {
	*Job
	Options
	client  *sqlclient.Client
	members []*Member // those that have not failed
	now     time.Time

	shared  *sqlclient.Shared
	created bool
	keys    []sharing.Range // single keys that a range must skip
}

func (p *pass) run(ctx context.Context) error {
	if err := p.read(ctx); err != nil {
		return err
	}
	if err := p.prepare(ctx); err != nil {
		return err
	}
	// Every range is reserved before any move, which may have to wait.
	furthestFirst(p.members)
	choices := map[*Member]choice{}
	p.each(func(m *Member) (err error) {
		choices[m], err = p.offer(ctx, m)
		return err
	})
	strayed := false
	p.each(func(m *Member) error {
		more, err := p.settle(ctx, m, choices[m])
		strayed = strayed || more
		return err
	})
	if strayed && len(p.Members) > 1 {
		return errChanged // the others must skip what it drew until it was moved
	}
	return nil
}

// each runs do for the members that are left, and drops those for which it fails.
func (p *pass) each(do func(*Member) error) {
	p.members = slices.DeleteFunc(p.members, func(m *Member) bool {
		m.Err = do(m)
		return m.Err != nil
	})
}

func (p *pass) assess(m *Member) {
	m.Standing = Assess(m.DB.Identity, m.Native, m.columns, p.shared)
}

// warn says each thing once for a job.
func (p *pass) warn(m *Member, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if p.warned == nil {
		p.warned = map[string]bool{}
	}
	if !p.warned[m.DB.Address+format] {
		p.warned[m.DB.Address+format] = true
		p.Report(Event{Database: m.DB.Address, Sequence: m.Native.Name, Text: text})
	}
}

// read gets the store's record, then the keys, then the positions. A definition
// that is the same before and after held while the record was read, and a key
// past a later position was not drawn from the sequence.
func (p *pass) read(ctx context.Context) (err error) {
	p.shared, err = p.client.Shared(ctx, p.Name)
	if err != nil {
		return err
	}
	if p.shared == nil {
		p.shared, p.created = blueprint(p.Name, p.members), true
	}
	p.each(func(m *Member) error {
		if m.listed && !p.shared.Lists(m.DB.Identity.ID, m.Native.OID) {
			return ErrUnlisted
		}
		return p.readKeys(ctx, m)
	})
	p.each(func(m *Member) error {
		before := m.Native
		m.Native, err = m.DB.Read(ctx, before)
		if err == nil && !m.Native.SameDefinition(before) {
			err = errChanged
		}
		if err != nil {
			return err
		}
		p.assess(m)
		return compatible(m.Native, p.shared)
	})
	// All must go on above a database that could not be read yet.
	for _, m := range p.Members {
		if Pending(m.Err) && m.Hold != Delegated {
			return m.Err
		}
	}
	return nil
}

func (p *pass) readKeys(ctx context.Context, m *Member) (err error) {
	m.key = math.MinInt64
	m.columns, err = m.DB.Columns(ctx, m.Native.OID)
	if err != nil {
		return err
	}
	p.assess(m)
	joins, within := m.Hold == Native, []sharing.Range{inspect.Everything}
	for _, other := range p.members {
		if u := p.shared.Find(other.DB.Identity, other.Native.OID); u != nil && !joins {
			within = append(within, u.Range.Range, u.Offer.Range)
		}
	}
	for _, c := range m.columns {
		if joins && !c.Foreign && !c.Readable {
			p.warn(m, "cannot read all the keys in %s, and so goes by the sequence's position alone", c)
		}
	}
	keys, err := m.DB.FurthestKeys(ctx, inspect.Searchable(m.columns, joins), m.axis.descends, within...)
	if inspect.Busy(err) && !joins {
		return nil // a migration's lock on the table must not hold up a range
	}
	for _, key := range keys {
		m.key = max(m.key, m.axis.value(key))
		p.keys = append(p.keys, sharing.Range{Min: key, Max: key})
	}
	return err
}

// offer decides what a member needs, and reserves a range if it needs one.
func (p *pass) offer(ctx context.Context, m *Member) (choice, error) {
	p.assess(m)
	z := m.sizing(p.shared, p.Range, p.now)
	obstacles := slices.Concat(p.keys, p.shared.Taken)
	c := m.choose(m.DB.Identity, m.Native, z, obstacles)
	if !c.reserve {
		return c, nil
	}
	if m.outgrows(p.shared) {
		if err := p.widen(ctx, m.Native.Type); err != nil {
			return c, err
		}
	}
	count := m.blockSize(p.shared, z.size)
	first, err := p.reserve(ctx, count)
	if err != nil {
		return c, err
	}
	g, ok := m.grantOf(m.Native, p.shared, first, count, p.now)
	if !ok {
		return m.choose(m.DB.Identity, m.Native, sizing{}, obstacles), nil
	}
	t, left := m.place(g, obstacles)
	if left == 0 {
		return c, errChanged // keys fill it
	}
	use := p.use(m)
	use.Offer = g
	return choice{grant: g, target: t, move: true}, p.note(ctx, m, use)
}

// settle puts a choice into effect. It reports whether the database had drawn
// more values outside its ranges by then.
func (p *pass) settle(ctx context.Context, m *Member, c choice) (strayed bool, err error) {
	if !c.grant.Exists() {
		return false, p.noRoom(m)
	}
	if err := p.leaveFormer(ctx, m); err != nil {
		return false, err
	}
	if c.move {
		before := m.Native
		if !p.DryRun {
			wait, _ := m.lockWait(m.tries)
			before, err = move(ctx, m.DB, m.Native, c.target, wait)
			if err != nil {
				return false, err
			}
		}
		p.Report(Event{Database: m.DB.Address, Sequence: m.Native.Name, Text: p.describe(m, c), Moved: true})
		m.Native = c.target.after(before)
		m.Moves++
		if values, ok := m.strayed(before, m.axis.spent(before.Sequence)); ok {
			strayed, err = p.take(ctx, m.axis.span(values))
		}
	}
	use := p.use(m)
	use.Range = c.grant
	if use.Offer == c.grant {
		use.Offer = sharing.Grant{}
	}
	if err == nil && use != m.Use {
		err = p.note(ctx, m, use)
	}
	p.assess(m)
	m.DueAt = m.sizing(p.shared, p.Range, p.now).low
	if err == nil && m.DueAt == 0 && m.Low() {
		err = p.noRoom(m)
	}
	return strayed, err
}

// use returns a member's entry for the store, with its names brought up to date.
func (p *pass) use(m *Member) sharing.Use {
	u := m.Use
	if m.Hold == Delegated {
		u.Range = m.Grant
	}
	if _, ok := m.offered(m.DB.Identity); !ok {
		u.Offer = sharing.Grant{}
	}
	if !u.Database.Is(m.DB.Identity) { // else the address would swing between those of two managers
		u.Database = m.DB.Identity
	}
	u.Way, u.App, u.Original = sharing.Delegated, m.App, m.Original
	u.ColumnType = ""
	if m.Narrow != nil {
		u.ColumnType = m.Narrow.Type
	}
	u.OID, u.Schema, u.Name = m.Native.OID, m.Native.Name.Schema, m.Native.Name.Name
	return u
}

// note writes a member's entry, unless another has changed it since it was read.
// Entries that the database has outlived go: those of its dropped sequences, and
// that of the database whose place and range it has, as after pg_upgrade.
func (p *pass) note(ctx context.Context, m *Member, use sharing.Use) error {
	db := m.DB.Identity
	err := p.edit(ctx, func(r *sharing.Record) error {
		if old := r.Find(db, use.OID); old != nil && old.Way == sharing.Delegated && *old != m.Use && *old != use {
			return errChanged
		}
		r.Put(use)
		r.Remove(func(u sharing.Use) bool {
			dropped := (db.Is(u.Database) || db.Succeeds(u.Database)) && u.Name == use.Name && u.OID != use.OID && !m.DB.Has(u.OID)
			replaced := m.Hold == Copied && u.Database.Address == db.Address && !db.Is(u.Database) && u.Range.Range == m.Native.Bounds()
			return dropped || replaced
		})
		if r.Original == nil || m.Hold == Lifted { // later copies must inherit a limit that was raised
			r.Original = &use.Original
		}
		return nil
	})
	if err == nil {
		m.Use, m.listed = use, !p.DryRun
	}
	return err
}

// leaveFormer removes a member from the sequence that it used to share. That
// comes before the move, so that no manager of the former moves it back.
func (p *pass) leaveFormer(ctx context.Context, m *Member) error {
	if !m.leaving() || p.DryRun {
		return nil
	}
	former, err := p.client.Shared(ctx, m.former)
	if err != nil || former == nil {
		return err
	}
	if own := former.Find(m.DB.Identity, m.Native.OID); own != nil {
		p.warn(m, "it shared %s, and now joins %s, which other databases use for it; compare their keys with seqwire status", m.former, p.Name)
		db := own.Database
		err = forget(ctx, p.client, former, func(u sharing.Use) bool { return u.OID == m.Native.OID && u.Database.Is(db) })
	}
	if err == nil {
		m.former = sqlclient.Name{}
	}
	return err
}

func (p *pass) describe(m *Member, c choice) string {
	verb := func(did, would string) string {
		if p.DryRun {
			return "would " + would
		}
		return did
	}
	switch old := m.Native.Bounds(); {
	case m.Hold == Native:
		return fmt.Sprintf("%s %s", verb("delegated", "delegate"), c.target.Range)
	case m.Hold == Copied:
		return fmt.Sprintf("%s to %s, off a range that is not its own (%s)", verb("moved", "move"), c.target.Range, old)
	case m.Hold == Lifted:
		return fmt.Sprintf("%s back bounds that were lifted, as %s", verb("put", "put"), c.target.Range)
	case c.target.Range == old:
		return fmt.Sprintf("%s to %d, past keys that are in use", verb("skipped", "skip"), c.target.next)
	case c.target.Contains(old):
		return fmt.Sprintf("%s its range, making it %s", verb("extended", "extend"), c.target.Range)
	}
	return fmt.Sprintf("%s on to %s", verb("moved", "move"), c.target.Range)
}

func (p *pass) noRoom(m *Member) error {
	return fmt.Errorf("there is no room for another range, as %s in seqwire has reached %d; %s", p.Name, p.shared.Last, m.Remedy(m.Native, p.shared))
}

// Remedy says what would make room for more ranges.
func (s Standing) Remedy(n inspect.Native, shared *sqlclient.Shared) string {
	bound := "MAXVALUE"
	if s.axis.descends {
		bound = "MINVALUE"
	}
	switch limit := s.axis.value(s.Limit); {
	case s.Narrow != nil:
		return fmt.Sprintf("run ALTER TABLE %s ALTER %s TYPE bigint", s.Narrow.Table, s.Narrow.Name)
	case shared.Increment != 0 && !s.outgrows(shared) && s.axis.value(shared.Sequence().End()) < limit:
		return fmt.Sprintf("in seqwire, run ALTER SEQUENCE %s NO %s", shared.Name, bound)
	case limit == s.axis.span(inspect.TypeRange(n.Type)).Max:
		return fmt.Sprintf("make the columns that it feeds bigint, and run ALTER SEQUENCE %s AS bigint", n.Name)
	}
	return fmt.Sprintf("if its %s of %d is not meant to stay, run ALTER SEQUENCE %s NO %[1]s", bound, s.Limit, n.Name)
}
