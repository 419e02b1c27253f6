package pgcatalog

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// findingsFunctions returns the server's side of `seqwire status`. It takes the URL by
// which remedies are to name seqwire, and returns what the status page lists, as JSON.
func findingsFunctions() []*eval.Function {
	return []*eval.Function{volatile(function("seqwire.findings", datum.Text, func(_ context.Context, c *conn, args []datum.Value) (datum.Value, error) {
		if c.catalog.Findings == nil || holders.IsCredential(c.User()) {
			return datum.Null, sqlerr.New(codes.InsufficientPrivilege, "permission denied for function findings")
		}
		text, err := c.catalog.Findings(c.Admin(), args[0].Text())
		return datum.NewText(string(text)), err
	}, datum.Text))}
}
