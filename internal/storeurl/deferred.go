package storeurl

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// deferred is a store that was down at the start. The first call that finds it
// up opens it.
type deferred struct {
	storekit.Gate
	open func(context.Context) (store.Store, error)
	life context.Context // ends at Close
	end  func()

	turn   *semaphore.Weighted // guards opened
	opened store.Store
}

func newDeferred(open func(context.Context) (store.Store, error)) *deferred {
	d := &deferred{open: open, turn: semaphore.NewWeighted(1)}
	d.Gate = d.store
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

func (d *deferred) store(ctx context.Context) (store.Store, error) {
	if err := d.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.turn.Release(1)
	if d.life.Err() != nil {
		return nil, storekit.ErrClosed
	}
	var err error
	if d.opened == nil {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(d.life, cancel)()
		d.opened, err = d.open(ctx)
	}
	return d.opened, err
}

func (d *deferred) Close() error {
	d.end()
	_ = d.turn.Acquire(context.Background(), 1) // fails only when its context ends
	defer d.turn.Release(1)
	if d.opened == nil {
		return nil
	}
	return d.opened.Close()
}
