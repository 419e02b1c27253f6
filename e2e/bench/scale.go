package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// scale measures memory, and many connections and sequences. Each part has a
// node of its own.
func scale(ctx context.Context, b *bench) error {
	for _, part := range []func(context.Context, *bench) error{hugeBatch, idleConnections, busyConnections, manySequences, largeCatalog} {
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
	if err := sleep(ctx, time.Second); err != nil {
		return err
	}
	if err := b.checkMemory("resident when idle", n, residentNow, 30); err != nil {
		return err
	}
	private, err := megabytes(n.pid, residentPrivate)
	if err != nil {
		return err
	}
	b.say("An idle node has %s of its own. The rest of what is resident is clean pages of the executable.", megabyte.format(private))
	rows := b.size(100_000_000)
	if err := n.drawBatch(ctx, rows); err != nil {
		return err
	}
	return b.checkMemory("peak during a batch of "+number(float64(rows))+" rows", n, residentPeak, 100)
}

func (b *bench) checkMemory(what string, n node, field string, most float64) error {
	size, err := megabytes(n.pid, field)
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
	return b.checkMemory("resident with "+number(float64(count))+" idle connections that have each drawn an ID", n, residentNow, 200)
}

// busyConnections includes the responder, to show how much of the fall is pgbench's own.
func busyConnections(ctx context.Context, b *bench) error {
	n, err := b.startNode(ctx, "seqwire `nextval`")
	if err != nil {
		return err
	}
	responder, err := b.startPeer(responderPeer)
	if err != nil {
		return err
	}
	thousand := workload{name: "1,000 clients", clients: 1000}
	servers := []driver{n, responder}
	all, err := b.alternate(ctx, []workload{sixteen, thousand}, servers...)
	if err != nil {
		return err
	}
	b.rates("IDs a second", all, []workload{sixteen, thousand}, servers, responder)
	b.check("1,000 busy clients against 16", atLeast(0.8, percent), all.of(thousand, n).rate/all.of(sixteen, n).rate)
	return nil
}

// sequenceCosts names the figures of measureSequences.
var sequenceCosts = []string{
	"Create them, 500 to a transaction, ms", "Start after a clean stop, ms",
	"List `pg_sequences`, ms", "Draw once from one in 100, ms",
}

func manySequences(ctx context.Context, b *bench) error {
	few, many := b.size(10_000), b.size(100_000)
	rounds := map[int][][]float64{few: make([][]float64, len(sequenceCosts)), many: make([][]float64, len(sequenceCosts))}
	for range b.rounds {
		for _, count := range []int{few, many} {
			figures, err := b.measureSequences(ctx, count)
			if err != nil {
				return err
			}
			for i, figure := range figures {
				rounds[count][i] = append(rounds[count][i], figure)
			}
		}
	}
	var rows [][]string
	steepest := 0.0
	for i, name := range sequenceCosts {
		small, large := median(rounds[few][i]), median(rounds[many][i])
		rows = append(rows, []string{name, number(small), number(large), times.format(large / small)})
		steepest = max(steepest, large/small)
	}
	b.table([]string{"Sequences", number(float64(few)), number(float64(many)), "Growth"}, rows)
	b.check("steepest growth for 10 times the sequences (linear, with room for noise)", atMost(15, times), steepest)
	return nil
}

func (b *bench) measureSequences(ctx context.Context, count int) (figures []float64, err error) {
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return nil, err
	}
	defer n.server.Kill()
	began := time.Now()
	lap := func() {
		figures = append(figures, time.Since(began).Seconds()*1000)
		began = time.Now()
	}
	if err := createSequences(ctx, n.url, count); err != nil {
		return nil, err
	}
	lap()

	n.server.Stop()
	began = time.Now()
	if err := n.server.Restart(); err != nil {
		return nil, err
	}
	conn, err := pgconn.Connect(ctx, n.url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	lap()

	if err := expectRows(ctx, conn, "SELECT * FROM pg_sequences", count+1); err != nil {
		return nil, err
	}
	lap()
	for i := 0; i < count; i += 100 {
		if err := expectRows(ctx, conn, fmt.Sprintf("SELECT nextval('s%d')", i), 1); err != nil {
			return nil, err
		}
	}
	lap()
	return figures, nil
}
