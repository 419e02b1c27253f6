package snowflake

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// Errors to test for with [errors.Is]. They come wrapped in the particulars,
// and in the remedy where there is one.
var (
	// ErrExhausted reports a time that the layout's time bits cannot hold.
	ErrExhausted = errors.New("snowflake time bits are exhausted")

	// ErrClockBehind reports a clock that is behind time already used.
	ErrClockBehind = errors.New("the clock is behind")

	// ErrSuspended wraps the reason given to [Generator.Suspend].
	ErrSuspended = errors.New("snowflakes are suspended on this node")

	// ErrUnavailable reports that the ceiling was reached and could not be
	// raised. The generator keeps trying.
	ErrUnavailable = errors.New("cannot reserve time for snowflakes")

	// ErrNoWorker reports that the pinned worker ID, or every one, is held.
	ErrNoWorker = errors.New("no snowflake worker ID is free")

	// ErrStoreRewound reports a store that has lost a write it acknowledged.
	// The generator issues nothing more, unless its Witness lifts the stop.
	ErrStoreRewound = errors.New("the store went backward or was wiped")

	// ErrNotShared reports that another generator has taken over the worker of
	// one that was opened without [Config.Shared]. That one issues nothing more.
	ErrNotShared = errors.New("another generator uses this store; set Config.Shared on all of them")

	// ErrDamaged reports a record that is missing, unreadable or of a newer
	// format.
	ErrDamaged = errors.New("unusable snowflake record")

	// ErrLayoutChanged reports a layout or epoch other than the stored one.
	ErrLayoutChanged = errors.New("the snowflake layout and epoch cannot change")

	// ErrInvalidID reports a number, or parts, that the layout cannot hold.
	ErrInvalidID = errors.New("not a snowflake")

	// ErrClosed reports a call after [Generator.Close].
	ErrClosed = errors.New("the snowflake generator is closed")
)

func behindCeiling(now, ceiling time.Time) error {
	return fmt.Errorf("%w the stored snowflake ceiling: it reads %s, and the ceiling is %s", ErrClockBehind, stamp(now), stamp(ceiling))
}

// unavailable marks an error of the store or the disk as one that may pass.
func unavailable(err error) error {
	for _, known := range []error{ErrClockBehind, ErrNoWorker, ErrNotShared, ErrStoreRewound, ErrDamaged, ErrLayoutChanged} {
		if errors.Is(err, known) {
			return err
		}
	}
	if err == nil {
		return nil
	}
	if _, disk := errors.AsType[*fs.PathError](err); disk {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	// The cause is not wrapped: the store's timeout is not the caller's.
	return fmt.Errorf("%w: %s", ErrUnavailable, err.Error())
}
