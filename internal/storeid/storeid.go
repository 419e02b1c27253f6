// Package storeid ties a data directory to one store.
//
// An empty store looks like a new one, so a node that is pointed at the wrong
// store, or whose store was wiped while it was down, would start every sequence
// again. Each store therefore has a random ID, of which the directory keeps a
// copy, and a node makes no use of a store until the two are seen to match.
// The store's URL plays no part, since hosts come and go.
package storeid

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/seqwire/seqwire/internal/durable"
	"github.com/seqwire/seqwire/store"
)

const (
	fileName = "store-id.json"
	key      = "store/id"
	format   = 1

	// checkTimeout is how long a start waits for the ID before it goes on as if
	// the store were down. pairTimeout is longer, since a first start cannot.
	checkTimeout = 2 * time.Second
	pairTimeout  = 10 * time.Second
)

// identity is both the record in the store and the file in the directory.
type identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Store  string `json:"store,omitempty"` // in the file, for people to read
}

// refusal is an error that waiting will not cure.
type refusal struct{ error }

// Guard returns s for use with dir, or an error if dir belongs to another store.
// If s cannot be asked now, every call on the result fails until it has been.
func Guard(ctx context.Context, dir string, s store.Store) (store.Store, error) {
	path := filepath.Join(dir, fileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	want, err := decode(path, data)
	if err != nil {
		return nil, fmt.Errorf("%w; if this node is on the right store, delete that file", err)
	}

	g := newGuarded(s, want, path)
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err = g.check(ctx)
	if _, refused := errors.AsType[refusal](err); refused {
		return nil, err
	}
	if err == nil {
		return s, nil
	}
	return g, nil
}

// Reached reports whether the store answered Guard, which returned s.
func Reached(s store.Store) bool {
	_, down := s.(*guarded)
	return !down
}

// Of returns the ID of the store that dir is tied to. For a directory that is not
// tied yet it returns that of s, which gets one if it has none. Call it after Guard.
func Of(ctx context.Context, dir string, s store.Store) (string, error) {
	path := filepath.Join(dir, fileName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Ensure(ctx, s, rand.Text())
	}
	if err != nil {
		return "", err
	}
	id, err := decode(path, data)
	return id.ID, err
}

// Ensure gives s an ID unless it has one, and returns the one that it has.
func Ensure(ctx context.Context, s store.Store, fresh string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pairTimeout)
	defer cancel()
	id, err := read(ctx, s)
	if errors.Is(err, store.ErrNotFound) {
		id = identity{Format: format, ID: fresh}
		_, err = s.Create(ctx, key, id.encode())
		if errors.Is(err, store.ErrConflict) {
			id, err = read(ctx, s)
		}
	}
	if err != nil {
		return "", fmt.Errorf("reading the store's ID: %w", err)
	}
	return id.ID, nil
}

// Pair ties dir to s, unless it is tied already. Call it after Guard, once the
// start can no longer fail for a wrong setting, and before any ID is issued.
// The name is for messages, and must hold no password.
func Pair(ctx context.Context, dir string, s store.Store, name string) error {
	path := filepath.Join(dir, fileName)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	id, err := Ensure(ctx, s, rand.Text())
	if err == nil {
		err = durable.WriteFile(path, identity{Format: format, ID: id, Store: name}.encode())
	}
	if err != nil {
		return fmt.Errorf("noting the store's ID in %s: %w", path, err)
	}
	return nil
}

func read(ctx context.Context, s store.Store) (identity, error) {
	rec, err := s.Get(ctx, key)
	if err != nil {
		return identity{}, err
	}
	return decode("record "+key, rec.Value)
}

func decode(what string, data []byte) (id identity, _ error) {
	err := json.Unmarshal(data, &id)
	switch {
	case id.Format > format:
		return id, refusal{fmt.Errorf("%s has format %d, which needs a newer seqwire", what, id.Format)}
	case err != nil || id.Format != format || id.ID == "":
		return id, refusal{fmt.Errorf("%s is damaged", what)}
	}
	return id, nil
}

func (id identity) encode() []byte {
	data, _ := json.Marshal(id) // strings and a number
	return data
}
