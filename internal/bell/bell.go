// Package bell wakes a goroutine that sleeps between rounds of its work.
//
// A bell is a channel with room for one value, so a ring is never lost and
// several rings make one round.
package bell

import (
	"context"
	"time"
)

// Ring wakes the sleeper, at once or when it next sleeps. It never blocks.
func Ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

// Sleep returns after d or a ring of the bell, which may be nil. It returns false
// once ctx has ended.
func Sleep(ctx context.Context, d time.Duration, bell <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-bell:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
