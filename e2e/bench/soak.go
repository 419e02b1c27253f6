package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/sleep"
)

const (
	soakClients = 8
	soakPause   = 40 * time.Millisecond // per client, so 200 connections a second in all
	soakSamples = 60
)

// gauge is something that must not grow.
type gauge struct {
	name    string
	slack   float64 // what the connections in flight, or the garbage collector, can account for
	read    func() (float64, error)
	samples []float64
}

// thirds returns the medians of the middle and last thirds of the samples. The
// first third is warm-up.
func (g *gauge) thirds() (middle, last float64) {
	n := len(g.samples) / 3
	return median(g.samples[n : 2*n]), median(g.samples[2*n:])
}

func (g *gauge) verdict() error {
	if middle, last := g.thirds(); last > middle+g.slack {
		return fmt.Errorf("%s grew from %s to %s", g.name, number(middle), number(last))
	}
	return nil
}

// soak opens and ends connections in every way, and fails if the node grows.
func soak(ctx context.Context, b *bench, length time.Duration) error {
	db, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	httpAddr, err := b.reservePort()
	if err != nil {
		return err
	}
	n, err := b.startProxy(ctx, db, "--http", httpAddr)
	if err != nil {
		return err
	}
	gauges := []*gauge{
		{name: "Resident MB", slack: 3, read: func() (float64, error) {
			now, _, err := residentMB(n.pid)
			return now, err
		}},
		{name: "Goroutines", slack: soakClients, read: func() (float64, error) { return goroutines(ctx, httpAddr) }},
		{name: "Descriptors", slack: soakClients, read: func() (float64, error) {
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.pid))
			return float64(len(open)), err
		}},
	}

	var visits atomic.Int64
	clients, failing := errgroup.WithContext(ctx)
	running, finish := context.WithCancel(failing)
	for range soakClients {
		clients.Go(func() (err error) {
			for err == nil && sleep.For(running, soakPause) == nil {
				err = visit(ctx, n, visits.Add(1))
			}
			return err
		})
	}
	err = watch(running, gauges, length/soakSamples)
	finish()
	if err := errors.Join(clients.Wait(), err); err != nil {
		return err
	}

	var rows [][]string
	for _, g := range gauges {
		middle, last := g.thirds()
		rows = append(rows, []string{g.name, number(middle), number(last)})
		err = errors.Join(err, g.verdict())
	}
	title := fmt.Sprintf("%s connections in %v", number(float64(visits.Load())), length)
	fmt.Print(markdownTable([]string{title, "Middle third", "Last third"}, rows))
	return err
}

func watch(ctx context.Context, gauges []*gauge, interval time.Duration) error {
	for range soakSamples {
		if err := sleep.For(ctx, interval); err != nil {
			return err
		}
		var line []string
		for _, g := range gauges {
			value, err := g.read()
			if err != nil {
				return err
			}
			g.samples, line = append(g.samples, value), append(line, g.name+" "+number(value))
		}
		log.Print(strings.Join(line, ", "))
	}
	return nil
}

func goroutines(ctx context.Context, httpAddr string) (count float64, err error) {
	var metrics strings.Builder
	if err := fetch(ctx, httpAddr, "/metrics", &metrics); err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(metrics.String(), "\nseqwire_goroutines ")
	if _, err := fmt.Sscan(value, &count); err != nil {
		return 0, fmt.Errorf("seqwire_goroutines in /metrics: %w", err)
	}
	return count, nil
}

// visit is the life of one connection. Its turn picks what it does, and whether
// it says goodbye.
func visit(ctx context.Context, n node, turn int64) error {
	url, kind := n.server.URL(), turn%11
	if kind == 0 {
		url = n.url
	}
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if turn%2 == 0 {
		defer conn.Conn().Close()
	}
	switch kind {
	case 0: // through the proxy
		return expectRows(ctx, conn, "SELECT 1", 1)
	case 1: // leaves in the middle of a result
		result := conn.ExecParams(ctx, drawNextval+" FROM generate_series(1, 1000000)", nil, nil, nil, nil)
		if !result.NextRow() {
			_, err := result.Close()
			return errors.Join(errors.New("a batch gave no row"), err)
		}
		return conn.Conn().Close()
	case 2: // leaves a transaction open
		return conn.Exec(ctx, "BEGIN; CREATE TEMP SEQUENCE scratch; SELECT nextval('scratch')").Close()
	case 3:
		return expectRows(ctx, conn, "SELECT * FROM pg_sequences WHERE sequencename = 'ids'", 1)
	case 4: // text that no cache has seen
		_, err := conn.Prepare(ctx, "mine", fmt.Sprintf("%s AS id%d", drawNextval, turn), nil)
		return err
	case 5: // leaves in the middle of a message
		_, err := conn.Conn().Write([]byte("Q\x00\x00\x10\x00SELECT"))
		return err
	}
	return expectRows(ctx, conn, "SELECT nextval('ids'), snowflake_id() FROM generate_series(1, 100)", 100)
}
