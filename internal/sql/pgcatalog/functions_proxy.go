package pgcatalog

import (
	"context"

	"github.com/seqwire/seqwire/internal/backend/proxykey"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/internal/sql/eval"
)

// proxyFunctions serve `seqwire install`.
func proxyFunctions() []*eval.Function {
	return []*eval.Function{
		function("seqwire.deposit_verifier", datum.Text, func(ctx context.Context, c *conn, args []datum.Value) (datum.Value, error) {
			if c.catalog.ProxyKey == nil {
				return datum.Null, nil
			}
			token, err := c.catalog.ProxyKey.Token(ctx, args[0].Text())
			return datum.NewText(proxykey.Verifier(token)), err
		}, datum.Text),
	}
}
