package pgcatalog

import (
	"context"
	"slices"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// keyedAction computes a function for some rows of arguments, each of which starts
// with the same sequence and a key.
type keyedAction func(ctx context.Context, c *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error)

// Who may call a function on keys.
const (
	anyUser    = false
	adminsOnly = true
)

func keyedFunctions() []*eval.Function {
	return []*eval.Function{
		onKeys("nextval", datum.Int8, anyUser, nextNumbers),
		onKeys("nextval", datum.Int8, anyUser, nextNumbers, datum.Text),
		onKeys("public.nextlabel", datum.Text, anyUser, nextLabels),
		onKeys("public.nextlabel", datum.Text, anyUser, nextLabels, datum.Text),
		onKeys("seqwire.set_key", datum.Int8, adminsOnly, setKeys, datum.Int8),
		onKeys("seqwire.set_key", datum.Int8, adminsOnly, setKeys, datum.Int8, datum.Date),
		onKeys("seqwire.advance_key", datum.Int8, adminsOnly, advanceKeys, datum.Int8),
		onKeys("seqwire.advance_key", datum.Int8, adminsOnly, advanceKeys, datum.Int8, datum.Date),
		onKeys("seqwire.advance_key", datum.Int8, adminsOnly, advanceKeys, datum.Int8, datum.Date, datum.Text),
		onKeys("seqwire.remove_key", datum.Bool, adminsOnly, removeKeys),
		{Schema: "seqwire", Name: "keys", Args: []datum.Type{datum.RegClass}, Result: datum.Record, Rows: listKeys, Columns: []eval.Column{
			{Name: "key", Type: datum.Text}, {Name: "last_value", Type: datum.Int8}, {Name: "day", Type: datum.Date},
			{Name: "last_label", Type: datum.Text}, {Name: "tokens", Type: datum.Text},
		}},
	}
}

// onKeys declares a function that changes a key, and can do so for many at once.
func onKeys(name string, result datum.Type, admin bool, act keyedAction, more ...datum.Type) *eval.Function {
	f := function(name, result, nil, append([]datum.Type{datum.RegClass, datum.Text}, more...)...)
	return inBatches(f, func(call *eval.Call, rows [][]datum.Value) (results []datum.Value, err error) {
		c := connOf(call)
		if c.isOn("transaction_read_only") {
			return nil, sqlerr.ReadOnly(f.Name + "()")
		}
		for len(rows) > 0 && err == nil {
			n := slices.IndexFunc(rows, func(row []datum.Value) bool { return row[0].OID() != rows[0][0].OID() })
			if n < 0 {
				n = len(rows)
			}
			err = c.withKeys(call.Ctx, rows[0][0], admin, func(keys *keyed.Counters) error {
				values, err := act(call.Ctx, c, keys, rows[:n])
				results = append(results, values...)
				return err
			})
			rows = rows[n:]
		}
		return results, err
	})
}

func (c *conn) isOn(setting string) bool {
	value, _ := c.Setting(setting) // one that the session lacks is off
	return value == "on"
}

func (c *conn) withKeys(ctx context.Context, regclass datum.Value, admin bool, use func(*keyed.Counters) error) error {
	seq, err := c.sequence(ctx, regclass)
	if err == nil {
		err = c.Scope().Need(seq, acl.ToDraw)
	}
	if err != nil {
		return err
	}
	return c.Scope().WithKeys(ctx, seq, admin, use)
}

func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func requestOf(args []datum.Value) keyed.Request {
	if len(args) > 2 {
		return keyed.Request{Key: args[1].Text(), Token: args[2].Text(), HasToken: true}
	}
	return keyed.Request{Key: args[1].Text()}
}

func nextNumbers(ctx context.Context, _ *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error) {
	numbers, err := keys.Draw(ctx, mapped(rows, requestOf))
	return mapped(numbers, func(n keyed.Number) datum.Value { return datum.NewInt(n.Value) }), err
}

func nextLabels(ctx context.Context, _ *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error) {
	numbers, err := keys.Draw(ctx, mapped(rows, requestOf))
	labels := make([]datum.Value, len(numbers))
	for i, n := range numbers {
		labels[i] = datum.NewText(keys.Label(rows[i][1].Text(), n.Day, n.Value))
	}
	return labels, err
}

func stateOf(args []datum.Value) keyed.State {
	s := keyed.State{Key: args[1].Text(), Last: args[2].Int()}
	if len(args) > 3 {
		s.Day = -1 // no day that a key accepts
		if day := args[3].Time(); !args[3].IsInfinite() && day.Year() > 0 && day.Year() <= 9999 {
			s.Day = kind.DayOf(day)
		}
	}
	if len(args) > 4 {
		s.Tokens = args[4].Text()
	}
	return s
}

func setKeys(ctx context.Context, c *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error) {
	if c.isOn("seqwire.forward_only") {
		return advanceKeys(ctx, c, keys, rows)
	}
	return mapped(rows, func(args []datum.Value) datum.Value { return args[2] }), keys.Set(ctx, mapped(rows, stateOf))
}

func advanceKeys(ctx context.Context, _ *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error) {
	last, err := keys.Advance(ctx, mapped(rows, stateOf))
	return mapped(last, datum.NewInt[int64]), err
}

func removeKeys(ctx context.Context, _ *conn, keys *keyed.Counters, rows [][]datum.Value) ([]datum.Value, error) {
	existed, err := keys.Remove(ctx, mapped(rows, func(args []datum.Value) string { return args[1].Text() }))
	return mapped(existed, datum.NewBool), err
}

// listKeys reads a page of keys from the store whenever it has given out the last.
func listKeys(call *eval.Call, args []datum.Value) (eval.RowFunc, error) {
	regclass := args[0]
	var listing *keyed.Listing
	return eval.Pages(func() (rows [][]datum.Value, err error) {
		err = connOf(call).withKeys(call.Ctx, regclass, adminsOnly, func(keys *keyed.Counters) error {
			if listing == nil {
				listing = keys.List()
			}
			states, err := listing.Next(call.Ctx)
			rows = mapped(states, func(s keyed.State) []datum.Value {
				label := nullUnless(s.Last > 0, datum.NewText(keys.Label(s.Key, s.Day, s.Last)))
				return []datum.Value{datum.NewText(s.Key), datum.NewInt(s.Last), datum.NewTime(s.Day.Time()), label, datum.NewText(s.Tokens)}
			})
			return err
		})
		return rows, err
	}), nil
}
