package keyed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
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

// State is where one key stands.
type State struct {
	Key      string
	Current  Counter   // of the latest period that is not in the future, if there is one
	Counters []Counter // of every period, the earliest first

	record record
}

// Rest returns all that is known of the key but its Current counter, in a form that
// only Advance reads: the key's day, its floor, its counters and its tokens.
func (s State) Rest() string {
	others := slices.DeleteFunc(slices.Clone(s.record.Counters), func(c Counter) bool { return c == s.Current })
	counters, _ := others.MarshalText() // neither fails
	tokens, _ := s.record.Tokens.MarshalText()
	return fmt.Sprintf("%d.%d.%s.%s", s.record.Day, s.record.Floor, counters, tokens)
}

// parseRest is the inverse of Rest. A dump of format 1 has only the tokens, and
// says nothing of the periods before the one that it gives.
func (c *Counters) parseRest(m Move) (r record, err error) {
	if m.Rest == nil {
		return r, nil
	}
	text := *m.Rest
	if parts := strings.Split(text, "."); len(parts) == 4 {
		_, err = fmt.Sscanf(text, "%d.%d.", &r.Day, &r.Floor)
		err, text = cmp.Or(err, r.Counters.UnmarshalText([]byte(parts[2]))), parts[3]
		// If the dump's reset has been edited, its floor could stand for a period that is still to come.
		r.Floor = min(r.Floor, c.Period(r.Day)+1)
	} else if m.Day != 0 {
		r.Day, r.Floor = m.Day, c.Period(m.Day)
	}
	if cmp.Or(err, r.Tokens.UnmarshalText([]byte(text))) != nil || r.Day != 0 && !r.Day.Valid() {
		return r, sqlerr.New(codes.InvalidParameterValue, "%v", errMalformed)
	}
	return r, nil
}

// Listing is a pass over a sequence's keys, in no useful order. It gives each key
// that exists throughout exactly once, but is no snapshot.
type Listing struct {
	pager    pager
	counters *Counters
}

// List starts a Listing.
func (c *Counters) List() *Listing { return &Listing{pager{store: c.keeper.cfg.Store, id: c.id}, c} }

// Next returns some more keys, or nil after the last.
func (l *Listing) Next(ctx context.Context) (states []State, err error) {
	for states == nil {
		page, err := l.pager.next(ctx)
		if err != nil || page == nil {
			return nil, err
		}
		for _, stored := range page {
			if strings.HasSuffix(stored.Key, archiveSuffix) {
				continue
			}
			r, err := decodeRecord(stored)
			if r.Partial {
				r, err = readRecord(ctx, l.pager.store, stored.Key)
			}
			if err = cmp.Or(err, r.damage); err != nil {
				return nil, err
			}
			if r.exists() {
				states = append(states, l.counters.stateOf(r))
			}
		}
	}
	return states, nil
}

func (c *Counters) stateOf(r record) State {
	r.trim(c.Tokens)
	future, _ := r.Counters.search(c.Period(max(r.Day, c.Today(c.keeper.cfg.Now()))) + 1)
	return State{Key: r.Key, Current: r.Counters[max(future-1, 0)], Counters: r.Counters, record: r}
}
