package sqlclient

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Fault is something wrong with a node, or with a sequence on the one that answers.
type Fault struct{ Subject, Text, Remedy string }

// A node that was killed and started again leaves its old report behind for a while.
const faults = `
SELECT 'the cluster', 'has stopped, because the store has lost writes', 'run seqwire recover' WHERE seqwire.stopped()
UNION ALL
SELECT 'node ' || coalesce(address, node), 'has stopped reporting to the store', 'start it again, or see why it cannot reach the store'
FROM seqwire.nodes n WHERE NOT live AND NOT EXISTS (SELECT FROM seqwire.nodes o WHERE o.live AND o.address = n.address AND o.host = n.host)
UNION ALL
SELECT 'node ' || coalesce(address, node), 'has a clock that has drifted, and takes no clients', 'set its clock right'
FROM seqwire.nodes WHERE live AND drifted
UNION ALL
SELECT 'sequence ' || "schema" || '.' || name, 'cannot issue: ' || error, 'call nextval on it, and follow the hint'
FROM seqwire.segments WHERE error IS NOT NULL AND NOT seqwire.stopped()`

// Faults returns what seqwire knows to be wrong with itself.
func (c *Client) Faults(ctx context.Context) ([]Fault, error) {
	rows, _ := c.conn.Query(ctx, faults) // CollectRows has the error
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Fault])
	if err != nil {
		return nil, fmt.Errorf("reading the state of the nodes: %w", err)
	}
	return all, nil
}
