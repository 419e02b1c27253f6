// Bench measures the built binary beside its peers, on Linux. `make bench` and
// `make soak` run it, and docs/benchmarks.md gives the method.
//
// Figures that are compared come from one run, in alternating rounds. A missed
// target is reported and does not fail the run; a failed query does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// suite is a group of measurements, and one section of the page.
type suite struct {
	name string
	run  func(context.Context, *bench) error
}

var suites = []suite{
	{"core", core}, {"latency", latency}, {"deployed", deployed}, {"scale", scale}, {"million", millionSequences}, {"delegation", delegation}, {"inserts", inserts},
	{"proxy", proxy},
	{"cluster", cluster}, {"keyed", keyed},
}

// options are the same for every suite of a run.
type options struct {
	binary  string
	rounds  int
	seconds int
	threads int
	only    *regexp.Regexp
	quick   bool
	page    string
}

// bench is one suite's run: what it has started, and what it has found.
type bench struct {
	options
	report
	closers []func()
}

// own closes a server at the end of the suite.
func (b *bench) own(server interface{ Close() }) { b.closers = append(b.closers, server.Close) }

func (b *bench) close() {
	for _, closeServer := range slices.Backward(b.closers) {
		closeServer()
	}
}

// size is n, or a hundredth of it in a quick run.
func (o options) size(n int) int {
	if o.quick {
		return n / 100
	}
	return n
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	var o options
	flag.StringVar(&o.binary, "binary", "bin/seqwire", "the seqwire to measure")
	flag.IntVar(&o.rounds, "rounds", 3, "rounds of each trial")
	flag.IntVar(&o.seconds, "seconds", 2, "length of a round")
	flag.IntVar(&o.threads, "threads", max(1, runtime.NumCPU()/2), "threads of pgbench and redis-benchmark")
	flag.BoolVar(&o.quick, "quick", false, "shrink the large tests 100 times, to see that they work")
	flag.StringVar(&o.page, "write", "", "rewrite the tables of this `page`")
	names := flag.String("suites", "", "suites to run, with commas (default all)")
	only := flag.String("only", "", "run only the trials whose \"work: server\" matches this `regexp`")
	soakFor := flag.Duration("soak", 0, "run the soak for this long, and no suite")
	flag.Parse()

	if peer := os.Getenv(peerVariable); peer != "" {
		return servePeer(peer)
	}
	switch {
	case runtime.GOOS != "linux":
		return errors.New("the benchmarks need Linux, for /proc and epoll")
	case o.rounds < 1 || o.seconds < 1 || o.threads < 1:
		return errors.New("-rounds, -seconds and -threads must be at least 1")
	case o.page != "" && (o.quick || *only != ""):
		return errors.New("-write needs whole suites: leave out -quick and -only")
	}
	o.only, err = regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	o.binary, err = filepath.Abs(o.binary)
	if err != nil {
		return err
	}
	if *soakFor > 0 {
		b := &bench{options: o}
		defer b.close()
		return soak(ctx, b, *soakFor)
	}
	chosen, err := choose(*names)
	if err != nil {
		return err
	}
	for _, s := range chosen {
		if failed := runSuite(ctx, s, o); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failed))
			log.Printf("%s failed", s.name)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return err
}

func choose(names string) ([]suite, error) {
	if names == "" {
		return suites, nil
	}
	var chosen []suite
	var known []string
	for _, s := range suites {
		known = append(known, s.name)
	}
	for name := range strings.SplitSeq(names, ",") {
		i := slices.Index(known, strings.TrimSpace(name))
		if i < 0 {
			return nil, fmt.Errorf("there is no suite %q: choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, suites[i])
	}
	return chosen, nil
}

func runSuite(ctx context.Context, s suite, o options) error {
	b, began := &bench{options: o}, time.Now()
	defer b.close()
	if err := s.run(ctx, b); err != nil {
		return err
	}
	text := strings.Join(b.blocks, "\n") + "\n" + conditions(ctx, o)
	fmt.Printf("\n## %s\n\n%s\n%s", s.name, text, b.scoreboard())
	log.Printf("%s took %v", s.name, time.Since(began).Round(time.Second))
	if o.page == "" {
		return nil
	}
	return rewriteBlock(o.page, s.name, text)
}
