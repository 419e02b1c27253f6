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
	"golang.org/x/sync/semaphore"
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
		taken, err := p.take(ctx, d)
		if err != nil {
			return nil, err
		}
		if taken.Conn, err = dial(ctx, network, address); err != nil {
			taken.release()
			return nil, err
		}
		return taken, nil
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
		l.servers[server] = &places{first: semaphore.NewWeighted(1)}
	}
	return l.servers[server]
}

// places are the connections to one server.
type places struct {
	first *semaphore.Weighted // held by the dial that has waited longest

	mu    sync.Mutex
	taken []*place
}

// place is one connection, from before it is dialled.
type place struct {
	net.Conn
	owner   *Database
	used    atomic.Int64 // when it was last written to
	release func()
}

func (p *place) Write(b []byte) (int, error) {
	p.used.Store(time.Now().UnixNano())
	return p.Conn.Write(b)
}

func (p *place) Close() error {
	defer p.release()
	return p.Conn.Close()
}

// take waits for a place, and closes an idle connection to make one.
func (p *places) take(ctx context.Context, d *Database) (*place, error) {
	if err := p.first.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.first.Release(1)
	for ctx.Err() == nil {
		free, candidates := p.takeFree(d)
		if free != nil {
			return free, nil
		}
		if !slices.ContainsFunc(candidates, func(o *Database) bool { return o.Disconnect(ctx) }) {
			time.Sleep(idlePoll)
		}
	}
	return nil, ctx.Err()
}

// takeFree takes a free place, or else returns the owners, the longest unused first.
func (p *places) takeFree(d *Database) (free *place, owners []*Database) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.taken) < ServerConnections {
		free = &place{owner: d, release: func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.taken = slices.DeleteFunc(p.taken, func(o *place) bool { return o == free })
		}}
		p.taken = append(p.taken, free)
		return free, nil
	}
	slices.SortFunc(p.taken, func(a, b *place) int { return cmp.Compare(a.used.Load(), b.used.Load()) })
	for _, taken := range p.taken {
		owners = append(owners, taken.owner)
	}
	return nil, owners
}

// Disconnect closes the idle connections, and reports whether there were any.
func (d *Database) Disconnect(ctx context.Context) bool {
	idle := d.pool.AcquireAllIdle(ctx)
	for _, conn := range idle {
		_ = conn.Hijack().Close(ctx) // the socket is closed whatever the error
	}
	return len(idle) > 0
}
