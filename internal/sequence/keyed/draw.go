package keyed

import (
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
		err := checkKey(req.Key)
		if err == nil && req.HasToken {
			err = checkText("token", req.Token, maxTokenBytes)
		}
		if err != nil {
			return nil, err
		}
		changes[i] = change{key: req.Key, edit: func(r *record, today kind.Day) (err error) {
			numbers[i], err = c.draw(r, req, today)
			return err
		}}
	}
	if err := c.apply(ctx, changes); err != nil {
		return nil, err
	}
	c.issued.Add(uint64(len(numbers)))
	return numbers, nil
}

func (c *Counters) draw(r *record, req Request, today kind.Day) (Number, error) {
	if r.damage != nil {
		return Number{}, r.damage
	}
	var token digest
	if req.HasToken {
		token = digestOf(req.Token)
		if n, found := r.Tokens.find(token); found {
			return n, nil
		}
	}
	next := c.on(today, r.position)
	if next.Last == math.MaxInt64 {
		return Number{}, sqlerr.New(codes.SequenceGeneratorLimitExceeded, "nextval: reached maximum value of key %q (%d)", req.Key, next.Last)
	}
	next.Last++
	r.position = next
	n := Number{next.Last, next.Day}
	if req.HasToken {
		r.Tokens = append(r.Tokens, receipt{token, n})
	}
	return n, nil
}

// on brings a position up to a day, which may open a new period. A node whose
// clock is behind follows the key's date, so no period opens twice.
func (c *Counters) on(day kind.Day, p position) position {
	p.Day = max(p.Day, day)
	if period := c.Reset.Period(p.Day); period != p.Period {
		p.Period, p.Last = period, 0
	}
	return p
}
