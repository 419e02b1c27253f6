package main

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// proxy measures seqwire in front of a database in which it is installed.
func proxy(ctx context.Context, b *bench) error {
	db, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	n, err := b.startInstalled(ctx, db)
	if err != nil {
		return err
	}

	if err := execute(ctx, n.url, "CREATE TABLE native (id bigserial PRIMARY KEY, n int, v text); CREATE TABLE sink (line text)"); err != nil {
		return err
	}
	pooler, err := testenv.StartPgBouncer(testenv.PgBouncerOptions{Upstream: db.server.Addr, Settings: map[string]string{"pool_mode": "session"}})
	if err != nil {
		return err
	}
	b.own(pooler)
	if err := passThrough(ctx, b, db, n, pooler); err != nil {
		return err
	}
	return largeCopy(ctx, b, db)
}

// startProxy returns a node whose endpoint is the upstream database.
func (b *bench) startProxy(ctx context.Context, db database, flags ...string) (node, error) {
	n, err := b.startNode(ctx, "seqwire", append(flags, "--upstream", db.url)...)
	if err == nil {
		n.url = db.via(n.server.Addr)
	}
	return n, err
}

// startInstalled is startProxy, with seqwire installed in the database.
func (b *bench) startInstalled(ctx context.Context, db database) (node, error) {
	n, err := b.startProxy(ctx, db)
	if err != nil {
		return n, err
	}
	return n, b.command(ctx, "install", n.url)
}

// via is the database's URL through a proxy.
func (db database) via(addr string) string { return strings.Replace(db.url, db.server.Addr, addr, 1) }

func (b *bench) command(ctx context.Context, args ...string) error {
	if out, err := exec.CommandContext(ctx, b.binary, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("seqwire %s: %w\n%s", args[0], err, out)
	}
	return nil
}

func passThrough(ctx context.Context, b *bench, db database, n node, pooler *testenv.Server) error {
	const statement = "SELECT 1"
	through := n.running("through seqwire", statement)
	pgBouncer := endpoint{name: "through PgBouncer, session mode", url: db.via(pooler.Addr), pid: pooler.PID(), statement: statement}
	works, servers := []workload{oneClient, sixteen, batches}, []driver{through, pgBouncer, db.running("direct", statement)}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("`SELECT 1`, rows a second", all, works, servers, pgBouncer)
	b.cpu("The proxy's CPU per row, µs", all, works, servers[:2])
	b.noise(all)
	for _, w := range works {
		b.check("pass-through against PgBouncer, "+w.name, atLeast(1, times), all.ratio(w, through, pgBouncer))
	}
	b.check("CPU a query against PgBouncer's, 16 clients", atMost(1, times), all.of(sixteen, through).cpu/all.of(sixteen, pgBouncer).cpu)

	works, servers = []workload{sixteen}, []driver{keyedTable{through, "native"}, keyedTable{pgBouncer, "native"}}
	all, err = b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("Inserts with a native key, rows a second", all, works, servers, pgBouncer)
	b.check("inserts against PgBouncer", atLeast(1, times), all.ratio(sixteen, through, pgBouncer))
	b.check("CPU an insert against PgBouncer's", atMost(1, times), all.of(sixteen, through).cpu/all.of(sixteen, pgBouncer).cpu)
	return nil
}

// largeCopy sends a gigabyte each way through a new proxy. Upstream makes up
// the one and drops the other, to spare the disk.
func largeCopy(ctx context.Context, b *bench, db database) error {
	n, err := b.startProxy(ctx, db)
	if err != nil {
		return err
	}
	conn, err := pgconn.Connect(ctx, n.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	const lineBytes = 1000
	lines := b.size(1_000_000)
	out := fmt.Sprintf("COPY (SELECT repeat('x', %d) FROM generate_series(1, %d)) TO STDOUT", lineBytes-1, lines)
	if _, err := conn.CopyTo(ctx, io.Discard, out); err != nil {
		return err
	}
	block := strings.Repeat(strings.Repeat("x", lineBytes-1)+"\n", 1000)
	var blocks []io.Reader
	for range lines / 1000 {
		blocks = append(blocks, strings.NewReader(block))
	}
	if _, err := conn.CopyFrom(ctx, io.MultiReader(blocks...), "COPY sink FROM STDIN WHERE false"); err != nil {
		return err
	}
	return b.checkMemory("Peak during a `COPY` of "+megabyte.format(float64(lines)*lineBytes/1e6)+" each way", n, residentPeak, 100)
}
