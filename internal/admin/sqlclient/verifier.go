package sqlclient

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"
)

// DepositVerifier returns what a database of this name checks a proxy's deposits
// against, or "" if the node is too old to make deposits.
func (c *Client) DepositVerifier(ctx context.Context, database string) (verifier string, err error) {
	err = c.conn.QueryRow(ctx, "SELECT seqwire.deposit_verifier($1)", database).Scan(&verifier)
	if HasCode(err, codes.UndefinedFunction, codes.FeatureNotSupported) {
		return "", nil
	}
	return verifier, err
}
