package pgcatalog

import (
	"context"
	"encoding/json"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/evidence/recovery"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// recoverFunctions returns the server's side of `seqwire recover`, which takes a
// request and returns a report, both as JSON, and a way for anyone to ask whether it is needed.
func recoverFunctions() []*eval.Function {
	return []*eval.Function{
		volatile(function("seqwire.recover", datum.Text, recoverStore, datum.Text)),
		volatile(function("seqwire.stopped", datum.Bool, func(_ context.Context, c *conn, _ []datum.Value) (datum.Value, error) {
			return datum.NewBool(c.catalog.Registry.Stopped() != nil), nil
		})),
	}
}

func recoverStore(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
	if !c.Admin() {
		return datum.Null, sqlerr.New(codes.InsufficientPrivilege, "permission denied for function recover").
			WithHint("Connect as a user in --admin-users.")
	}
	if c.isOn("transaction_read_only") {
		return datum.Null, sqlerr.ReadOnly("seqwire.recover()")
	}
	var request recovery.Request
	if err := json.Unmarshal([]byte(args[0].Text()), &request); err != nil {
		return datum.Null, sqlerr.New(codes.InvalidParameterValue, "the argument is not a request to recover: %v", err).
			WithHint("Use the command seqwire recover.")
	}
	report, err := c.catalog.Recovery.Recover(ctx, request)
	if ctx.Err() != nil {
		return datum.Null, ctx.Err()
	}
	if err != nil {
		return datum.Null, sqlerr.New(codes.ObjectNotInPrerequisiteState, "the recovery did not finish: %v", err).
			WithHint("It is safe to run it again.")
	}
	text, err := json.Marshal(report)
	return datum.NewText(string(text)), err
}
