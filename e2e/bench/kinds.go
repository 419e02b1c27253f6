package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// kinds measures the sequences that do more than count, and what metrics cost.
func kinds(ctx context.Context, b *bench) error {
	db, err := b.startPostgres(ctx)
	if err != nil {
		return err
	}
	n, err := b.startNode(ctx, "seqwire")
	if err != nil {
		return err
	}
	if err := execute(ctx, n.url, "CREATE SEQUENCE hidden USING scrambled; CREATE SEQUENCE ranked USING ordered"); err != nil {
		return err
	}

	scrambled := n.running("seqwire, `USING scrambled`", "SELECT nextval('hidden')")
	works, servers := []workload{batches}, []driver{scrambled, db}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("IDs a second", all, works, servers, db)
	b.check("`scrambled` batches against PostgreSQL's plain `nextval`", atLeast(3, times), all.ratio(batches, scrambled, db))

	ordered := n.running("seqwire, `USING ordered`", "SELECT nextval('ranked')")
	crowd := workload{name: "64 clients", clients: 64}
	works = []workload{oneClient, crowd}
	all, err = b.alternate(ctx, works, ordered)
	if err != nil {
		return err
	}
	b.rates("IDs a second", all, works, []driver{ordered}, ordered)
	b.check("`ordered` at 64 clients against 1", atLeast(10, times), all.of(crowd, ordered).rate/all.of(oneClient, ordered).rate)
	return metricsCost(ctx, b)
}

func metricsCost(ctx context.Context, b *bench) error {
	addr, err := b.reservePort()
	if err != nil {
		return err
	}
	n, err := b.startNode(ctx, "`--http`, scraped every second", "--http", addr)
	if err != nil {
		return err
	}
	plain, err := b.startNode(ctx, "no `--http`")
	if err != nil {
		return err
	}
	watched := scraped{n.endpoint, addr}
	works, servers := []workload{sixteen, pipelines}, []driver{watched, plain}
	all, err := b.alternate(ctx, works, servers...)
	if err != nil {
		return err
	}
	b.rates("`nextval`, IDs a second", all, works, servers, plain)
	b.noise(all)
	for _, w := range works {
		b.check("with metrics against without, "+w.name, atLeast(0.97, percent), all.ratio(w, watched, plain))
	}
	return nil
}

func (b *bench) reservePort() (string, error) {
	addr, release, err := testenv.ReservePort()
	b.closers = append(b.closers, release)
	return addr, err
}

// scraped is a node whose metrics are read while it is driven.
type scraped struct {
	endpoint
	httpAddr string
}

func (s scraped) drive(ctx context.Context, b *bench, w workload) (sample, error) {
	round, end := context.WithCancel(ctx)
	failed := make(chan error)
	go func() {
		var err error
		for wait := time.Second / 2; err == nil && sleep(round, wait) == nil; wait = time.Second {
			_, err = scrape(ctx, s.httpAddr)
		}
		failed <- err
	}()
	got, err := s.endpoint.drive(ctx, b, w)
	end()
	return got, errors.Join(err, <-failed)
}

func scrape(ctx context.Context, addr string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("/metrics: %s", response.Status)
	}
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
