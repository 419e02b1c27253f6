package pgcatalog

import (
	"context"
	"encoding/json"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
	"github.com/seqwire/seqwire/store"
)

// sharingFunctions hand out blocks of a sequence, and keep the record of which
// databases use it.
func sharingFunctions() []*eval.Function {
	return []*eval.Function{
		volatile(function("seqwire.reserve", datum.Int8, reserve, datum.RegClass, datum.Int8)),
		volatile(function("seqwire.sharing", datum.Text, readSharing, datum.RegClass)),
		volatile(function("seqwire.set_sharing", datum.Bool, setSharing, datum.RegClass, datum.Text, datum.Int8)),
	}
}

// writable returns the sequence that a function is about to change.
func (c *conn) writable(ctx context.Context, regclass datum.Value, function string) (*registry.Sequence, error) {
	seq, err := c.sequence(ctx, regclass)
	if err != nil {
		return nil, err
	}
	if c.isOn("transaction_read_only") && !seq.Info().Temp {
		return nil, sqlerr.ReadOnly(function)
	}
	return seq, nil
}

func reserve(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	seq, err := c.writable(ctx, args[0], "seqwire.reserve()")
	if err != nil {
		return datum.Null, err
	}
	return intResult(c.Scope().Reserve(ctx, seq, args[1].Int()))
}

func readSharing(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	seq, err := c.sequence(ctx, args[0])
	if err != nil {
		return datum.Null, err
	}
	if err := c.Scope().Need(seq, acl.ToRead); err != nil {
		return datum.Null, err
	}
	state, err := seq.SharingState(ctx, !c.hidesScrambled(seq))
	if err != nil {
		return datum.Null, err
	}
	text, err := json.Marshal(state)
	return datum.NewText(string(text)), err
}

func setSharing(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	seq, err := c.writable(ctx, args[0], "seqwire.set_sharing()")
	if err != nil {
		return datum.Null, err
	}
	record, err := holders.Decode([]byte(args[1].Text()))
	if err != nil {
		return datum.Null, sqlerr.New(codes.InvalidParameterValue, "invalid record for seqwire.set_sharing(): %v", err)
	}
	swapped, err := c.Scope().SetSharing(ctx, seq, record, store.Version(args[2].Int()))
	return datum.NewBool(swapped), err
}

// seqwireDatabases has a row for each use by a database of a sequence that the user may read.
func seqwireDatabases(call *eval.Call) (rows []record, _ error) {
	c := connOf(call)
	sequences, err := c.Scope().Sequences(call.Ctx)
	if err != nil {
		return nil, err
	}
	records, err := c.catalog.Registry.Sharings(call.Ctx)
	for _, seq := range sequences {
		if c.Scope().Need(seq, acl.ToRead) != nil {
			continue
		}
		for _, u := range records[seq].Uses {
			name, held := c.Scope().Info(seq).Name, u.Range
			rows = append(rows, record{
				"schema": datum.NewText(name.Schema), "name": datum.NewText(name.Name), "way": datum.NewText(string(u.Way)),
				"database": datum.NewText(u.Database.Address), "database_id": datum.NewText(u.Database.ID), "app": textOrNull(u.App),
				"native_schema": datum.NewText(u.Schema), "native_name": datum.NewText(u.Name), "native_oid": datum.NewInt(u.OID),
				"range_min": nullUnless(held.Exists(), datum.NewInt(held.Min)), "range_max": nullUnless(held.Exists(), datum.NewInt(held.Max)),
				"server_started": datum.NewInt(u.Database.Started), "native_column": textOrNull(u.Feeds),
			})
		}
	}
	return rows, err
}
