package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/sleep"
)

// scale measures memory, with many rows, connections and sequences. Each part has a
// node of its own.
func scale(ctx context.Context, b *bench) error {
	for _, part := range []func(context.Context, *bench) error{hugeBatch, idleConnections, largeCatalog} {
		if err := part(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func hugeBatch(ctx context.Context, b *bench) error {
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	if err := sleep.For(ctx, time.Second); err != nil {
		return err
	}
	if err := b.checkMemory("Resident when idle", n, residentNow, 30); err != nil {
		return err
	}
	rows := b.size(100_000_000)
	if err := n.drawBatch(ctx, rows); err != nil {
		return err
	}
	return b.checkMemory("Peak during a batch of "+number(float64(rows))+" rows", n, residentPeak, 100)
}

// Which of a node's sizes checkMemory reads.
const residentNow, residentPeak = false, true

func (b *bench) checkMemory(what string, n node, wantPeak bool, most float64) error {
	size, peak, err := residentMB(n.pid)
	if wantPeak {
		size = peak
	}
	b.say("%s: %s.", what, megabyte.format(size))
	b.check(what, atMost(most, megabyte), size)
	return err
}

func idleConnections(ctx context.Context, b *bench) error {
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	config, err := pgconn.ParseConfig(n.url + "?sslmode=disable")
	if err != nil {
		return err
	}
	count := b.size(10_000)
	for i := range count {
		conn, err := pgconn.ConnectConfig(ctx, config)
		if err != nil {
			return fmt.Errorf("connection %d (is `ulimit -Hn` above %d?): %w", i+1, count, err)
		}
		defer conn.Close(ctx)
		if err := expectRows(ctx, conn, drawNextval, 1); err != nil {
			return err
		}
	}
	return b.checkMemory("Resident with "+number(float64(count))+" idle connections that have each drawn an ID", n, residentNow, 200)
}
