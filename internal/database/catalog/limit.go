package catalog

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// ServerConnections is how many connections a Limit leaves open to one server. A
// server counts a connection for a moment after it is closed, and still sees no more than 8.
const ServerConnections = 6

// Limit closes idle connections to a server's databases, to make room for new ones. It
// holds up no dial, so its users bound how many are in use. The zero Limit is ready for use.
type Limit struct {
	mu   sync.Mutex
	open []*counted
}

// Server returns the host and port that the database's URL names first.
func (d *Database) Server() string {
	cfg := d.Config()
	return net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))
}

// Apply puts a database under the limit. Call it before the database is used.
func (l *Limit) Apply(d *Database) error {
	cfg := d.pool.Config()
	dial := cfg.ConnConfig.DialFunc
	cfg.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		c := &counted{limit: l, owner: d}
		for _, owner := range l.add(c) {
			if !l.exceeded() {
				break
			}
			owner.Disconnect(ctx)
		}
		if c.Conn, err = dial(ctx, network, address); err != nil {
			l.remove(c)
			return nil, err
		}
		return c, nil
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err == nil {
		d.pool.Close()
		d.pool = pool
	}
	return err
}

// add returns the owners of the connections, the longest unused first.
func (l *Limit) add(c *counted) (owners []*Database) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slices.SortFunc(l.open, func(a, b *counted) int { return cmp.Compare(a.used.Load(), b.used.Load()) })
	for _, o := range l.open {
		owners = append(owners, o.owner)
	}
	l.open = append(l.open, c)
	return owners
}

func (l *Limit) remove(c *counted) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(o *counted) bool { return o == c })
}

func (l *Limit) exceeded() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.open) > ServerConnections
}

// counted is one connection, from before it is dialled.
type counted struct {
	net.Conn
	limit *Limit
	owner *Database
	used  atomic.Int64 // when it was last written to
}

func (c *counted) Write(b []byte) (int, error) {
	c.used.Store(time.Now().UnixNano())
	return c.Conn.Write(b)
}

func (c *counted) Close() error {
	defer c.limit.remove(c)
	return c.Conn.Close()
}

// Disconnect closes the idle connections.
func (d *Database) Disconnect(ctx context.Context) {
	for _, conn := range d.pool.AcquireAllIdle(ctx) {
		_ = conn.Hijack().Close(ctx) // the socket is closed whatever the error
	}
}
