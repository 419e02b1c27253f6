package harness

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Traffic inserts into both tables by every path until it is stopped. The
// primary keys turn a duplicate into a failure.
type Traffic struct {
	T       *testing.T
	stopped atomic.Bool
	rounds  []*atomic.Int64
	workers sync.WaitGroup
}

func (tr *Traffic) Repeat(address string, statements ...string) {
	conn, rounds := Connect(tr.T, address), new(atomic.Int64)
	tr.T.Cleanup(tr.Stop) // before the connection closes
	tr.rounds = append(tr.rounds, rounds)
	tr.workers.Go(func() {
		for ; !tr.stopped.Load(); time.Sleep(5 * time.Millisecond) {
			for _, sql := range statements {
				rows, _ := conn.Query(context.Background(), sql) // unlike Exec, this prepares it once
				rows.Close()
				if rows.Err() != nil {
					tr.T.Errorf("%s on %s: %v", sql, address, rows.Err())
					tr.stopped.Store(true)
					_ = conn.Close(context.Background())
					return
				}
			}
			rounds.Add(1)
		}
	})
}

// Flow waits until every worker has done some more rounds.
func (tr *Traffic) Flow() {
	tr.T.Helper()
	for _, rounds := range tr.rounds {
		rounds.Store(0)
	}
	Eventually(tr.T, func() error {
		for _, rounds := range tr.rounds {
			if rounds.Load() < 10 && !tr.stopped.Load() {
				return errors.New("a worker is stuck")
			}
		}
		return nil
	})
	if tr.stopped.Load() {
		tr.T.FailNow()
	}
}

func (tr *Traffic) Stop() {
	tr.stopped.Store(true)
	tr.workers.Wait()
}
