package sqlclient

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Fault is something wrong with a node, or with a sequence on the one that answers.
type Fault struct{ Subject, Text, Remedy string }

const faults = `
SELECT 'node ' || coalesce(address, node), 'has stopped reporting to the store', 'start it again, or see why it cannot reach the store'
FROM seqwire.nodes WHERE NOT live
UNION ALL
SELECT 'node ' || coalesce(address, node), 'has a clock that has drifted, and takes no clients', 'set its clock right'
FROM seqwire.nodes WHERE live AND drifted
UNION ALL
SELECT 'sequence ' || "schema" || '.' || name, 'cannot issue: ' || error, 'call nextval on it, and follow the hint'
FROM seqwire.segments WHERE error IS NOT NULL`

// Faults returns what seqwire knows to be wrong with itself.
func (c *Client) Faults(ctx context.Context) ([]Fault, error) {
	rows, _ := c.conn.Query(ctx, faults) // CollectRows has the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Fault])
	if err != nil {
		return nil, fmt.Errorf("reading the state of the nodes: %w", err)
	}
	return all, nil
}
