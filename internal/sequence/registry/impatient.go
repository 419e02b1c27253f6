package registry

import (
	"context"
	"errors"

	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/store"
)

// impatient gives each call a deadline, so that a store that hangs is an outage
// like any other.
type impatient struct {
	store.Store
	swapped chan<- struct{} // gets a token, if it has room, after each Swap that the store answers
}

func (s impatient) Get(ctx context.Context, key string) (store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.Store.Get(ctx, key)
}

func (s impatient) List(ctx context.Context, prefix string) ([]store.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return s.Store.List(ctx, prefix)
}

func (s impatient) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.Store.Create(ctx, key, value)
}

func (s impatient) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	version, err := s.Store.Swap(ctx, key, value, old)
	if err == nil || errors.Is(err, store.ErrConflict) {
		bell.Ring(s.swapped)
	}
	return version, err
}

func (s impatient) Delete(ctx context.Context, key string, old store.Version) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.Store.Delete(ctx, key, old)
}
