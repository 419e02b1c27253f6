package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const counterUpsert = "INSERT INTO counters VALUES (%s, 1) ON CONFLICT (key) DO UPDATE SET last = counters.last + 1 RETURNING last"

// keyed measures keyed counters on the embedded store, beside a table of counters.
func keyed(ctx context.Context, b *bench) error {
	db, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	tenants := b.size(10_000)
	err = execute(ctx, db.url, fmt.Sprintf(`CREATE TABLE counters (key text PRIMARY KEY, last bigint NOT NULL);
		INSERT INTO counters SELECT 'tenant-' || g, 1 FROM generate_series(1, %d) g; ANALYZE counters`, tenants))
	if err != nil {
		return err
	}
	if err := loadKeys(ctx, n.url, "invoice", tenants); err != nil {
		return err
	}

	crowd := workload{name: "64 clients", clients: 64}
	for _, spread := range []struct {
		name   string
		keys   int
		target float64
	}{{"one key", 1, 3}, {number(float64(tenants)) + " keys", tenants, 1}} {
		script := fmt.Sprintf("\\set k random(1, %d)\n\\set t random(1, 1000000000000000)\n", spread.keys)
		const key = "'tenant-' || :k"
		ours := n.running("seqwire, `USING keyed`", script+"SELECT nextval('invoice', "+key+")")
		tokens := n.running("the same, with tokens", script+"SELECT nextval('invoice', "+key+", :t)")
		table := db.running("PostgreSQL, a table of counters", script+fmt.Sprintf(counterUpsert, key))
		works, servers := []workload{crowd}, []driver{ours, tokens, table}
		all, err := b.alternate(ctx, works, servers...)
		if err != nil {
			return err
		}
		b.rates("Numbers a second, "+spread.name, all, works, servers, table)
		b.check("`keyed` against a table of counters, "+spread.name, atLeast(spread.target, times), all.ratio(crowd, ours, table))
	}
	return nil
}

// loadKeys makes a keyed sequence, and draws once for each of so many keys.
func loadKeys(ctx context.Context, url, sequence string, keys int) error {
	if err := execute(ctx, url, "CREATE SEQUENCE "+sequence+" USING keyed WITH (reset = 'year')"); err != nil {
		return err
	}
	const clients = 4
	var g errgroup.Group
	for i := range clients {
		g.Go(func() error {
			return execute(ctx, url, fmt.Sprintf("SELECT nextval('%s', 'tenant-' || g) FROM generate_series(%d, %d, %d) g", sequence, i+1, keys, clients))
		})
	}
	return g.Wait()
}
