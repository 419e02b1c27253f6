package proxy

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/sqlparse"
)

// source is a sequence of the store, or the snowflake generator.
type source struct {
	values registry.Snowflakes
	name   registry.Name // empty for snowflakes, which leave currval alone

	// native is the adopted sequence upstream, and shadow the one that holds a
	// session's currval for it. Both are 0 if only the store has the sequence.
	native, shadow uint32
	adopted        *registry.Sequence // values, if native is set
	asked          registry.Moment    // before upstream said that it was adopted

	before, after string // see keeper
}

func (s *source) isSequence() bool { return s.name != registry.Name{} }

// argument names the sequence to the floor's functions, in ASCII.
func (s *source) argument() string {
	if s.native != 0 {
		return fmt.Sprintf("'%d'::pg_catalog.regclass", s.native)
	}
	name := sqlparse.QuoteIdent(s.name.Schema) + "." + sqlparse.QuoteIdent(s.name.Name)
	return "pg_catalog.convert_from(pg_catalog.decode('" + hex.EncodeToString([]byte(name)) + "', 'hex'), 'UTF8')"
}

// demand is the values that one statement, or one row of a batch, takes.
type demand struct {
	slots    []*source
	distinct []registry.Snowflakes
	// leased says that some source is ours only for as long as upstream's word holds.
	leased  bool
	adopted []*source // those, one for each sequence
}

func (d *demand) add(s *source) {
	d.slots = append(d.slots, s)
	d.leased = d.leased || s.native != 0
	if !slices.Contains(d.distinct, s.values) {
		d.distinct = append(d.distinct, s.values)
	}
	if s.adopted != nil && !slices.ContainsFunc(d.adopted, func(a *source) bool { return a.adopted == s.adopted }) {
		d.adopted = append(d.adopted, s)
	}
}

// overtaken reports whether an adopted sequence may have begun a generation
// since upstream was asked about it. Release begins one after it withdraws the
// sequence and before it reads the position. So if this is false after a draw,
// the values are below any that upstream will issue, whatever the clocks did.
func (d *demand) overtaken() (overtaken bool) {
	for _, s := range d.adopted {
		// All are asked, so that one new survey is enough.
		overtaken = !s.adopted.UnchangedSince(s.asked) || overtaken
	}
	return overtaken
}

// mayGive reports whether values drawn just now for d, on the strength of facts
// asked for then, are still the store's to give.
func (f *front) mayGive(d *demand, then time.Time) bool {
	return !d.leased || within(install.Lease, then, f.proxy.cfg.Now()) && !d.overtaken()
}

// take draws d so many times over. Each source's values ascend through the
// result, which is valid until the next call. Given the session's context, take
// makes a cancelable one if it has to wait.
func (f *front) take(ctx context.Context, d *demand, times int) ([]int64, error) {
	n := len(d.slots) * times
	f.values = slices.Grow(f.values[:0], 2*n)
	values, scratch := f.values[:n], f.values[n:2*n]
	if cap(f.values) > 16*chunkValues {
		f.values = nil
	}
	if len(d.distinct) == 1 {
		return values, f.fill(ctx, d.distinct[0], values)
	}
	for _, from := range d.distinct {
		count := 0
		for _, s := range d.slots {
			if s.values == from {
				count += times
			}
		}
		drawn := scratch[:count]
		if err := f.fill(ctx, from, drawn); err != nil {
			return nil, err
		}
		for i := range values {
			if d.slots[i%len(d.slots)].values == from {
				values[i], drawn = drawn[0], drawn[1:]
			}
		}
	}
	return values, nil
}

func (f *front) fill(ctx context.Context, from registry.Snowflakes, dst []int64) error {
	if dst = dst[from.TryFill(dst):]; len(dst) == 0 {
		return nil
	}
	if f.client.Block(); ctx == f.ctx {
		var done func()
		ctx, done = f.cancelable()
		defer done()
	}
	for len(dst) > 0 {
		n, err := from.Fill(ctx, dst)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}

// supply draws the values for one run of a plan's fast form. It returns none if
// the statement must be left to the floor after all.
func (f *front) supply(p *plan) ([]int64, error) {
	if f.drawing {
		// An earlier statement must take its IDs first.
		if f.settle(); p.demand.overtaken() {
			return nil, nil // it was a setval, and a dropped value would be a gap
		}
	}
	values, err := f.take(f.ctx, p.demand, 1)
	if err != nil || !f.mayGive(p.demand, p.asked) {
		return nil, err
	}
	f.proxy.count.fastValues.Add(uint64(len(values)))
	return values, nil
}
