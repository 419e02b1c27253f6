package storekit

import (
	"context"

	"github.com/seqwire/seqwire/store"
)

// Gate is asked before each call for the store to make it on, and its error
// fails the call. A type that embeds it and adds Close is a store.Store.
type Gate func(context.Context) (store.Store, error)

// Get implements store.Store.
func (g Gate) Get(ctx context.Context, key string) (store.Record, error) {
	s, err := g(ctx)
	if err != nil {
		return store.Record{}, err
	}
	return s.Get(ctx, key)
}

// List implements store.Store.
func (g Gate) List(ctx context.Context, prefix string) ([]store.Record, error) {
	s, err := g(ctx)
	if err != nil {
		return nil, err
	}
	return s.List(ctx, prefix)
}

// Create implements store.Store.
func (g Gate) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	s, err := g(ctx)
	if err != nil {
		return 0, err
	}
	return s.Create(ctx, key, value)
}

// Swap implements store.Store.
func (g Gate) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	s, err := g(ctx)
	if err != nil {
		return 0, err
	}
	return s.Swap(ctx, key, value, old)
}

// Delete implements store.Store.
func (g Gate) Delete(ctx context.Context, key string, old store.Version) error {
	s, err := g(ctx)
	if err != nil {
		return err
	}
	return s.Delete(ctx, key, old)
}
