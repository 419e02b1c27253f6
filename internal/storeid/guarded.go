package storeid

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// guarded is a store that was down at the start. It passes no call on until the
// store has shown the right ID.
type guarded struct {
	storekit.Gate
	inner   store.Store
	want    identity
	path    string
	matched atomic.Bool
}

func newGuarded(inner store.Store, want identity, path string) *guarded {
	g := &guarded{inner: inner, want: want, path: path}
	g.Gate = func(ctx context.Context) (store.Store, error) { return inner, g.check(ctx) }
	return g
}

func (g *guarded) check(ctx context.Context) error {
	if g.matched.Load() {
		return nil
	}
	found, err := read(ctx, g.inner)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if found.ID != g.want.ID {
		return refusal{fmt.Errorf("this is not the store that the data directory was used with (%s), or it was wiped, so IDs could repeat; "+
			"check --store and --namespace. If it was wiped, start once with --rebuild-store. "+
			"To go on with another store, delete %s, and before clients return set each sequence above the highest value in use",
			g.want.Store, g.path)}
	}
	g.matched.Store(true)
	return nil
}

func (g *guarded) Close() error { return g.inner.Close() }
