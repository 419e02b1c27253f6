package keyed

import (
	"cmp"
	"context"
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// State is where one key stands.
type State struct {
	Key    string
	Last   int64    // the last number that was issued, or 0
	Day    kind.Day // when it was; to Set and Advance, 0 means today
	Tokens string   // the remembered tokens, in a form that only Advance reads
}

func (s State) check() error {
	if s.Last < 0 {
		return sqlerr.New(codes.NumericValueOutOfRange, "the last number of a key cannot be negative")
	}
	if s.Day != 0 && !validDay(s.Day) {
		return sqlerr.New(codes.DatetimeFieldOverflow, "the day of a key must be in the years 1000 to 9999")
	}
	return checkKey(s.Key)
}

// Set moves keys, forward or back, and makes those that do not exist. A key
// forgets the tokens of the numbers that it will issue again.
func (c *Counters) Set(ctx context.Context, states []State) error {
	changes := make([]change, len(states))
	for i, s := range states {
		if err := s.check(); err != nil {
			return err
		}
		changes[i] = change{key: s.Key, edit: func(r *record, today kind.Day) error {
			day := cmp.Or(s.Day, max(today, r.Day))
			r.position = position{Generation: c.nextGeneration(r), Period: c.Reset.Period(day), Last: s.Last, Day: day}
			r.Tokens, _ = c.split(r.Tokens, r.position)
			r.damage = nil
			return nil
		}}
	}
	return c.apply(ctx, changes)
}

// nextGeneration is above any that the record has had. For a damaged record it
// takes the time, which is above any count of an admin's changes.
func (c *Counters) nextGeneration(r *record) int64 {
	if r.damage != nil {
		return c.keeper.cfg.Now().UnixMicro()
	}
	return r.Generation + 1
}

// split divides tokens into those whose numbers a key at p has issued, and the rest.
func (c *Counters) split(ts tokens, p position) (issued, ahead tokens) {
	for _, t := range ts {
		if p.before(position{Generation: p.Generation, Period: c.Reset.Period(t.Day), Last: t.Value}) {
			ahead = append(ahead, t)
		} else {
			issued = append(issued, t)
		}
	}
	return issued, ahead
}

// Advance is a Set that never goes back, and returns each key's last number. A key
// that it moves remembers the given tokens as well as its own.
func (c *Counters) Advance(ctx context.Context, states []State) ([]int64, error) {
	last, changes := make([]int64, len(states)), make([]change, len(states))
	for i, s := range states {
		if err := s.check(); err != nil {
			return nil, err
		}
		var given tokens
		if err := given.UnmarshalText([]byte(s.Tokens)); err != nil {
			return nil, sqlerr.New(codes.InvalidParameterValue, "%v", err)
		}
		changes[i] = change{key: s.Key, edit: func(r *record, today kind.Day) error {
			if r.damage != nil {
				return r.damage
			}
			day := cmp.Or(s.Day, max(today, r.Day))
			to := position{Generation: r.Generation, Period: c.Reset.Period(day), Last: s.Last, Day: max(day, r.Day)}
			if !r.exists() || r.before(to) {
				// A number that the key has issued itself may belong to another token.
				_, ahead := c.split(given, r.position)
				skipped, _ := c.split(ahead, to)
				r.position, r.Tokens = to, append(r.Tokens, skipped...)
			}
			last[i] = r.Last
			return nil
		}}
	}
	if err := c.apply(ctx, changes); err != nil {
		return nil, err
	}
	return last, nil
}

// Remove forgets keys and their tokens, and reports which of them existed. The
// next draw for such a key gives 1.
func (c *Counters) Remove(ctx context.Context, keys []string) ([]bool, error) {
	existed, changes := make([]bool, len(keys)), make([]change, len(keys))
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return nil, err
		}
		changes[i] = change{key: key, edit: func(r *record, _ kind.Day) error {
			existed[i] = r.exists() || r.damage != nil
			if existed[i] {
				// The record stays, so that no node takes its absence for a lost write.
				r.position, r.Tokens, r.damage = position{Generation: c.nextGeneration(r)}, nil, nil
			}
			return nil
		}}
	}
	err := c.apply(ctx, changes)
	_ = c.places.release(ctx) // if this fails, the sequence has room for fewer keys
	if err != nil {
		return nil, err
	}
	return existed, nil
}

// Skip moves every key on by gap numbers, after the store has lost writes that no
// node can account for.
func (c *Counters) Skip(ctx context.Context, gap int64) error {
	for pages := c.List(); ; {
		states, err := pages.Next(ctx)
		if err != nil || states == nil {
			return err
		}
		changes := make([]change, len(states))
		for i, s := range states {
			changes[i] = change{key: s.Key, repair: true, edit: func(r *record, today kind.Day) error {
				if r.exists() {
					r.position = c.on(today, r.position) // the lost writes may have opened today's period
					r.Last += min(gap, math.MaxInt64-r.Last)
					r.Tokens = nil // a token may have been given one of the lost numbers
				}
				return nil
			}}
		}
		if err := c.apply(ctx, changes); err != nil {
			return err
		}
	}
}
