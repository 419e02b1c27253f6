package pgcatalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// callbackFunctions keep the databases' credentials, and make the checks that a
// callback asks for.
func callbackFunctions() []*eval.Function {
	writing := func(name string, result datum.Type, write func(context.Context, *conn, string) (datum.Value, error)) *eval.Function {
		return volatile(function(name, result, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			if c.isOn("transaction_read_only") {
				return datum.Null, sqlerr.ReadOnly(name + "()")
			}
			return write(ctx, c, args[0].Text())
		}, datum.Text))
	}
	return []*eval.Function{
		writing("seqwire.add_credential", datum.Bool, addCredential),
		writing("seqwire.revoke_credential", datum.Bool, func(ctx context.Context, c *conn, name string) (datum.Value, error) {
			return datum.NewBool(true), c.Scope().RevokeCredential(ctx, name)
		}),
		writing("seqwire.forget_database", datum.Int8, func(ctx context.Context, c *conn, id string) (datum.Value, error) {
			return intResult(c.Scope().ForgetDatabase(ctx, id))
		}),
		writing("seqwire.range_for", datum.Text, rangeFor),
		{Schema: "seqwire", Name: "attach", Args: []datum.Type{datum.Text, datum.Text, datum.Int8, datum.Text}, Result: datum.Text, Volatile: true, CalledOnNull: true, Scalar: attach},
		volatile(function("seqwire.draw", datum.Text, drawBatch, datum.RegClass, datum.Int8)),
		volatile(function("seqwire.unclaimed", datum.RegClass, unclaimed, datum.RegClass)),
		volatile(function("seqwire.check_drawn", datum.Int8, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			seq, err := c.sequence(ctx, args[0])
			if err != nil {
				return datum.Null, err
			}
			if _, callback := c.Scope().Credential(); c.hidesScrambled(seq) && !callback {
				return args[1], nil // the answer would tell how far it has counted
			}
			return args[1], seq.CheckDrawn(ctx, args[1].Int())
		}, datum.RegClass, datum.Int8)),
	}
}

func addCredential(ctx context.Context, c *conn, text string) (datum.Value, error) {
	credential, err := holders.DecodeCredential([]byte(text))
	if err != nil {
		return datum.Null, sqlerr.New(codes.InvalidParameterValue, "invalid credential: %v", err)
	}
	return datum.NewBool(true), c.Scope().AddCredential(ctx, credential)
}

func rangeFor(ctx context.Context, c *conn, question string) (datum.Value, error) {
	caller, ok := c.Scope().Credential()
	if !ok {
		return datum.Null, sqlerr.New(codes.InsufficientPrivilege, "only a database's callback may call seqwire.range_for()")
	}
	if err := c.Scope().NeedPrivateLink(); err != nil {
		return datum.Null, err
	}
	answer, err := c.catalog.Guard(ctx, caller, question)
	if _, hasCode := errors.AsType[*sqlerr.Error](err); err != nil && !hasCode {
		err = sqlerr.New(codes.ObjectNotInPrerequisiteState, "%v", err)
	}
	return datum.NewText(answer), err
}

// attach takes a handle's schema, name and OID, and its options or NULL.
func attach(call *eval.Call, args []datum.Value) (datum.Value, error) {
	var options *string
	if !args[3].IsNull() {
		options = new(args[3].Text())
	}
	text, err := connOf(call).Scope().Attach(call.Ctx, registry.Name{Schema: args[0].Text(), Name: args[1].Text()}, uint32(args[2].Int()), options)
	return datum.NewText(text), err
}

// A batch of consecutive values is sent as its ends, and any other as a list, which
// the database searches for each value.
const maxRun, maxList = 4096, 128

// drawBatch draws at most as many values as are asked for, as "5:8" or "5 9 2".
// Near the end it takes few, since what a statement does not use is lost.
func drawBatch(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	seq, err := c.sequence(ctx, args[0])
	if err != nil {
		return datum.Null, err
	}
	if err := c.Scope().Need(seq, acl.Usage|acl.Update); err != nil {
		return datum.Null, err
	}
	info, size := seq.Info(), min(args[1].Int(), maxRun)
	switch {
	case info.Cycle:
		size = 1
	case info.Kind == kind.Scrambled || info.Increment != 1:
		size = min(size, maxList)
	}
	if info.Kind != kind.Snowflake {
		size = min(size, int64(seq.Stats().Remaining/8))
	}
	values := make([]int64, max(size, 1))
	n, err := c.Scope().Fill(ctx, seq, values)
	if n == 0 {
		return datum.Null, err
	}
	if values = values[:n]; values[n-1]-values[0] == int64(n-1) && slices.IsSorted(values) {
		return datum.NewText(fmt.Sprintf("%d:%d", values[0], values[n-1])), nil
	}
	return datum.NewText(strings.Trim(fmt.Sprint(values[:min(n, maxList)]), "[]")), nil
}

// unclaimed passes on a sequence that no database has adopted or delegated. To a
// database that knows it only by name, any other does not exist.
func unclaimed(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	seq, err := c.sequence(ctx, args[0])
	if err != nil {
		return datum.Null, err
	}
	open, err := seq.OpenTo(ctx, "")
	if err == nil && !open {
		err = sqlerr.New(codes.UndefinedTable, `relation "%s" does not exist`, c.Scope().Regclass(seq))
	}
	return args[0], err
}

// seqwireCredentials has a row for each credential, without its verifier.
func seqwireCredentials(call *eval.Call) (rows []record, _ error) {
	all, err := connOf(call).Scope().Credentials(call.Ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range all {
		created, err := datum.CheckedTime(c.Created)
		if err != nil {
			return nil, err
		}
		rows = append(rows, record{
			"name": datum.NewText(c.Name), "database": datum.NewText(c.Database.Address), "database_id": datum.NewText(c.Database.ID),
			"database_started": datum.NewInt(c.Database.Started), "created": created, "app": textOrNull(c.App), "unshared": datum.NewBool(c.Unshared),
		})
	}
	return rows, nil
}
