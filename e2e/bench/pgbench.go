package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

const batchRows = 1000

// workload is a shape of requests. The server under test says what they draw.
type workload struct {
	name     string
	clients  int
	simple   bool // the simple protocol, in place of prepared statements
	pipeline int  // statements per round trip, if more than one
	batch    bool // batchRows rows a statement
	rate     int  // requests offered a second; 0 sends as fast as replies come
	timed    bool // record each request's latency
}

var (
	oneClient = workload{name: "1 client", clients: 1}
	sixteen   = workload{name: "16 clients", clients: 16}
	simple    = workload{name: "16 clients, simple protocol", clients: 16, simple: true}
	pipelines = workload{name: "pipelines of 100", clients: 4, pipeline: 100}
	batches   = workload{name: "1,000 rows a query", clients: 4, batch: true}
)

// script returns one pgbench transaction, and the number of rows it makes.
func (w workload) script(statement string) (text string, rows int) {
	switch {
	case w.batch:
		return fmt.Sprintf("%s FROM generate_series(1, %d);\n", statement, batchRows), batchRows
	case w.pipeline > 0:
		return "\\startpipeline\n" + strings.Repeat(statement+";\n", w.pipeline) + "\\endpipeline\n", w.pipeline
	}
	return statement + ";\n", 1
}

// endpoint is a server that speaks PostgreSQL's protocol, and a statement to send it.
type endpoint struct {
	name      string
	url       string
	pid       int // of the process tree whose CPU time counts
	statement string
	batchOnly bool
}

// running returns the same server under another name, with another statement.
func (e endpoint) running(name, statement string) endpoint {
	e.name, e.statement = name, statement
	return e
}

// encrypted returns the same server under another name, reached over TLS.
func (e endpoint) encrypted(name string) endpoint {
	address, _, _ := strings.Cut(e.url, "?")
	e.name, e.url = name, address+"?sslmode=require"
	return e
}

// address returns the host and port of the server's URL.
func (e endpoint) address() string {
	u, _ := url.Parse(e.url) // the benchmarks made it
	return u.Host
}

func (e endpoint) label() string { return e.name }

func (e endpoint) takes(w workload) bool { return w.batch || !e.batchOnly }

func (e endpoint) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	program, err := testenv.Find("pgbench")
	if err != nil {
		return unmeasured, err
	}
	dir, err := os.MkdirTemp("", "seqwire-pgbench")
	if err != nil {
		return unmeasured, err
	}
	defer os.RemoveAll(dir)
	script, rows := w.script(e.statement)
	cmd := exec.CommandContext(ctx, program, append(w.arguments(b.options), e.url)...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(script)
	cmd.Env = []string{"LC_ALL=C", "PGSSLMODE=disable", "PGGSSENCMODE=disable"}

	s, err := measure(e.pid, func() (done, perSecond float64, err error) {
		out, err := cmd.CombinedOutput()
		if err != nil {
			return 0, 0, fmt.Errorf("pgbench: %w\n%s", err, out)
		}
		done, perSecond, err = parsePgbench(string(out))
		return done * float64(rows), perSecond * float64(rows), err
	})
	if err != nil {
		return unmeasured, err
	}
	if w.timed {
		latencies, err := readLatencies(dir)
		if err != nil {
			return unmeasured, err
		}
		s.p50, s.p99, s.p999 = percentile(latencies, 500), percentile(latencies, 990), percentile(latencies, 999)
	}
	return s, nil
}

func (w workload) arguments(o options) []string {
	protocol := "prepared"
	if w.simple {
		protocol = "simple"
	}
	// Logging in counts toward --time, though not toward the rate.
	seconds := o.seconds + w.clients/500
	args := []string{
		"--no-vacuum", "--file=-", "--protocol=" + protocol, fmt.Sprint("--client=", w.clients),
		fmt.Sprint("--jobs=", min(o.threads, w.clients)), fmt.Sprint("--time=", seconds),
	}
	if w.rate > 0 {
		args = append(args, fmt.Sprint("--rate=", w.rate))
	}
	if w.timed {
		args = append(args, "--log")
	}
	return args
}

var pgbenchSummary = regexp.MustCompile(`(?s)actually processed: ([1-9]\d*)\n.*\ntps = ([\d.]+) \(without initial connection time\)`)

func parsePgbench(out string) (done, perSecond float64, err error) {
	m := pgbenchSummary.FindStringSubmatch(out)
	if m == nil {
		return 0, 0, fmt.Errorf("pgbench reports no finished transaction:\n%s", out)
	}
	_, err = fmt.Sscan(m[1]+" "+m[2], &done, &perSecond)
	return done, perSecond, err
}

// readLatencies returns, sorted, the microseconds in pgbench's logs. At a fixed
// rate they count from when a request was due, so a stall is charged to every
// request that it held up.
func readLatencies(dir string) (latencies []float64, err error) {
	logs, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range logs {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line) // client, transaction, latency, ...
			if len(fields) < 3 {
				return nil, fmt.Errorf("pgbench logged %q", line)
			}
			micros, err := strconv.ParseFloat(fields[2], 64)
			if err != nil {
				return nil, fmt.Errorf("pgbench logged %q", line)
			}
			latencies = append(latencies, micros)
		}
	}
	if len(latencies) == 0 {
		return nil, errors.New("pgbench logged no transaction")
	}
	slices.Sort(latencies)
	return latencies, nil
}
