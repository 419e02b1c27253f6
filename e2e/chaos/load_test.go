package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"
)

// source is one stream of IDs.
type source struct {
	name, call string
	ordered    bool // over the whole cluster, at the price of a write for each draw
}

const schema = "CREATE SEQUENCE IF NOT EXISTS plain; CREATE SEQUENCE IF NOT EXISTS ordered USING ordered"

var sources = [...]source{
	{"plain", "nextval('plain')", false},
	{"snowflake", "snowflake_id()", false},
	{"ordered", "nextval('ordered')", true},
}

// client is one connection. Its draw appends what arrives, even before an error.
type client interface {
	draw(ctx context.Context, s source, values []int64) ([]int64, error)
	close()
}

// pgxClient asks for batches, with prepared statements and binary results.
type pgxClient struct{ conn *pgx.Conn }

func dialPgx(ctx context.Context, url string) (client, error) {
	conn, err := pgx.Connect(ctx, url)
	return pgxClient{conn}, err
}

func (c pgxClient) draw(ctx context.Context, s source, values []int64) ([]int64, error) {
	most := *batch
	if s.ordered {
		most = 10
	}
	rows, _ := c.conn.Query(ctx, "SELECT "+s.call+" FROM generate_series(1, $1::int)", 1+rand.IntN(most))
	var v int64
	_, err := pgx.ForEachRow(rows, []any{&v}, func() error {
		values = append(values, v)
		return nil
	})
	return values, err
}

func (c pgxClient) close() { _ = c.conn.Close(context.Background()) }

// pqClient asks lib/pq for one value at a time, with simple queries and text results.
type pqClient struct {
	db   *sql.DB
	conn *sql.Conn
}

func dialPq(ctx context.Context, url string) (client, error) {
	connector, err := pq.NewConnector(url)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	conn, err := db.Conn(ctx)
	if err != nil {
		db.Close()
	}
	return pqClient{db, conn}, err
}

func (c pqClient) draw(_ context.Context, s source, values []int64) ([]int64, error) {
	var v int64
	// A context that can end would cost lib/pq a goroutine for each query.
	if err := c.conn.QueryRowContext(context.Background(), "SELECT "+s.call).Scan(&v); err != nil {
		return values, err
	}
	return append(values, v), nil
}

func (c pqClient) close() {
	c.conn.Close()
	c.db.Close()
}

// load is two clients for each source on each node, and what they have received.
type load struct {
	began   time.Time
	ledgers [len(sources)]ledger

	// served is when the latest request that succeeded was sent.
	served [nodeCount][len(sources)]atomic.Int64

	refused, broken atomic.Int64 // requests told to retry, and connections lost or never made
	stoppedUntil    atomic.Int64 // a request sent before this may meet the stop after a restore
	unexpected      atomic.Pointer[error]

	cancel  context.CancelFunc
	clients sync.WaitGroup
}

func startLoad(nodes []*node) *load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &load{began: time.Now(), cancel: cancel}
	for n := range nodes {
		for s := range sources {
			for _, dial := range []func(context.Context, string) (client, error){dialPgx, dialPq} {
				l.clients.Go(func() {
					for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
						c, err := dial(ctx, nodes[n].URL()+"?sslmode=disable")
						if err == nil {
							err = l.drawUntilError(ctx, c, nodes[n], s)
							c.close()
						}
						if ctx.Err() == nil {
							l.classify(err)
						}
					}
				})
			}
		}
	}
	return l
}

func (l *load) now() time.Duration { return time.Since(l.began) }

func (l *load) drawUntilError(ctx context.Context, c client, n *node, s int) (err error) {
	name := n.name()
	var values []int64
	for ctx.Err() == nil {
		sent := l.now()
		values, err = c.draw(ctx, sources[s], values[:0])
		l.ledgers[s].record(name, sent, l.now(), values)
		if codeOf(err) == "XX001" && int64(sent) < l.stoppedUntil.Load() {
			l.refused.Add(1)
			time.Sleep(*pause)
			continue
		}
		if err != nil {
			return fmt.Errorf("%s on node %s: %w", sources[s].name, name, err)
		}
		l.served[n.index][s].Store(int64(sent))
		time.Sleep(rand.N(2 * *pause))
	}
	return ctx.Err()
}

// codeOf returns an error's SQLSTATE, or "" if it has none.
func codeOf(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	if e, ok := errors.AsType[*pq.Error](err); ok {
		return string(e.Code)
	}
	return ""
}

// classify lets through only the errors that tell a client to try again.
func (l *load) classify(err error) {
	switch codeOf(err) {
	case "57P03":
		l.refused.Add(1)
	case "", "57P01":
		l.broken.Add(1)
	default:
		l.unexpected.CompareAndSwap(nil, &err)
	}
}

// awaitService waits until every node has served a new request of every source.
func (l *load) awaitService() error {
	since := int64(l.now())
	return await(func() error {
		if l.unexpected.Load() != nil {
			return nil
		}
		for n := range l.served {
			for s := range sources {
				if l.served[n][s].Load() < since {
					return fmt.Errorf("node %d serves no %s", n, sources[s].name)
				}
			}
		}
		return nil
	})
}

func (l *load) stop() {
	l.cancel()
	l.clients.Wait()
}

func (l *load) count() (values int64) {
	for s := range sources {
		values += l.ledgers[s].count()
	}
	return values
}

func (l *load) check() (err error) {
	for s, source := range sources {
		if e := errors.Join(l.ledgers[s].checkUnique(), l.ledgers[s].checkOrder(source.ordered)); e != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", source.name, e))
		}
	}
	if e := l.unexpected.Load(); e != nil {
		err = errors.Join(err, fmt.Errorf("an error that no client would retry: %w", *e))
	}
	return err
}
