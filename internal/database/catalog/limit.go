package catalog

import (
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// ServerConnections is how many connections a Limit leaves open to one server. A
	// server counts a connection for a moment after it is closed, and still sees no more than 8.
	ServerConnections = 6

	// idlePoll is how often a dial that waits for a place looks for an idle connection to close.
	idlePoll = 5 * time.Millisecond
)

// Limit bounds the connections to each server, over all of its databases. The zero
// Limit is ready for use.
type Limit struct {
	mu      sync.Mutex
	servers map[string]*places
}

// Server returns the host and port that the database's URL names first.
func (d *Database) Server() string {
	cfg := d.Config()
	return net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))
}

// Apply puts a database under the limit. Call it before the database is used.
func (l *Limit) Apply(d *Database) error {
	p, cfg := l.placesOf(d.Server()), d.pool.Config()
	dial := cfg.ConnConfig.DialFunc
	cfg.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		release, err := p.take(ctx, d)
		if err != nil {
			return nil, err
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			release()
			return nil, err
		}
		return limitedConn{conn, release}, nil
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), cfg)
	if err == nil {
		d.pool.Close()
		d.pool = pool
	}
	return err
}

func (l *Limit) placesOf(server string) *places {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.servers == nil {
		l.servers = map[string]*places{}
	}
	if l.servers[server] == nil {
		l.servers[server] = &places{first: make(chan struct{}, 1)}
	}
	return l.servers[server]
}

// places are the connections to one server.
type places struct {
	first chan struct{} // held by the dial that has waited longest

	mu     sync.Mutex
	owners [ServerConnections]*Database // nil for a free place
	next   int                          // where the search for an idle connection starts
}

// take waits for a place, and closes an idle connection to make one.
func (p *places) take(ctx context.Context, d *Database) (release func(), _ error) {
	select {
	case p.first <- struct{}{}:
		defer func() { <-p.first }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for ctx.Err() == nil {
		release, candidates := p.takeFree(d)
		if release != nil {
			return release, nil
		}
		if !closeIdle(ctx, candidates) {
			time.Sleep(idlePoll)
		}
	}
	return nil, ctx.Err()
}

// takeFree takes a free place, or else returns the owners, starting with another each time.
func (p *places) takeFree(d *Database) (release func(), owners []*Database) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next++
	for n := range p.owners {
		i := (p.next + n) % len(p.owners)
		if p.owners[i] == nil {
			p.owners[i] = d
			return sync.OnceFunc(func() {
				p.mu.Lock()
				defer p.mu.Unlock()
				p.owners[i] = nil
			}), nil
		}
		owners = append(owners, p.owners[i])
	}
	return nil, owners
}

// closeIdle closes the idle connections of the first database that has any.
func closeIdle(ctx context.Context, databases []*Database) bool {
	for _, d := range databases {
		idle := d.pool.AcquireAllIdle(ctx)
		for _, conn := range idle {
			_ = conn.Hijack().Close(ctx) // the socket is closed whatever the error
		}
		if len(idle) > 0 {
			return true
		}
	}
	return false
}

type limitedConn struct {
	net.Conn
	release func()
}

func (c limitedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
