package sqlclient

import (
	"context"
	"encoding/json"

	"github.com/seqwire/seqwire/internal/evidence/recovery"
)

// Recover has the node repair a store that lost writes, and lift the stop.
func (c *Client) Recover(ctx context.Context, request recovery.Request) (report recovery.Report, _ error) {
	text, err := json.Marshal(request)
	if err != nil {
		return report, err
	}
	var reply string
	err = c.conn.QueryRow(ctx, "SELECT seqwire.recover($1::text)", string(text)).Scan(&reply)
	if err != nil {
		return report, err
	}
	return report, json.Unmarshal([]byte(reply), &report)
}
