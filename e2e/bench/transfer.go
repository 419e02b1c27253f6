package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// transfers measures dump against the last release's, and a second import or
// restore into a cluster against the first.
func transfers(ctx context.Context, b *bench) error {
	if err := compareDumps(ctx, b); err != nil {
		return err
	}
	return repeatTransfers(ctx, b)
}

// startSource starts a node with so many sequences, each of which has issued a value.
func (b *bench) startSource(ctx context.Context, binary string, count int) (*testenv.Seqwire, error) {
	server, err := testenv.StartSeqwire(binary)
	if err != nil {
		return nil, err
	}
	b.own(server)
	for first := 0; first < count && err == nil; first += 500 {
		var script strings.Builder
		for i := first; i < min(first+500, count); i++ {
			fmt.Fprintf(&script, "CREATE SEQUENCE s%d; SELECT setval('s%[1]d', 100);", i)
		}
		err = execute(ctx, server.URL(), script.String())
	}
	return server, err
}

// runTo runs a program with its output sent to out, and returns its CPU time.
func runTo(ctx context.Context, out io.Writer, program string, args ...string) (time.Duration, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdout, cmd.Stderr = out, &complaints
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s %s: %w\n%s", filepath.Base(program), args[0], err, complaints.String())
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// compareDumps runs each dump once, since the older one is slow and CPU time varies little.
func compareDumps(ctx context.Context, b *bench) error {
	released, err := testenv.FindReleased()
	if err != nil {
		return err
	}
	count := b.size(100_000)
	var rows [][]string
	var totals []float64
	for _, version := range []struct{ name, binary string }{{"this version", b.binary}, {"the last release", released}} {
		source, err := b.startSource(ctx, version.binary, count)
		if err != nil {
			return err
		}
		before, err := readProcess(source.PID())
		if err != nil {
			return err
		}
		client, err := runTo(ctx, nil, version.binary, "dump", source.URL())
		if err != nil {
			return err
		}
		after, err := readProcess(source.PID())
		if err != nil {
			return err
		}
		source.Kill()
		server := after.own - before.own
		totals = append(totals, (client + server).Seconds())
		rows = append(rows, []string{version.name, number(client.Seconds()), number(server.Seconds())})
	}
	b.table([]string{"`dump` of " + number(float64(count)) + " sequences, CPU seconds", "Command", "Server"}, rows)
	b.check("CPU of `dump`, command and server, against the last release", atMost(0.2, percent), totals[0]/totals[1])
	return nil
}

func repeatTransfers(ctx context.Context, b *bench) error {
	count := b.size(10_000)
	source, err := b.startSource(ctx, b.binary, count)
	if err != nil {
		return err
	}
	store, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	psql, err := testenv.Find("psql")
	if err != nil {
		return err
	}
	// The second run has the larger gap, so it moves every sequence.
	gaps := []string{"0", "1000"}
	dir, err := os.MkdirTemp("", "seqwire-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	for _, gap := range gaps {
		var script strings.Builder
		if _, err := runTo(ctx, &script, b.binary, "dump", source.URL(), "--gap", gap); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, gap), []byte(script.String()), 0o600); err != nil {
			return err
		}
	}

	var rows [][]string
	var ratios []float64
	for i, way := range []struct {
		name    string
		command func(target, gap string) []string
	}{
		{"`import`", func(target, gap string) []string {
			return []string{b.binary, "import", target, "--from", source.URL(), "--gap", gap}
		}},
		{"restore of a dump", func(target, gap string) []string { return []string{psql, "-Xf", filepath.Join(dir, gap), target} }},
	} {
		var firsts, seconds []float64
		for round := range b.rounds {
			laps, err := b.timeOnNewCluster(ctx, store.url, fmt.Sprintf("way%dround%d", i, round), gaps, way.command)
			if err != nil {
				return err
			}
			firsts, seconds = append(firsts, laps[0]), append(seconds, laps[1])
		}
		rows = append(rows, []string{way.name, number(median(firsts)), number(median(seconds))})
		ratios = append(ratios, median(seconds)/median(firsts))
	}
	b.table([]string{number(float64(count)) + " sequences into three nodes, seconds", "First", "Second"}, rows)
	b.check("the second against the first: `import`, restore", atMost(1, times), ratios...)
	return nil
}

// timeOnNewCluster runs a command for each gap against three new nodes. It returns
// the seconds that each took until every node had taken in the result.
func (b *bench) timeOnNewCluster(ctx context.Context, store, namespace string, gaps []string, command func(target, gap string) []string) (laps []float64, _ error) {
	var urls []string
	for range 3 {
		server, err := testenv.StartSeqwire(b.binary, "--store", store, "--namespace", namespace)
		if err != nil {
			return nil, err
		}
		defer server.Close()
		urls = append(urls, server.URL())
	}
	for _, gap := range gaps {
		began, words := time.Now(), command(urls[0], gap)
		if _, err := runTo(ctx, nil, words[0], words[1:]...); err != nil {
			return nil, err
		}
		for _, url := range urls {
			if err := execute(ctx, url, "SELECT count(*) FROM pg_sequences"); err != nil {
				return nil, err
			}
		}
		laps = append(laps, time.Since(began).Seconds())
	}
	return laps, nil
}
