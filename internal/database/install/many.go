package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
)

const (
	// batchSize bounds the sequences that one transaction locks.
	batchSize = 100
	// connections is how many work on more sequences than that. Most of the time
	// for one goes in waiting for the disks of the database and of the store.
	connections = 6
	// quietTime is how long a command may say nothing before it reports its progress.
	quietTime = 2 * time.Second
)

// output is shared by a command's connections.
type output struct {
	mu    sync.Mutex
	to    io.Writer
	spoke time.Time
}

func (o *output) say(format string, args ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	fmt.Fprintf(o.to, format+"\n", args...)
	o.spoke = time.Now()
}

// progress says how far a long piece of work is, if nothing else was said lately.
func (o *output) progress(what string, done, total int) {
	o.mu.Lock()
	quiet := time.Since(o.spoke) > quietTime
	o.mu.Unlock()
	if quiet && total > batchSize {
		o.say("%s: %d of %d sequences", what, done, total)
	}
}

// inBatches gives work a few of the sequences at a time.
func (d *Database) inBatches(what string, natives []*native, work func([]*native) error) error {
	done := 0
	for batch := range slices.Chunk(natives, batchSize) {
		d.progress(what, done, len(natives))
		if err := work(batch); err != nil {
			return err
		}
		done += len(batch)
	}
	return nil
}

// task is work on one sequence, over the connections that it is given.
type task func(d *Database, store *sqlclient.Client, n *native) error

// forEach goes on past a sequence that fails, since each is either done or left
// working. With many sequences it opens more connections, if it can. store may be nil.
func (d *Database) forEach(ctx context.Context, store *sqlclient.Client, what string, natives []*native, work task) error {
	var taken atomic.Int64
	problems := make([]error, len(natives))
	run := func(d *Database, store *sqlclient.Client) {
		for i := int(taken.Add(1)) - 1; i < len(natives); i = int(taken.Add(1)) - 1 {
			d.progress(what, i, len(natives))
			problems[i] = work(d, store, natives[i])
			if _, lost := errors.AsType[net.Error](problems[i]); lost || errors.Is(problems[i], pgconn.ErrConnClosed) || ctx.Err() != nil && problems[i] != nil {
				return
			}
		}
	}
	var wg sync.WaitGroup
	// Where seqwire.adopted is published, each step locks all of it.
	for i := 1; i < connections && len(natives) > batchSize && !d.published; i++ {
		other, otherStore, err := d.connectAgain(ctx, store)
		if err != nil {
			break
		}
		wg.Go(func() {
			run(other, otherStore)
			other.Close(ctx)
			if otherStore != nil {
				otherStore.Close(ctx)
			}
		})
	}
	run(d, store)
	wg.Wait()
	return errors.Join(problems...)
}

func (d *Database) connectAgain(ctx context.Context, store *sqlclient.Client) (_ *Database, _ *sqlclient.Client, err error) {
	other := *d
	other.conn, err = pgx.ConnectConfig(ctx, d.conn.Config())
	if err != nil || store == nil {
		return &other, nil, err
	}
	store, err = store.DialAgain(ctx)
	if err != nil {
		other.Close(ctx)
	}
	return &other, store, err
}
