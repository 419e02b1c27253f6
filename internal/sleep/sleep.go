// Package sleep waits for a time, or until a context ends or another goroutine
// calls Wake.
package sleep

import (
	"context"
	"time"
)

// For waits for d, or until ctx ends, and returns ctx's error.
func For(ctx context.Context, d time.Duration) error { return UntilWoken(ctx, d, nil) }

// UntilWoken is For that also ends when wake has a value or is closed.
func UntilWoken(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Wake ends the UntilWoken that is under way on wake, or else the next one. It never
// blocks. The channel needs room for one value, so several calls count as one.
func Wake(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
