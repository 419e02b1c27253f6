package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The ways to insert. Those with one client are timed here, and the rest by pgbench.
var (
	oneRow      = workload{name: "16 clients", clients: 16}
	withTenant  = workload{name: "with `SET LOCAL`", clients: 16}
	withInitcap = workload{name: "with `initcap`", clients: 16}
	afterQuiet  = workload{name: "after 2 s of quiet", clients: 1}
	firstInsert = workload{name: "first on a connection", clients: 1}
	byCopy      = workload{name: "`COPY`", clients: 1}
	bySelect    = workload{name: "`INSERT … SELECT`", clients: 1}
	byUnnest    = workload{name: "`unnest`", clients: 1}
	bySmallBulk = workload{name: "`INSERT … SELECT` of 1,000", clients: 1}
)

const bulkRows = 20_000

// keyedTable is a table with a key and the columns n and v, and a way to reach it.
type keyedTable struct {
	endpoint
	relation string
}

func (t keyedTable) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	into := "INSERT INTO " + t.relation + " (n, v) "
	t.statement = into + "VALUES (1, 'some text') RETURNING id"
	switch w {
	case afterQuiet, firstInsert:
		return t.timeOneInsert(ctx, w == afterQuiet, b.quick)
	case byCopy, bySelect, byUnnest, bySmallBulk:
		return t.timeBulk(ctx, b, w, into)
	case withTenant:
		t.statement = "BEGIN;\nSET LOCAL app.tenant = 'a';\n" + t.statement + ";\nCOMMIT"
	case withInitcap:
		t.statement = into + "VALUES (1, initcap('some text')) RETURNING id"
	}
	return t.endpoint.drive(ctx, b, w)
}

// timeOneInsert takes the median over several connections, each new or else quiet.
func (t keyedTable) timeOneInsert(ctx context.Context, quiet, quick bool) (sample, error) {
	var conns []*pgconn.PgConn
	for range 11 {
		conn, err := pgconn.Connect(ctx, t.url)
		if err != nil {
			return unmeasured, err
		}
		defer conn.Close(ctx)
		conns = append(conns, conn)
		if !quiet {
			continue
		}
		for range 10 {
			if err := conn.Exec(ctx, t.statement).Close(); err != nil {
				return unmeasured, err
			}
		}
	}
	if quiet && !quick {
		if err := sleep(ctx, 2*time.Second); err != nil {
			return unmeasured, err
		}
	}
	var seconds []float64
	for _, conn := range conns {
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return unmeasured, err
		}
		began := time.Now()
		if err := conn.Exec(ctx, t.statement).Close(); err != nil {
			return unmeasured, err
		}
		seconds = append(seconds, time.Since(began).Seconds())
		// Or else a pooler would keep the backend, and the next round's would not be new.
		_ = conn.Exec(ctx, "SELECT pg_terminate_backend(pg_backend_pid())").Close()
	}
	s := unmeasured
	s.rate = 1 / median(seconds)
	return s, nil
}

// timeBulk takes the median of several statements, the first of which warms the connection.
func (t keyedTable) timeBulk(ctx context.Context, b *bench, w workload, into string) (sample, error) {
	conn, err := pgconn.Connect(ctx, t.url)
	if err != nil {
		return unmeasured, err
	}
	defer conn.Close(ctx)
	rows, times := b.size(bulkRows), 5
	if w == bySmallBulk {
		rows, times = batchRows, 21
	}
	lines := strings.Repeat("1\tsome text\n", rows)
	arrays := [][]byte{[]byte("{" + strings.Repeat("1,", rows-1) + "1}"), []byte("{" + strings.Repeat("some text,", rows-1) + "some text}")}
	var seconds []float64
	for range times {
		began := time.Now()
		switch w {
		case byCopy:
			_, err = conn.CopyFrom(ctx, strings.NewReader(lines), "COPY "+t.relation+" (n, v) FROM STDIN")
		case byUnnest:
			_, err = conn.ExecParams(ctx, into+"SELECT * FROM unnest($1::int[], $2::text[]) RETURNING id", arrays, nil, nil, nil).Close()
		default:
			err = conn.Exec(ctx, fmt.Sprintf("%sSELECT g, 'some text' FROM generate_series(1, %d) g", into, rows)).Close()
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

// inserts compares each kind of key with a native one, by each way to its IDs.
func inserts(ctx context.Context, b *bench, db database, proxied, pooled string) error {
	at := func(name, url, relation string) driver {
		return keyedTable{endpoint{name: name, url: url, pid: db.pid}, relation} // upstream does most of the work
	}
	var (
		native      = at("native `bigserial`", proxied, "native")
		adopted     = at("adopted `bigserial`", proxied, "adopted")
		snowflakes  = at("`DEFAULT snowflake_id()`", proxied, "snowflakes")
		pgBouncer   = at("native, through PgBouncer", pooled, "native")
		direct      = at("native, direct", db.url, "native")
		pastAdopted = at("adopted, direct", db.url, "adopted")
		pastFlakes  = at("snowflake, direct", db.url, "snowflakes")
	)
	micros := func(title string, all results, works []workload, servers []driver) {
		b.grid(title, works, servers, func(w workload, d driver) string { return number(1e6 / all.of(w, d).rate) })
	}
	unharmed := func(all results, w workload) {
		b.check("time with no ID of ours against PgBouncer, "+w.name, atMost(1.1, times), all.ratio(w, pgBouncer, native))
	}

	works, servers := []workload{oneRow, withTenant, withInitcap}, []driver{native, adopted, snowflakes, pgBouncer}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("By deposit: one-row inserts a second", all, works, servers, native)
	b.cpu("Upstream's CPU per row, µs", all, works, servers)
	for _, w := range works {
		b.check("deposits against native, "+w.name+": adopted, snowflake", atLeast(0.7, percent), all.ratio(w, adopted, native), all.ratio(w, snowflakes, native))
		unharmed(all, w)
	}

	works, servers = []workload{afterQuiet, firstInsert}, []driver{direct, native, adopted, snowflakes, pgBouncer}
	all, err = b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	micros("One insert, µs", all, works, servers)
	for i, w := range works {
		b.check("time against direct, "+w.name+": adopted, snowflake", atMost(float64(2+i), times), all.ratio(w, direct, adopted), all.ratio(w, direct, snowflakes))
		unharmed(all, w)
	}

	works, servers = []workload{byCopy, bySelect, byUnnest, bySmallBulk}, []driver{native, adopted, snowflakes, pgBouncer}
	all, err = b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	micros("By callback, "+number(float64(b.size(bulkRows)))+" rows a statement: µs a row", all, works, servers)
	for _, w := range works {
		b.check("time a row against native, "+w.name+": adopted, snowflake", atMost(3, times), all.ratio(w, native, adopted), all.ratio(w, native, snowflakes))
		unharmed(all, w)
	}

	works, servers = []workload{oneRow}, []driver{direct, pastAdopted, pastFlakes}
	all, err = b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("By callback: one-row inserts a second", all, works, servers, direct)
	b.check("one-row callbacks against native: adopted, snowflake", atLeast(0.35, percent), all.ratio(oneRow, pastAdopted, direct), all.ratio(oneRow, pastFlakes, direct))
	return nil
}
