package keyed

import (
	"cmp"
	"context"
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Request asks for a key's next number.
type Request struct {
	Key      string
	Token    string
	HasToken bool
	Day      kind.Day // the date of the document, or 0 for today
	Caller   string   // the user or the database that asks
}

// Number is what a draw gives. With its key, it decides the label.
type Number struct {
	Value int64
	Day   kind.Day
}

// Draw answers each request. Those for one key are served in order, by one write.
// If a request is malformed, nothing is drawn.
func (c *Counters) Draw(ctx context.Context, requests []Request) ([]Number, error) {
	numbers, changes := make([]Number, len(requests)), make([]change, len(requests))
	for i, req := range requests {
		if err := c.check(req); err != nil {
			return nil, err
		}
		changes[i] = change{key: req.Key, draw: true, edit: func(r *record, _ kind.Day) (err error) {
			numbers[i], changes[i].issued, err = c.draw(r, req)
			return err
		}}
	}
	if err := c.apply(ctx, changes); err != nil {
		return nil, err
	}
	return numbers, nil
}

func (c *Counters) check(req Request) error {
	if req.Day != 0 {
		today := c.Today(c.keeper.cfg.Now())
		if req.Day > today+yearsAhead*1_00_00 || req.Day < today-yearsBack*1_00_00 {
			return sqlerr.New(codes.DatetimeFieldOverflow, "the date of a draw is too far from today").
				WithDetail("It may be up to %d year after %v, or %d years before.", yearsAhead, today, yearsBack)
		}
	}
	if req.HasToken {
		if err := checkText("token", req.Token, maxTokenBytes); err != nil {
			return err
		}
	}
	return checkKey(req.Key)
}

// draw returns a request's number, and whether that is a new one.
func (c *Counters) draw(r *record, req Request) (_ Number, issued bool, _ error) {
	if r.damage != nil {
		return Number{}, false, r.damage
	}
	var token digest
	if req.HasToken {
		token = digestOf(req.Token)
		for _, remembered := range [...]tokens{r.Tokens, r.archived.Tokens} {
			if n, found := remembered.find(token); found {
				if counter, _ := r.counter(c.Period(n.Day)); counter.Last > 0 {
					r.set(counter) // the first try may have left no note
				}
				return n, false, nil
			}
		}
	}
	day := cmp.Or(req.Day, r.Day)
	counter, open := r.counter(c.Period(day))
	if !open {
		return Number{}, false, errClosed(req.Key, day)
	}
	if counter.Last == math.MaxInt64 {
		return Number{}, false, sqlerr.New(codes.SequenceGeneratorLimitExceeded, "nextval: reached maximum value of key %q (%d)", req.Key, counter.Last)
	}
	counter.Last, counter.Day = counter.Last+1, day
	r.set(counter)
	n := Number{counter.Last, day}
	if req.HasToken {
		r.Tokens = append(r.Tokens, receipt{token, callerOf(req.Caller), n})
	}
	return n, true, nil
}
