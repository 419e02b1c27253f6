package manage

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/panics"
)

// crowdedLook is the time that each database adds between looks, on a server that has
// more of them than connections. Each look there costs a login.
const crowdedLook = 100 * time.Millisecond

// server is the databases at one host and port.
type server struct {
	limit catalog.Limit

	// Looks and jobs queue for turns. The other connections are for the survey, and for standbyTurn.
	turns *semaphore.Weighted
	// A node that stands by, or looks a pattern up, uses one connection at a time and closes it.
	standbyTurn *semaphore.Weighted
	// A pooler may hold some databases' queries up, and pass the others'. Those that hang queue here.
	retryTurn *semaphore.Weighted

	databases atomic.Int64 // that are looked at often
}

func newServer() *server {
	return &server{turns: semaphore.NewWeighted(catalog.ServerConnections - 2), standbyTurn: semaphore.NewWeighted(1), retryTurn: semaphore.NewWeighted(1)}
}

// interval is the usual time between two looks at one of its databases.
func (s *server) interval() time.Duration {
	return max(usualInterval, time.Duration(s.databases.Load())*crowdedLook)
}

// inTurn waits for a turn, and only then starts the time limit.
func inTurn(ctx context.Context, turns *semaphore.Weighted, limit time.Duration, do func(context.Context) error) (err error) {
	if err := turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turns.Release(1)
	defer panics.Catch(func() { err = errPanicked })
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}

var errPanicked = errors.New("a bug ended the work; the log has the stack")
