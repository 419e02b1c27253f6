package main

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

const (
	drawNextval   = "SELECT nextval('ids')"
	drawSnowflake = "SELECT snowflake_id()"
)

// node is a seqwire that has the sequence ids, and an endpoint that draws from it.
type node struct {
	endpoint
	server *testenv.Seqwire
}

func (b *bench) startNode(ctx context.Context, name string, flags ...string) (node, error) {
	server, err := testenv.StartSeqwire(b.binary, flags...)
	if err != nil {
		return node{}, err
	}
	b.own(server)
	n := node{endpoint{name: name, url: server.URL(), pid: server.PID(), statement: drawNextval}, server}
	return n, execute(ctx, n.url, "CREATE SEQUENCE ids")
}

// database is a PostgreSQL that has the sequences ids and cached, and an
// endpoint that draws from ids.
type database struct {
	endpoint
	server *testenv.Postgres
}

func (b *bench) startPostgres(ctx context.Context) (database, error) {
	return b.startPostgresBy(ctx, testenv.StartPostgres, nil)
}

// startPostgresBy makes the server demand TLS, if there is a certificate.
func (b *bench) startPostgresBy(ctx context.Context, start func(testenv.Options) (*testenv.Postgres, error), cert *testenv.Cert) (database, error) {
	// These two undo what makes a server for tests small.
	server, err := start(testenv.Options{TLS: cert, Settings: map[string]string{
		"shared_buffers": "128MB", "dynamic_shared_memory_type": "posix",
	}})
	if err != nil {
		return database{}, err
	}
	b.own(server)
	d := database{endpoint{name: "PostgreSQL, CACHE 1", url: server.URL(), pid: server.PID(), statement: drawNextval}, server}
	return d, execute(ctx, d.url, "CREATE SEQUENCE ids; CREATE SEQUENCE cached CACHE 1000")
}

// field is the servers that the core and latency suites compare.
type field struct {
	nextval, snowflake, postgres, cached, psqlWire, responder endpoint
}

func (b *bench) startField(ctx context.Context) (f field, err error) {
	n, err := b.startNode(ctx, "seqwire `nextval`")
	if err != nil {
		return f, err
	}
	f.nextval, f.snowflake = n.endpoint, n.running("seqwire `snowflake_id()`", drawSnowflake)
	d, err := b.startPostgres(ctx)
	if err != nil {
		return f, err
	}
	f.postgres, f.cached = d.endpoint, d.running("PostgreSQL, CACHE 1000", "SELECT nextval('cached')")
	f.psqlWire, err = b.startPeer(psqlWirePeer)
	if err != nil {
		return f, err
	}
	f.responder, err = b.startPeer(responderPeer)
	return f, err
}

// execute runs SQL on a connection of its own.
func execute(ctx context.Context, url, sql string) error {
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}

// expectRows runs a query that must give so many rows, and keeps none of them.
func expectRows(ctx context.Context, conn *pgconn.PgConn, sql string, want int) error {
	result, rows := conn.ExecParams(ctx, sql, nil, nil, nil, nil), 0
	for result.NextRow() {
		rows++
	}
	if _, err := result.Close(); err != nil {
		return fmt.Errorf("%s: %w", sql, err)
	}
	if rows != want {
		return fmt.Errorf("%s: %d rows, want %d", sql, rows, want)
	}
	return nil
}

// drawBatch draws so many IDs in one query.
func (e endpoint) drawBatch(ctx context.Context, rows int) error {
	conn, err := pgconn.Connect(ctx, e.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return expectRows(ctx, conn, fmt.Sprintf("%s FROM generate_series(1, %d)", e.statement, rows), rows)
}

// reservePort returns an address that is this suite's to listen on.
func (b *bench) reservePort() (string, error) {
	addr, release, err := testenv.ReservePort()
	if err == nil {
		b.closers = append(b.closers, release)
	}
	return addr, err
}
