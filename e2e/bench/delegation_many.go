package main

import (
	"context"
	"fmt"
	"time"
)

// delegateMany times `delegate --all` on a database of serial keys, and on one with twice as many.
func delegateMany(ctx context.Context, b *bench) error {
	if !b.only.MatchString("delegate --all") {
		return nil
	}
	var rows [][]string
	var firsts []float64
	for _, count := range []int{b.size(2000), 2 * b.size(2000)} {
		db, err := b.startPostgres(ctx)
		if err != nil {
			return err
		}
		n, err := b.startNode(ctx, "seqwire")
		if err != nil {
			return err
		}
		err = execute(ctx, db.url, fmt.Sprintf(`DO $$ BEGIN FOR i IN 1..%d LOOP
			EXECUTE format('CREATE TABLE many_%%s (id bigserial PRIMARY KEY); INSERT INTO many_%%1$s DEFAULT VALUES', i);
			IF i %% 100 = 0 THEN COMMIT; END IF; END LOOP; END $$`, count))
		if err != nil {
			return err
		}
		row := []string{number(float64(count))}
		for i, args := range [][]string{{"delegate", "--all"}, {"delegate", "--all"}, {"status"}} {
			began := time.Now()
			if err := b.command(ctx, append(args, n.url, "--database", db.url)...); err != nil {
				return err
			}
			seconds := time.Since(began).Seconds()
			row = append(row, number(seconds))
			if i == 0 {
				firsts = append(firsts, seconds)
			}
		}
		rows = append(rows, row)
		n.server.Stop()
	}
	b.table([]string{"Sequences", "`delegate --all`, s", "Again, with nothing to do, s", "`status`, s"}, rows)
	b.check("`delegate --all` on 2,000 sequences", atMost(60, unit{1, " s"}), firsts[0])
	b.check("twice as many sequences, against that", atMost(2.3, times), firsts[1]/firsts[0])
	return nil
}
