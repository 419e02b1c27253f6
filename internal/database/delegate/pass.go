package delegate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// pass is one reading of the databases and the store, and what follows from it.
type pass struct {
	*Job
	Options
	client  Store
	members []*Member // those that have not failed
	now     time.Time

	shared  *sqlclient.Shared
	created bool
	keys    []holders.Range // single keys that a range must skip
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

// read gets the store's record, then the keys, then the positions. The order gives
// two facts. If a definition is the same before and after, it was in force when the
// record was read. If a key is past the position, the sequence did not issue it.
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
	// Every range must start above all the databases, so wait for one that could not be read.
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
	joins, within := m.Hold == Native, []holders.Range{catalog.Everything}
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
	keys, err := m.DB.FurthestKeys(ctx, catalog.Searchable(m.columns, joins), m.axis.descends, within...)
	if catalog.Busy(err) && !joins {
		return nil // a migration's lock on the table must not hold up a range
	}
	for _, key := range keys {
		m.key = max(m.key, m.axis.value(key))
		p.keys = append(p.keys, holders.Range{Min: key, Max: key})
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
		use.Offer = holders.Grant{}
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
