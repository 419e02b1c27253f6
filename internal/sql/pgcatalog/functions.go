package pgcatalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

// implementation computes a function on a connection.
type implementation func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error)

// function declares a scalar function. A name without a schema is in pg_catalog.
func function(name string, result datum.Type, compute implementation, args ...datum.Type) *eval.Function {
	f := &eval.Function{Name: name, Args: args, Result: result, Scalar: func(call *eval.Call, values []datum.Value) (datum.Value, error) {
		return compute(call.Ctx, connOf(call), values)
	}}
	if schema, rest, qualified := strings.Cut(name, "."); qualified {
		f.Schema, f.Name = schema, rest
	}
	return f
}

func volatile(f *eval.Function) *eval.Function {
	f.Volatile = true
	return f
}

// inBatches makes f a volatile function that works on many rows at once where it can.
func inBatches(f *eval.Function, batch func(*eval.Call, [][]datum.Value) ([]datum.Value, error)) *eval.Function {
	f.Batch = batch
	f.Scalar = func(call *eval.Call, args []datum.Value) (datum.Value, error) {
		results, err := batch(call, [][]datum.Value{args})
		if err != nil {
			return datum.Null, err
		}
		return results[0], nil
	}
	return volatile(f)
}

func intResult(n int64, err error) (datum.Value, error) { return datum.NewInt(n), err }

// ownFunctions returns the functions that act, as against those that describe
// the catalog. Their order gives them their OIDs.
func ownFunctions() []*eval.Function {
	return slices.Concat(sequenceFunctions(), snowflakeFunctions(), uuidFunctions(), sessionFunctions(), nameFunctions(), keyedFunctions(), sharingFunctions(), recoverFunctions(), findingsFunctions(),
		callbackFunctions())
}

var functionsByName = sync.OnceValue(func() map[string][]*eval.Function {
	byName := make(map[string][]*eval.Function)
	for _, f := range slices.Concat(ownFunctions(), systemFunctions()) {
		byName[f.Name] = append(byName[f.Name], f)
	}
	return byName
})

// Functions implements [eval.Host]. Those in public are found whatever the
// search path is, as a pg_dump script empties it.
func (c *conn) Functions(name sqlparse.Name) (found []*eval.Function, err error) {
	if name.Catalog != "" && name.Catalog != c.Database() {
		return nil, sqlerr.New(codes.FeatureNotSupported, "cross-database references are not implemented: %s", name)
	}
	for _, f := range functionsByName()[name.Name] {
		schema := cmp.Or(f.Schema, "pg_catalog")
		if schema == name.Schema || name.Schema == "" && (schema != "seqwire" || slices.Contains(c.Scope().Path(true), schema)) {
			found = append(found, f)
		}
	}
	if found == nil && name.Schema != "" && name.Schema != "pg_catalog" && c.namespaces()[name.Schema] == 0 {
		return nil, missingSchema(name.Schema)
	}
	return found, nil
}

func sequenceFunctions() []*eval.Function {
	type onSequence func(ctx context.Context, c *conn, seq *registry.Sequence, args []datum.Value) (datum.Value, error)
	declare := func(name string, result datum.Type, compute onSequence, more ...datum.Type) *eval.Function {
		return volatile(function(name, result, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			seq, err := c.sequence(ctx, args[0])
			if err != nil {
				return datum.Null, err
			}
			return compute(ctx, c, seq, args[1:])
		}, append([]datum.Type{datum.RegClass}, more...)...))
	}
	setval := func(ctx context.Context, c *conn, seq *registry.Sequence, args []datum.Value) (datum.Value, error) {
		return args[0], c.Setval(ctx, seq, args[0].Int(), len(args) == 1 || args[1].Bool())
	}
	return []*eval.Function{
		declare("nextval", datum.Int8, func(ctx context.Context, c *conn, seq *registry.Sequence, _ []datum.Value) (datum.Value, error) {
			return intResult(c.Nextval(ctx, seq))
		}),
		declare("currval", datum.Int8, func(_ context.Context, c *conn, seq *registry.Sequence, _ []datum.Value) (datum.Value, error) {
			return intResult(c.Currval(seq))
		}),
		volatile(function("lastval", datum.Int8, func(_ context.Context, c *conn, _ []datum.Value) (datum.Value, error) {
			return intResult(c.Lastval())
		})),
		declare("setval", datum.Int8, setval, datum.Int8),
		declare("setval", datum.Int8, setval, datum.Int8, datum.Bool),
		inBatches(function("seqwire.advance", datum.Int8, nil, datum.RegClass, datum.Int8), advance),
		declare("seqwire.unscramble", datum.Int8, func(_ context.Context, c *conn, seq *registry.Sequence, args []datum.Value) (datum.Value, error) {
			return intResult(c.Scope().Unscramble(seq, args[0].Int()))
		}, datum.Int8),
		function("seqwire.grant_script", datum.Text, grantScript),
		declare("seqwire.key", datum.Text, func(_ context.Context, c *conn, seq *registry.Sequence, _ []datum.Value) (datum.Value, error) {
			key, err := c.Scope().Key(seq)
			return datum.NewText(key), err
		}),
	}
}

func advance(call *eval.Call, rows [][]datum.Value) ([]datum.Value, error) {
	c, all := connOf(call), make([]registry.Advance, len(rows))
	for i, args := range rows {
		seq, err := c.sequence(call.Ctx, args[0])
		if err != nil {
			return nil, err
		}
		all[i] = registry.Advance{Sequence: seq, To: args[1].Int()}
	}
	err := c.Advance(call.Ctx, all)
	return mapped(all, func(a registry.Advance) datum.Value { return datum.NewInt(a.Position) }), err
}

func snowflakeFunctions() []*eval.Function {
	field := func(name string, result datum.Type, get func(snowflake.Parts) (datum.Value, error)) *eval.Function {
		return function("public.snowflake_"+name, result, func(_ context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			parts, err := c.catalog.Layout.Decompose(args[0].Int())
			if err != nil {
				return datum.Null, sqlerr.New(codes.NumericValueOutOfRange, "%s", err)
			}
			return get(parts)
		}, datum.Int8)
	}
	return []*eval.Function{
		volatile(function("public.snowflake_id", datum.Int8, func(ctx context.Context, c *conn, _ []datum.Value) (datum.Value, error) {
			return intResult(c.SnowflakeID(ctx))
		})),
		field("time", datum.TimestampTZ, func(p snowflake.Parts) (datum.Value, error) { return datum.CheckedTime(p.Time) }),
		field("worker", datum.Int4, func(p snowflake.Parts) (datum.Value, error) { return datum.NewInt(p.Worker), nil }),
		field("datacenter", datum.Int4, func(p snowflake.Parts) (datum.Value, error) { return datum.NewInt(p.Datacenter), nil }),
		field("sequence", datum.Int4, func(p snowflake.Parts) (datum.Value, error) { return datum.NewInt(p.Sequence), nil }),
		function("public.snowflake_floor", datum.Int8, func(_ context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			return datum.NewInt(c.catalog.Layout.Floor(args[0].Time())), nil
		}, datum.TimestampTZ),
		volatile(function("seqwire.reserve_worker", datum.Int8Array, reserveWorker, datum.Text, datum.Text, datum.Text, datum.Int8, datum.Int8, datum.Int8, datum.Int8)),
	}
}
