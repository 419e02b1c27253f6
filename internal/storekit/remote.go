package storekit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/store"
)

const (
	// CallTimeout bounds a call whose context has no deadline.
	CallTimeout = time.Minute

	// closeTimeout is how long Close waits for a silent server's goodbye.
	closeTimeout = 2 * time.Second
)

// Start completes a back end that talks to a server, once prepare has succeeded.
// The back end sees only valid arguments and contexts with deadlines, and may be
// slow to notice that one has ended. Its errors gain the store's name.
func Start(ctx context.Context, name fmt.Stringer, backEnd store.Store, prepare func(context.Context) error) (store.Store, error) {
	r := &remote{name: name, backEnd: backEnd}
	var cancel func()
	r.open, cancel = context.WithCancel(context.Background())
	r.close = sync.OnceValue(func() error {
		cancel()
		done := make(chan error, 1)
		go func() { done <- backEnd.Close() }()
		select {
		case err := <-done:
			return err
		case <-time.After(closeTimeout):
			return nil
		}
	})
	_, err := call(ctx, r, nil, func(ctx context.Context) (struct{}, error) { return struct{}{}, prepare(ctx) })
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

type remote struct {
	name    fmt.Stringer
	backEnd store.Store
	open    context.Context // ends at Close
	close   func() error
}

func (r *remote) Close() error { return r.close() }

func (r *remote) Get(ctx context.Context, key string) (store.Record, error) {
	return call(ctx, r, CheckKey(key), func(ctx context.Context) (store.Record, error) {
		return r.backEnd.Get(ctx, key)
	})
}

func (r *remote) List(ctx context.Context, prefix string) ([]store.Record, error) {
	return call(ctx, r, CheckPrefix(prefix), func(ctx context.Context) ([]store.Record, error) {
		return r.backEnd.List(ctx, prefix)
	})
}

func (r *remote) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	value = bytes.Clone(value) // the back end may outlast this call
	return call(ctx, r, CheckRecord(key, value), func(ctx context.Context) (store.Version, error) {
		return r.backEnd.Create(ctx, key, value)
	})
}

func (r *remote) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	value = bytes.Clone(value)
	return call(ctx, r, CheckRecord(key, value), func(ctx context.Context) (store.Version, error) {
		return r.backEnd.Swap(ctx, key, value, old)
	})
}

func (r *remote) Delete(ctx context.Context, key string, old store.Version) error {
	_, err := call(ctx, r, CheckKey(key), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, r.backEnd.Delete(ctx, key, old)
	})
	return err
}

func call[T any](ctx context.Context, r *remote, invalid error, f func(context.Context) (T, error)) (zero T, _ error) {
	switch {
	case invalid != nil:
		return zero, invalid
	case r.open.Err() != nil:
		return zero, ErrClosed
	case ctx.Err() != nil:
		return zero, ctx.Err()
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(CallTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	var result T
	done := make(chan error, 1)
	go func() {
		defer panics.Catch(func() { done <- panics.ErrCaught }) // an unknown outcome, like any other error
		var err error
		result, err = f(ctx)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = fmt.Errorf("no answer: %w", ctx.Err())
	case <-r.open.Done():
		return zero, ErrClosed
	}
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, store.ErrConflict), errors.Is(err, store.ErrNotFound):
		return zero, err
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		err = fmt.Errorf("%w (%w)", err, ctx.Err())
	}
	return zero, fmt.Errorf("store %s: %w", r.name, err)
}

// Pages lists by calling page until it returns a short one. Each call gets the
// last key so far, which is empty at first.
func Pages(page func(after string) ([]store.Record, error)) ([]store.Record, error) {
	var all []store.Record
	for after := ""; ; after = all[len(all)-1].Key {
		records, err := page(after)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
		if len(records) < PageRecords {
			return all, nil
		}
	}
}
