package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/sleep"
)

// delegation measures a table whose key is delegated beside one whose key is not.
func delegation(ctx context.Context, b *bench) error {
	db, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	err = execute(ctx, db.url, `
		CREATE TABLE native (id bigserial PRIMARY KEY, n int, v text);
		CREATE TABLE delegated (id bigserial PRIMARY KEY, n int, v text)`)
	if err != nil {
		return err
	}
	delegate := func() error {
		return b.command(ctx, "delegate", n.url, "--database", db.url, "--range", "1000000000", "delegated_id_seq")
	}
	if err := delegate(); err != nil {
		return err
	}
	if err := moveStalls(ctx, b, db, n, delegate); err != nil {
		return err
	}
	n.server.Stop()
	return delegatedLoads(ctx, b, db)
}

func delegatedLoads(ctx context.Context, b *bench, db database) error {
	var tables []driver
	for _, name := range []string{"native", "delegated"} {
		tables = append(tables, keyedTable{db.running(name+" `bigserial`", ""), name})
	}
	works := []workload{oneClient, sixteen, byCopy}
	all, err := b.alternate(ctx, works, tables...)
	if err != nil {
		return err
	}
	b.rates("Rows a second, with seqwire stopped", all, works, tables, tables[0])
	b.cpu("PostgreSQL's CPU per row, µs", all, works[:2], tables)
	b.noise(all)
	for _, w := range works {
		b.check("delegated against native, "+w.name, atLeast(0.97, percent), all.ratio(w, tables[1], tables[0]))
	}
	return nil
}

// stallTrial is a state in which `seqwire delegate` finds a busy sequence.
type stallTrial struct {
	name     string
	left     float64       // the part of the range that is unused
	open     time.Duration // how long a transaction that has drawn stays open
	wantMove bool
}

var stallTrials = []stallTrial{
	{"no move is due", 0.9, 0, false},
	{"a move", 0.2, 0, true},
	{"a move behind a transaction of 3 s", 0.2, 3 * time.Second, true},
	{"the same, with 1% of the range left", 0.01, 3 * time.Second, true},
}

func moveStalls(ctx context.Context, b *bench, db database, n node, delegate func() error) error {
	var rows [][]string
	for _, trial := range stallTrials {
		var stalls []float64
		for range b.rounds {
			if !b.only.MatchString("stall: " + trial.name) {
				break
			}
			// With another's values in between, the next range does not adjoin the last.
			if err := execute(ctx, n.url, "SELECT nextval('delegated_id_seq')"); err != nil {
				return err
			}
			stall, err := trial.run(ctx, db.url, delegate)
			if err != nil {
				return fmt.Errorf("%s: %w", trial.name, err)
			}
			stalls = append(stalls, stall.Seconds()*1000)
		}
		if stalls != nil {
			rows = append(rows, []string{trial.name, number(median(stalls)), number(slices.Max(stalls))})
		}
	}
	b.table([]string{"The slowest insert while `delegate` runs, ms", "Median round", "Worst round"}, rows)
	return nil
}

func (t stallTrial) run(ctx context.Context, url string, delegate func() error) (time.Duration, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	const sequence = " FROM pg_sequences WHERE sequencename = 'delegated_id_seq'"
	var before, after int64
	err = conn.QueryRow(ctx, `SELECT max_value, setval('delegated_id_seq',
		greatest(last_value, max_value - ((max_value - start_value) * $1::float8)::bigint))`+sequence, t.left).Scan(&before, nil)
	if err != nil {
		return 0, err
	}
	stall, err := slowestInsert(ctx, url, func() error {
		if _, err := conn.Exec(ctx, "BEGIN; INSERT INTO delegated (n) VALUES (1)"); err != nil {
			return err
		}
		var committer errgroup.Group
		committer.Go(func() error {
			return errors.Join(sleep.For(ctx, t.open), conn.PgConn().Exec(ctx, "COMMIT").Close())
		})
		return errors.Join(delegate(), committer.Wait())
	})
	if err != nil {
		return 0, err
	}
	if err := conn.QueryRow(ctx, "SELECT max_value"+sequence).Scan(&after); err != nil {
		return 0, err
	}
	if moved := after != before; moved != t.wantMove {
		return 0, fmt.Errorf("the range ended at %d before, and at %d after", before, after)
	}
	return stall, nil
}

// slowestInsert times the inserts of four clients, for as long as during runs.
func slowestInsert(ctx context.Context, url string, during func() error) (time.Duration, error) {
	slowest := make([]time.Duration, 4)
	running, stop := context.WithCancel(ctx)
	defer stop()
	var writers errgroup.Group
	for i := range slowest {
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return 0, err
		}
		writers.Go(func() error {
			defer conn.Close(ctx)
			for running.Err() == nil {
				began := time.Now()
				if err := conn.Exec(ctx, "INSERT INTO delegated (n) VALUES (1)").Close(); err != nil {
					return err
				}
				slowest[i] = max(slowest[i], time.Since(began))
			}
			return nil
		})
	}
	err := during()
	stop()
	err = errors.Join(err, writers.Wait())
	return slices.Max(slowest), err
}
