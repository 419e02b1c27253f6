package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// restPeriod is how long a node is left alone before its memory is read. It
// covers the first sample of its rates, which reads every sequence.
const restPeriod = 10 * time.Second

// lookups ask for one sequence. The first two are among those that psql's \d sends.
var lookups = []string{
	`SELECT c.oid FROM pg_class c LEFT JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relname ~ '^(s7)$' AND pg_table_is_visible(c.oid)`,
	`SELECT c.relkind FROM pg_class c LEFT JOIN pg_class tc ON c.reltoastrelid = tc.oid WHERE c.oid = 's7'::regclass`,
	`SELECT * FROM pg_sequence WHERE seqrelid = 's7'::regclass`,
	`SELECT * FROM pg_sequences WHERE schemaname = 'public' AND sequencename = 's7'`,
	`SELECT * FROM seqwire.segments WHERE name = 's7'`,
}

// catalogCosts are those of a node with many sequences, in MB and in ms of its CPU.
type catalogCosts struct {
	created, restarted, worked, peak float64
	metrics, status, search, lookup  float64
}

// largeCatalog compares 100,000 sequences with a tenth as many, and with the last release.
func largeCatalog(ctx context.Context, b *bench) error {
	released, err := testenv.FindReleased()
	if err != nil {
		return err
	}
	count := b.size(100_000)
	var few, many, old catalogCosts
	for _, trial := range []struct {
		costs  *catalogCosts
		binary string
		count  int
	}{{&few, b.binary, count / 10}, {&many, b.binary, count}, {&old, released, count}} {
		*trial.costs, err = b.measureCatalog(ctx, trial.binary, trial.count)
		if err != nil {
			return err
		}
	}
	size := number(float64(count))
	b.catalogTable([]string{number(float64(count / 10)), size, size + ", the last release"}, few, many, old)
	b.check("resident with "+size+" sequences: created, restarted, after the requests", atMost(100, megabyte), many.created, many.restarted, many.worked)
	b.check("CPU of `/metrics` and of the status route, against the last release", atMost(0.1, percent), many.metrics/old.metrics, many.status/old.status)
	b.check("their growth, and a lookup's, for 10 times the sequences (none, with room for noise)", atMost(1.5, times),
		many.metrics/few.metrics, many.status/few.status, many.lookup/few.lookup)
	return nil
}

// millionSequences measures a node at its limit.
func millionSequences(ctx context.Context, b *bench) error {
	count := b.size(1_000_000)
	costs, err := b.measureCatalog(ctx, b.binary, count)
	if err != nil {
		return err
	}
	b.catalogTable([]string{number(float64(count))}, costs)
	b.check("resident: created, restarted, after the requests", atMost(1000, megabyte), costs.created, costs.restarted, costs.worked)
	return nil
}

func (b *bench) catalogTable(columns []string, all ...catalogCosts) {
	rows := [][]string{
		{"Resident at rest after creating them, MB"}, {"Resident at rest after a restart, MB"}, {"Resident at rest after the requests below, MB"},
		{"Peak during the restart, MB"},
		{"`/metrics`, ms of CPU"}, {"The status route, ms of CPU"}, {"A search on the status page, ms of CPU"}, {"A catalog query for one sequence, ms of CPU"},
	}
	for _, c := range all {
		for i, figure := range []float64{c.created, c.restarted, c.worked, c.peak, c.metrics, c.status, c.search, c.lookup} {
			rows[i] = append(rows[i], number(figure))
		}
	}
	b.table(append([]string{"Idle sequences"}, columns...), rows)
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

func (b *bench) measureCatalog(ctx context.Context, binary string, count int) (c catalogCosts, err error) {
	addr, release, err := testenv.ReservePort()
	if err != nil {
		return c, err
	}
	defer release()
	server, err := testenv.StartSeqwire(binary, "--http", addr)
	if err != nil {
		return c, err
	}
	defer server.Close()

	// Each step runs only if all before it have succeeded.
	step := func(do func() error) {
		if err == nil {
			err = do()
		}
	}
	resident := func(figure *float64, field string) {
		step(func() (err error) { *figure, err = megabytes(server.PID(), field); return err })
	}
	atRest := func(figure *float64) {
		step(func() error { return sleep(ctx, time.Duration(b.size(int(restPeriod)))) })
		resident(figure, residentNow)
	}
	cost := func(figure *float64, request func() error) {
		step(func() (err error) { *figure, err = b.cpuOf(server.PID(), request); return err })
	}

	step(func() error { return createSequences(ctx, server.URL(), count) })
	atRest(&c.created)
	server.Stop()
	step(server.Restart)
	atRest(&c.restarted)
	resident(&c.peak, residentPeak)
	cost(&c.metrics, func() error { return fetch(ctx, "http://"+addr+"/metrics") })
	cost(&c.status, func() error { return fetch(ctx, "http://"+addr+"/api/status") })
	cost(&c.search, func() error { return fetch(ctx, "http://"+addr+"/api/status?q=s777") })
	var conn *pgconn.PgConn
	step(func() (err error) { conn, err = pgconn.Connect(ctx, server.URL()); return err })
	if err != nil {
		return c, err
	}
	defer conn.Close(ctx)
	cost(&c.lookup, func() error {
		for _, sql := range lookups {
			if err := expectRows(ctx, conn, sql, 1); err != nil {
				return err
			}
		}
		return nil
	})
	c.lookup /= float64(len(lookups))
	atRest(&c.worked)
	return c, err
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

func fetch(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
