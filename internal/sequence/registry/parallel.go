package registry

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/panics"
)

// each calls f for all the items, many at a time, and returns the first error.
func each[T any](items []T, f func(T) error) error { return eachAtMost(parallelCalls, items, f) }

// eachAtMost is each with no more than width calls at a time.
func eachAtMost[T any](width int, items []T, f func(T) error) error {
	if len(items) == 1 {
		return f(items[0])
	}
	var g errgroup.Group
	var next atomic.Int64
	for range min(len(items), width) {
		g.Go(panics.AsError(func() (first error) {
			for i := next.Add(1) - 1; i < int64(len(items)); i = next.Add(1) - 1 {
				first = cmp.Or(first, f(items[i]))
			}
			return first
		}))
	}
	return g.Wait()
}

// untilError is each, but starts no more calls once one has failed.
func untilError[T any](items []T, f func(T) error) error {
	var failed atomic.Bool
	return each(items, func(item T) error {
		if failed.Load() {
			return nil
		}
		err := f(item)
		if err != nil {
			failed.Store(true)
		}
		return err
	})
}
