package registry

import (
	"context"
	"errors"
	"time"
)

// closeSequences gives back what the sequences have reserved. No fixed time suits
// every number of them, so it goes on for as long as the store takes writes.
func (r *Registry) closeSequences(ctx context.Context) error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	go func() {
		for ctx.Err() == nil {
			select {
			case <-r.swapped:
			case <-ctx.Done():
			case <-time.After(closePatience):
				giveUp()
			}
		}
	}()
	width := parallelCalls
	if r.cfg.Cluster != nil {
		width = parallelCloses
	}
	return eachAtMost(width, r.all(), func(s *Sequence) error {
		e := s.engine.Load()
		if keys, ok := e.source.(*keyedSource); ok {
			return errors.Join(keys.counters.Close(ctx), e.counter.Close(ctx))
		}
		if e.counter != nil {
			return e.counter.Close(ctx)
		}
		return nil
	})
}
