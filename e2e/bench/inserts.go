package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// The ways to insert that pgbench cannot time.
var (
	firstInsert = workload{name: "first on a connection", clients: 1}
	byCopy      = workload{name: "`COPY`", clients: 1}
	bySelect    = workload{name: "`INSERT … SELECT`", clients: 1}
)

const bulkRows = 20_000

// keyedTable is a table with a key and the columns n and v, and a way to reach it.
type keyedTable struct {
	endpoint
	relation string
}

func (t keyedTable) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	// Every trial starts from the same table.
	if err := execute(ctx, t.url, "TRUNCATE "+t.relation); err != nil {
		return unmeasured, err
	}
	t.statement = "INSERT INTO " + t.relation + " (n, v) VALUES (1, 'some text') RETURNING id"
	switch w {
	case firstInsert:
		return t.timeFirstInsert(ctx)
	case byCopy, bySelect:
		return t.timeBulk(ctx, b.size(bulkRows), w)
	}
	return t.endpoint.drive(ctx, b, w)
}

// timeFirstInsert takes the median over several new connections.
func (t keyedTable) timeFirstInsert(ctx context.Context) (sample, error) {
	var seconds []float64
	for range 15 {
		conn, err := pgconn.Connect(ctx, t.url)
		if err != nil {
			return unmeasured, err
		}
		began := time.Now()
		err = conn.Exec(ctx, t.statement).Close()
		seconds = append(seconds, time.Since(began).Seconds())
		if err := errors.Join(err, conn.Close(ctx)); err != nil {
			return unmeasured, err
		}
	}
	s := unmeasured
	s.rate = 1 / median(seconds)
	return s, nil
}

// timeBulk takes the median of several statements, the first of which warms the connection.
func (t keyedTable) timeBulk(ctx context.Context, rows int, w workload) (sample, error) {
	conn, err := pgconn.Connect(ctx, t.url)
	if err != nil {
		return unmeasured, err
	}
	defer conn.Close(ctx)
	lines := strings.Repeat("1\tsome text\n", rows)
	var seconds []float64
	for range 5 {
		began := time.Now()
		if w == byCopy {
			_, err = conn.CopyFrom(ctx, strings.NewReader(lines), "COPY "+t.relation+" (n, v) FROM STDIN")
		} else {
			err = conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s (n, v) SELECT g, 'some text' FROM generate_series(1, %d) g", t.relation, rows)).Close()
		}
		if err != nil {
			return unmeasured, err
		}
		seconds = append(seconds, time.Since(began).Seconds())
	}
	s := unmeasured
	s.rate = float64(rows) / median(seconds)
	return s, nil
}

// indexBytes returns the size of the key's index for each row, after a load in one statement.
func (t keyedTable) indexBytes(ctx context.Context, rows int) (float64, error) {
	conn, err := pgconn.Connect(ctx, t.url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, fmt.Sprintf("TRUNCATE %s; INSERT INTO %[1]s (n) SELECT generate_series(1, %d); SELECT pg_indexes_size('%[1]s')", t.relation, rows)).ReadAll()
	if err != nil {
		return 0, err
	}
	size, err := strconv.ParseFloat(string(results[2].Rows[0][0]), 64)
	return size / float64(rows), err
}

// inserts compares each kind of key with a native one, on direct connections to
// PostgreSQL 18, which is the first to have uuidv7().
func inserts(ctx context.Context, b *bench) error {
	db, err := b.startPostgresBy(ctx, testenv.StartPostgres18, nil)
	if err != nil {
		return err
	}
	n, err := b.startInstalled(ctx, db)
	if err != nil {
		return err
	}

	// The sequence ids is one that only seqwire has.
	err = execute(ctx, n.url, `DROP SEQUENCE ids;
		CREATE TABLE native (id bigserial PRIMARY KEY, n int, v text);
		CREATE TABLE snowflakes (id bigint DEFAULT snowflake_id() PRIMARY KEY, n int, v text);
		CREATE TABLE uuids (id uuid DEFAULT uuidv7() PRIMARY KEY, n int, v text);
		CREATE TABLE adopted (id bigserial PRIMARY KEY, n int, v text)`)
	if err != nil {
		return err
	}
	if err := execute(ctx, n.url, "CREATE TABLE served (id bigint DEFAULT nextval('ids') PRIMARY KEY, n int, v text)"); err != nil {
		return err
	}
	if err := b.command(ctx, "adopt", n.url, "adopted_id_seq"); err != nil {
		return err
	}
	table := func(name, relation string) keyedTable {
		return keyedTable{endpoint{name: name, url: db.url, pid: db.pid}, relation}
	}
	var (
		native, snowflakes, uuids = table("native `bigserial`", "native"), table("`snowflake_id()`", "snowflakes"), table("`uuidv7()`", "uuids")
		adopted, served           = table("adopted `bigserial`", "adopted"), table("made in seqwire", "served")
		tables                    = []driver{native, snowflakes, uuids, adopted, served}
		single, timed             = []workload{sixteen, oneClient}, []workload{bySelect, byCopy, firstInsert}
	)
	all, err := b.alternate(ctx, slices.Concat(single, timed), tables...)
	if err != nil {
		return err
	}
	b.rates("One-row inserts a second", all, single, tables, native)
	b.cpu("PostgreSQL's CPU per row, µs", all, single, tables)
	b.grid("µs a row", timed, tables, func(w workload, d driver) string {
		return number(1e6/all.of(w, d).rate) + " (" + times.format(all.ratio(w, native, d)) + ")"
	})
	var sizes [][]string
	for _, t := range []keyedTable{native, snowflakes, uuids} {
		size, err := t.indexBytes(ctx, b.size(10*bulkRows))
		if err != nil {
			return err
		}
		sizes = append(sizes, []string{t.name, number(size)})
	}
	b.table([]string{"The key's index", "bytes a row"}, sizes)
	b.noise(all)

	b.check("one-row inserts of snowflakes: 16 clients, 1", atLeast(0.9, percent), all.ratio(sixteen, snowflakes, native), all.ratio(oneClient, snowflakes, native))
	b.check("time a snowflake: `INSERT … SELECT`, `COPY`", atMost(2, times), all.ratio(bySelect, native, snowflakes), all.ratio(byCopy, native, snowflakes))
	b.check("a connection's first snowflake", atMost(2, times), all.ratio(firstInsert, native, snowflakes))
	b.check("one-row inserts by callback, 16 clients: adopted, made in seqwire", atLeast(0.5, percent),
		all.ratio(sixteen, adopted, native), all.ratio(sixteen, served, native))
	for _, w := range []workload{bySelect, byCopy} {
		b.check("time a row by callback, "+w.name+": adopted, made in seqwire", atMost(3, times), all.ratio(w, native, adopted), all.ratio(w, native, served))
	}
	return nil
}
