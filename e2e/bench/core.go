package main

import (
	"context"
	"math"
)

// workerLimit is the snowflakes a second of one worker in the default layout.
const workerLimit = 4096 * 1000

// core compares rates and CPU time with every peer's.
func core(ctx context.Context, b *bench) error {
	f, err := b.startField(ctx)
	if err != nil {
		return err
	}
	noLoop, err := b.startNode(ctx, "seqwire `nextval`, `--no-event-loop`", "--no-event-loop")
	if err != nil {
		return err
	}
	wide, err := b.startNode(ctx, "seqwire `snowflake_id()`, `--workers 4`", "--workers", "4")
	if err != nil {
		return err
	}
	wide.statement, wide.batchOnly = drawSnowflake, true
	durable, err := b.startRedis("Redis, `appendfsync always`", nil)
	if err != nil {
		return err
	}
	volatile, err := b.startRedis("Redis, no persistence", map[string]string{"appendonly": "no"})
	if err != nil {
		return err
	}
	peers := []driver{f.postgres, f.cached, durable, volatile, f.psqlWire}
	servers := append(append([]driver{f.nextval, f.snowflake, wide, noLoop}, peers...), f.responder)
	works := []workload{oneClient, sixteen, simple, pipelines, batches}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}

	b.rates("IDs a second", all, works, servers, f.postgres)
	b.cpu("Server CPU per ID, µs", all, works, servers)
	b.noise(all)
	for i, multiple := range []float64{1.6, 3, 3, 5, 10} {
		b.checkWorkload(all, works[i], multiple, f, peers)
	}
	b.check("1,000 snowflakes a query, against one worker's limit", atLeast(0.95, percent), all.of(batches, f.snowflake).rate/workerLimit)
	b.check("the same with `--workers 4`", atLeast(1, percent), all.of(batches, wide).rate/workerLimit)
	b.check("16 clients: the event loop against goroutines", atLeast(1.15, times), all.ratio(sixteen, f.nextval, noLoop))

	return nil
}

// checkWorkload adds the targets of one workload, for nextval and then snowflake_id().
func (b *bench) checkWorkload(all results, w workload, multiple float64, f field, peers []driver) {
	nextval, snowflake, postgres := all.of(w, f.nextval), all.of(w, f.snowflake), all.of(w, f.postgres)
	if w.batch {
		snowflake = unmeasured // its limit is the layout's
	}
	against := func(what string, t target, rate float64) {
		b.check(w.name+": against "+what, t, nextval.rate/rate, snowflake.rate/rate)
	}
	fastest := math.NaN()
	for _, peer := range peers {
		if rate := all.of(w, peer).rate; rate > fastest || math.IsNaN(fastest) {
			fastest = rate
		}
	}
	against("PostgreSQL", atLeast(multiple, times), postgres.rate)
	against("the fastest peer", atLeast(1, times), fastest)
	against("the responder", atLeast(0.9, percent), all.of(w, f.responder).rate)
	if w.clients == sixteen.clients {
		b.check(w.name+": CPU per ID against PostgreSQL's", atMost(0.25, percent), nextval.cpu/postgres.cpu, snowflake.cpu/postgres.cpu)
	}
}
