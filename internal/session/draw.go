package session

import (
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/idquery"
	"github.com/seqwire/seqwire/sqlparse"
)

// drawPlan is the hot path for a query that only takes IDs. It reports no
// error in its parameters: when one is at all unusual, the portal runs the
// general plan instead, which knows what PostgreSQL would say.
type drawPlan struct {
	calls       []drawCall
	first, last bound
}

type drawCall struct {
	counter *counter // nil when a parameter names the sequence
	param   int      // its index
}

// bound is one end of the series.
type bound struct {
	value int64
	param int // an index, or -1 for value
}

// planDraw returns the hot path for a query, or nil if it has none.
func (s *Session) planDraw(statement *sqlparse.Select, types []datum.Type) *drawPlan {
	shape := idquery.Recognize(statement)
	if shape == nil || len(shape.Calls) > blockValues {
		return nil
	}
	first, firstOK := planBound(shape.First, types)
	last, lastOK := planBound(shape.Last, types)
	if !firstOK || !lastOK {
		return nil
	}
	used := map[int]bool{first.param: true, last.param: true, -1: true}
	d := &drawPlan{first: first, last: last}
	for _, c := range shape.Calls {
		call := drawCall{param: c.Sequence.Param - 1}
		used[call.param] = true
		switch {
		case c.Snowflake:
			call.counter = &s.counters.snowflakes
		case call.param < 0:
			call.counter = s.resolve(c.Sequence.Text)
			if call.counter == nil {
				return nil
			}
		case types[call.param] != datum.RegClass && types[call.param] != datum.Text && types[call.param] != datum.Varchar:
			return nil
		}
		d.calls = append(d.calls, call)
	}
	if len(used) != len(types)+1 {
		return nil // a parameter that nothing uses must still be checked
	}
	return d
}

func planBound(o idquery.Operand, types []datum.Type) (bound, bool) {
	if o.Param > 0 {
		return bound{param: o.Param - 1}, types[o.Param-1].IsInteger()
	}
	n, ok := idquery.Number(o.Text)
	return bound{value: n, param: -1}, ok
}

func (b bound) read(types []datum.Type, values [][]byte, formats wire.Formats) (int64, bool) {
	if b.param < 0 {
		return b.value, true
	}
	t, raw := types[b.param], values[b.param]
	switch formats.At(b.param) {
	case wire.Text:
		n, ok := idquery.Number(raw)
		return n, ok && t.Holds(n)
	case wire.Binary:
		n, ok := idquery.BinaryNumber(raw)
		return n, ok && len(raw) == int(t.Len())
	}
	return 0, false
}

// bindDraw makes the portal a draw, if its parameters and formats allow.
func (s *Session) bindDraw(p *portal, values [][]byte, formats wire.Formats) bool {
	d, types := p.plan.draw, p.plan.params
	first, firstOK := d.first.read(types, values, formats)
	last, lastOK := d.last.read(types, values, formats)
	if !firstOK || !lastOK {
		return false
	}
	for i := range p.formats.Len() {
		if format := p.formats.At(i); format != wire.Text && format != wire.Binary {
			return false
		}
	}
	counters := p.counters
	for _, call := range d.calls {
		c := call.counter
		if c == nil {
			// In binary, text is the same bytes but a regclass is an OID.
			if format := formats.At(call.param); format == wire.Text || format == wire.Binary && types[call.param] != datum.RegClass {
				c = s.named(values[call.param])
			}
			if c == nil {
				return false
			}
		}
		counters = append(counters, c)
	}
	p.counters, p.left = counters, max(last-first+1, 0)
	return true
}

// runDraw sends the next rows of a draw, and takes no ID that it does not send.
func (s *Session) runDraw(p *portal, limit int64) (completion, error) {
	rows := p.left
	if limit > 0 {
		rows = min(rows, limit)
	}
	for left := rows; left > 0; {
		if len(p.counters) == 1 {
			n, err := s.take(p.counters[0], s.block[:min(left, blockValues)])
			if err != nil {
				return completion{}, err
			}
			s.out = wire.AppendIntRows(s.out, s.block[:n], p.formats.At(0))
			left -= int64(n)
		} else {
			for i, c := range p.counters {
				if _, err := s.take(c, s.block[i:i+1]); err != nil {
					return completion{}, err
				}
			}
			s.out = wire.AppendIntRow(s.out, s.block[:len(p.counters)], p.formats)
			left--
		}
		if err := s.flushLongResult(); err != nil {
			return completion{}, err
		}
	}
	p.left -= rows
	return selected(rows, limit), nil
}
