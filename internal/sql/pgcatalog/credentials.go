package pgcatalog

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/holders"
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
		volatile(function("seqwire.unclaimed", datum.RegClass, unclaimed, datum.RegClass)),
		volatile(function("seqwire.check_drawn", datum.Int8, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			seq, err := c.sequence(ctx, args[0])
			if err != nil {
				return datum.Null, err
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
			"database_started": datum.NewInt(c.Database.Started), "created": created,
		})
	}
	return rows, nil
}
