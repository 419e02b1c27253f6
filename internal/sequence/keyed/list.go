package keyed

import (
	"context"
	"fmt"

	"github.com/seqwire/seqwire/store"
)

// pager reads a sequence's records a few hundred at a time, by the first digits
// of their hashes.
type pager struct {
	store  store.Store
	id     string
	digits int // 0 before the first page
	page   int
}

// next returns the next page that is not empty, or nil after the last.
func (p *pager) next(ctx context.Context) ([]store.Record, error) {
	if p.digits == 0 {
		n, _, err := readCount(ctx, p.store, countPrefix+p.id)
		if err != nil {
			return nil, err
		}
		p.digits = 2
		for (n.Taken+n.Removed)>>(4*p.digits) > pageKeys {
			p.digits++
		}
	}
	for p.page < 1<<(4*p.digits) {
		records, err := p.store.List(ctx, pagePrefix(p.id, fmt.Sprintf("%0*x", p.digits, p.page)))
		if err != nil {
			return nil, err
		}
		p.page++
		if len(records) > 0 {
			return records, nil
		}
	}
	return nil, nil
}

// Listing is a pass over a sequence's keys, in no useful order. It gives each key
// that exists throughout exactly once, but is no snapshot.
type Listing struct{ pager pager }

// List starts a Listing.
func (c *Counters) List() *Listing { return &Listing{pager{store: c.keeper.cfg.Store, id: c.id}} }

// Next returns some more keys, or nil after the last.
func (l *Listing) Next(ctx context.Context) (states []State, err error) {
	for states == nil {
		page, err := l.pager.next(ctx)
		if err != nil || page == nil {
			return nil, err
		}
		for _, stored := range page {
			r, err := decodeRecord(stored)
			if err != nil {
				return nil, err
			}
			if r.damage != nil {
				return nil, r.damage
			}
			if r.exists() {
				tokens, _ := r.Tokens.MarshalText() // it never fails
				states = append(states, State{r.Key, r.Last, r.Day, string(tokens)})
			}
		}
	}
	return states, nil
}
