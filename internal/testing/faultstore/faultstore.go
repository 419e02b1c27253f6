// Package memstore is a store.Store in memory. It starts no goroutine and draws
// no random number, so a seeded run is repeatable.
//
// The server keeps temporary and uncommitted counters in it. For tests it can
// fail in every way the contract allows, and be restored from a snapshot, which
// the contract does not allow.
package memstore

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// Store is one client of a set of records. Faults and Close belong to the
// client; records, snapshots and late writes belong to all of them.
type Store struct {
	*records
	hook   func(Op) Fault // guarded by mu, like the next two
	closed bool
	counts [Delete + 1]int
}

type records struct {
	mu    sync.Mutex
	byKey map[string]store.Record
	last  store.Version
	late  []Op
}

// New returns an empty store.
func New() *Store {
	return &Store{records: &records{byKey: map[string]store.Record{}}}
}

// Client returns another client of the same records, as a second node has.
func (s *Store) Client() *Store { return &Store{records: s.records} }

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key string) (store.Record, error) {
	if err := storekit.CheckKey(key); err != nil {
		return store.Record{}, err
	}
	var rec store.Record
	err := s.run(ctx, Op{Kind: Get, Key: key}, func() error {
		var ok bool
		if rec, ok = s.byKey[key]; !ok {
			return store.ErrNotFound
		}
		return nil
	})
	if err != nil {
		return store.Record{}, err
	}
	rec.Value = bytes.Clone(rec.Value)
	return rec, nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, prefix string) ([]store.Record, error) {
	if err := storekit.CheckPrefix(prefix); err != nil {
		return nil, err
	}
	var list []store.Record
	err := s.run(ctx, Op{Kind: List, Key: prefix}, func() error {
		for key, rec := range s.byKey {
			if strings.HasPrefix(key, prefix) {
				rec.Value = bytes.Clone(rec.Value)
				list = append(list, rec)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(list, func(a, b store.Record) int { return strings.Compare(a.Key, b.Key) })
	return list, nil
}

// Create implements store.Store.
func (s *Store) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	return s.write(ctx, Op{Kind: Create, Key: key, Value: bytes.Clone(value)})
}

// Swap implements store.Store.
func (s *Store) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	return s.write(ctx, Op{Kind: Swap, Key: key, Value: bytes.Clone(value), Old: old})
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, key string, old store.Version) error {
	_, err := s.write(ctx, Op{Kind: Delete, Key: key, Old: old})
	return err
}

// Close fails this client's later calls. The records stay, for other clients.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

func (s *Store) write(ctx context.Context, op Op) (store.Version, error) {
	if err := storekit.CheckRecord(op.Key, op.Value); err != nil {
		return 0, err
	}
	var version store.Version
	err := s.run(ctx, op, func() (err error) {
		version, err = s.apply(op)
		return err
	})
	if err != nil {
		return 0, err
	}
	return version, nil
}

// apply is the compare-and-swap. The caller holds mu.
func (r *records) apply(op Op) (store.Version, error) {
	rec, exists := r.byKey[op.Key]
	if exists == (op.Kind == Create) || rec.Version != op.Old {
		return 0, store.ErrConflict
	}
	if op.Kind == Delete {
		delete(r.byKey, op.Key)
		return 0, nil
	}
	r.last++
	r.byKey[op.Key] = store.Record{Key: op.Key, Value: op.Value, Version: r.last}
	return r.last, nil
}

// Snapshot is a backup of every record. The zero Snapshot is an empty store.
type Snapshot struct{ byKey map[string]store.Record }

// Snapshot takes a backup.
func (s *Store) Snapshot() Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Snapshot{maps.Clone(s.byKey)}
}

// Restore puts every record back as it was, version included, and so loses
// acknowledged writes. Later writes get versions never used before.
func (s *Store) Restore(snap Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.byKey)
	for key, rec := range snap.byKey {
		s.byKey[key] = rec
		s.last = max(s.last, rec.Version)
	}
}
