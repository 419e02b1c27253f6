// Package memory is a store.Store that lives in one process's memory, for tests
// and for counters that need not outlast the process.
//
// Nothing in it is durable. A generator that starts again on a new memory store
// repeats the IDs that it issued from the old one.
package memory

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// lastVersion is shared by all stores, so that a store and its clone never give
// one version to two different writes.
var lastVersion atomic.Int64

// Store is a set of records.
type Store struct {
	mu      sync.Mutex
	records map[string]store.Record
	closed  bool
}

// New returns an empty store.
func New() *Store { return &Store{records: map[string]store.Record{}} }

// Clone returns a separate store with the same records, as a backup has.
func (s *Store) Clone() *Store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Store{records: maps.Clone(s.records)}
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) (store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refuse(ctx, storekit.CheckKey(key)); err != nil {
		return store.Record{}, err
	}
	rec, ok := s.records[key]
	if !ok {
		return store.Record{}, store.ErrNotFound
	}
	rec.Value = bytes.Clone(rec.Value)
	return rec, nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string) ([]store.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refuse(ctx, storekit.CheckPrefix(prefix)); err != nil {
		return nil, err
	}
	var list []store.Record
	for key, rec := range s.records {
		if strings.HasPrefix(key, prefix) {
			rec.Value = bytes.Clone(rec.Value)
			list = append(list, rec)
		}
	}
	slices.SortFunc(list, func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
	return list, nil
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refuse(ctx, storekit.CheckRecord(key, value)); err != nil {
		return 0, err
	}
	if _, exists := s.records[key]; exists {
		return 0, store.ErrConflict
	}
	return s.put(key, value), nil
}

// Swap implements store.Store.
func (s *Store) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refuse(ctx, storekit.CheckRecord(key, value)); err != nil {
		return 0, err
	}
	if !s.isAt(key, old) {
		return 0, store.ErrConflict
	}
	return s.put(key, value), nil
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, key string, old store.Version) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.refuse(ctx, storekit.CheckKey(key)); err != nil {
		return err
	}
	if !s.isAt(key, old) {
		return store.ErrConflict
	}
	delete(s.records, key)
	return nil
}

// Close makes every later call fail.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

// refuse returns why a call cannot be made, given the check of its arguments.
func (s *Store) refuse(ctx context.Context, badArgument error) error {
	switch {
	case badArgument != nil:
		return badArgument
	case s.closed:
		return storekit.ErrClosed
	}
	return ctx.Err()
}

func (s *Store) isAt(key string, version store.Version) bool {
	rec, exists := s.records[key]
	return exists && rec.Version == version
}

func (s *Store) put(key string, value []byte) store.Version {
	version := store.Version(lastVersion.Add(1))
	s.records[key] = store.Record{Key: key, Value: bytes.Clone(value), Version: version}
	return version
}
