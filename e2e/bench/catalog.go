package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/sleep"
)

// restPeriod is how long a node is left alone before its memory is read.
const restPeriod = 6 * time.Second

// catalogCosts are those of a node with many sequences, in ms of its CPU and in MB.
type catalogCosts struct{ start, metrics, status, lookup, rest, peak float64 }

// largeCatalog compares 100,000 idle sequences with a tenth as many.
func largeCatalog(ctx context.Context, b *bench) error {
	few, many, err := b.compareCatalogs(ctx, 10_000, 100_000)
	b.check("CPU of a start with 100,000 sequences", atMost(1200, unit{1, " ms"}), many.start)
	b.check("peak with 100,000 sequences", atMost(100, megabyte), many.peak)
	b.check("growth of `/metrics` and of a lookup (none, with room for noise)", atMost(1.5, times), many.metrics/few.metrics, many.lookup/few.lookup)
	return err
}

// millionSequences measures a node at its limit.
func millionSequences(ctx context.Context, b *bench) error {
	few, many, err := b.compareCatalogs(ctx, 10_000, 1_000_000)
	b.check("peak with a million sequences", atMost(600, megabyte), many.peak)
	b.check("growth of `/metrics` (none, with room for noise)", atMost(1.5, times), many.metrics/few.metrics)
	return err
}

func (b *bench) compareCatalogs(ctx context.Context, small, large int) (few, many catalogCosts, err error) {
	few, err = b.measureCatalog(ctx, b.size(small))
	if err == nil {
		many, err = b.measureCatalog(ctx, b.size(large))
	}
	b.table([]string{"Idle sequences", number(float64(b.size(small))), number(float64(b.size(large)))}, [][]string{
		{"A start, ms of CPU", number(few.start), number(many.start)},
		{"`/metrics`, ms of CPU", number(few.metrics), number(many.metrics)},
		{"The status route, ms of CPU", number(few.status), number(many.status)},
		{"A catalog query for one sequence, ms of CPU", number(few.lookup), number(many.lookup)},
		{"Resident at rest after all that, MB", number(few.rest), number(many.rest)},
		{"Peak since the start, MB", number(few.peak), number(many.peak)},
	})
	return few, many, err
}

// createSequences makes s0, s1 and so on, 500 to a transaction.
func createSequences(ctx context.Context, url string, count int) error {
	for first := 0; first < count; first += 500 {
		var script strings.Builder
		for i := first; i < min(first+500, count); i++ {
			fmt.Fprintf(&script, "CREATE SEQUENCE s%d;", i)
		}
		if err := execute(ctx, url, script.String()); err != nil {
			return err
		}
	}
	return nil
}

// measureCatalog makes the sequences, and then measures a node that starts on them.
func (b *bench) measureCatalog(ctx context.Context, count int) (c catalogCosts, err error) {
	addr, err := b.reservePort()
	if err != nil {
		return c, err
	}
	n, err := b.startNode(ctx, "seqwire", "--http", addr)
	if err != nil {
		return c, err
	}
	defer n.server.Kill()
	if err := createSequences(ctx, n.url, count-1); err != nil { // startNode has made one
		return c, err
	}
	n.server.Stop()
	if err := n.server.Restart(); err != nil {
		return c, err
	}
	pid := n.server.PID()
	started, err := readProcess(pid)
	if err != nil {
		return c, err
	}
	conn, err := pgconn.Connect(ctx, n.url)
	if err != nil {
		return c, err
	}
	defer conn.Close(ctx)

	var errs [5]error
	c.start = started.own.Seconds() * 1000
	c.metrics, errs[0] = b.cpuOf(pid, func() error { return fetch(ctx, addr, "/metrics", io.Discard) })
	c.status, errs[1] = b.cpuOf(pid, func() error { return fetch(ctx, addr, "/api/status", io.Discard) })
	c.lookup, errs[2] = b.cpuOf(pid, func() error { return expectRows(ctx, conn, "SELECT * FROM pg_sequences WHERE sequencename = 's7'", 1) })
	errs[3] = sleep.For(ctx, time.Duration(b.size(int(restPeriod))))
	c.rest, c.peak, errs[4] = residentMB(pid)
	return c, errors.Join(errs[:]...)
}

// cpuOf repeats a request for a round, and returns the milliseconds of CPU that each cost a process.
func (b *bench) cpuOf(pid int, request func() error) (float64, error) {
	before, err := readProcess(pid)
	requests := 0
	for end := time.Now().Add(time.Duration(b.seconds) * time.Second); err == nil && time.Now().Before(end); requests++ {
		err = request()
	}
	if err != nil {
		return 0, err
	}
	after, err := readProcess(pid)
	return (after.own - before.own).Seconds() * 1000 / float64(requests), err
}

func fetch(ctx context.Context, addr, path string, body io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+path, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	_, err = io.Copy(body, response.Body)
	return err
}
