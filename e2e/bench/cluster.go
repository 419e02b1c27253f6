package main

import (
	"context"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// warmUpIDs is enough for a sequence's step to double up to --max-step.
const warmUpIDs = 3_000_000

// cluster compares a node whose store is near with one whose store is far.
func cluster(ctx context.Context, b *bench) error {
	store, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	var nextval, snowflake []driver
	for _, millis := range []int{0, 50} {
		link, err := testenv.StartLink(store.server.Addr)
		if err != nil {
			return err
		}
		b.own(link)
		link.SetDelay(time.Duration(millis) * time.Millisecond)
		where := fmt.Sprintf(", store %d ms away", millis)
		n, err := b.startNode(ctx, "`nextval`"+where, "--store", link.Via(store.url), "--namespace", fmt.Sprint("delay", millis))
		if err != nil {
			return err
		}
		if err := n.drawBatch(ctx, warmUpIDs); err != nil {
			return err
		}
		nextval, snowflake = append(nextval, n), append(snowflake, n.running("`snowflake_id()`"+where, drawSnowflake))
	}
	w, servers := sixteen, append(nextval, snowflake...)
	w.timed = true
	all, err := b.alternate(ctx, []workload{w}, servers...)
	if err != nil {
		return err
	}
	b.latencies(all, w, servers)
	b.noise(all)
	b.check("rate at 50 ms against 0: `nextval`, `snowflake_id()`", atLeast(0.9, percent),
		all.ratio(w, nextval[1], nextval[0]), all.ratio(w, snowflake[1], snowflake[0]))
	b.check("p99 at 50 ms against 0: `nextval`, `snowflake_id()`", atMost(1.1, percent),
		all.of(w, nextval[1]).p99/all.of(w, nextval[0]).p99, all.of(w, snowflake[1]).p99/all.of(w, snowflake[0]).p99)
	return nil
}
