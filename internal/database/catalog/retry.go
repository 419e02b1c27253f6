package catalog

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sleep"
)

// retryPause is the mean time for which the application has its locks to itself between two tries.
const retryPause = 200 * time.Millisecond

// Busy reports whether a statement gave up waiting for a lock.
func Busy(err error) bool {
	return sqlclient.HasCode(err, codes.LockNotAvailable, codes.DeadlockDetected)
}

// Retry calls try until it is not Busy, or patience has run out. It returns the last error.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	for began := time.Now(); ; {
		err := try()
		if !Busy(err) || time.Since(began) >= patience {
			return err
		}
		if err := sleep.For(ctx, retryPause/2+rand.N(retryPause)); err != nil {
			return err
		}
	}
}
