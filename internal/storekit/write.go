package storekit

import (
	"context"
	"errors"

	"github.com/seqwire/seqwire/store"
)

// Put creates a record if old is zero, and otherwise swaps it.
func Put(ctx context.Context, s store.Store, key string, value []byte, old store.Version) (store.Version, error) {
	if old == 0 {
		return s.Create(ctx, key, value)
	}
	return s.Swap(ctx, key, value, old)
}

// Remove deletes a record, whatever its version has become. The version may be
// zero, and the record may be gone already.
func Remove(ctx context.Context, s store.Store, r store.Record) (err error) {
	for {
		if r.Version != 0 {
			if err := s.Delete(ctx, r.Key, r.Version); !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
		r, err = s.Get(ctx, r.Key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
