// Package storeassert makes calls to a store, and fails a test unless they have the expected outcome.
package storeassert

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/store"
)

// Create creates a record or fails the test.
func Create(t *testing.T, s store.Store, key, value string) store.Version {
	t.Helper()
	version, err := s.Create(t.Context(), key, []byte(value))
	if err != nil || version == 0 {
		t.Fatalf("Create(%q) = %d, %v", key, version, err)
	}
	return version
}

// Swap replaces a record or fails the test.
func Swap(t *testing.T, s store.Store, key, value string, old store.Version) store.Version {
	t.Helper()
	version, err := s.Swap(t.Context(), key, []byte(value), old)
	if err != nil || version == 0 {
		t.Fatalf("Swap(%q) = %d, %v", key, version, err)
	}
	return version
}

// Holds fails the test unless the record is in the given state.
func Holds(t *testing.T, s store.Store, key, value string, version store.Version) {
	t.Helper()
	rec, err := s.Get(t.Context(), key)
	if err != nil || rec.Key != key || string(rec.Value) != value || rec.Version != version {
		t.Fatalf("Get(%q) = %q, %.80q, %d, %v; want %.80q, %d", key, rec.Key, rec.Value, rec.Version, err, value, version)
	}
}

// Unknown fails the test unless err is an unknown outcome that says all of parts.
func Unknown(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNotFound) {
		t.Fatalf("got %v, want an error that leaves the outcome unknown", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("error %q does not say %q", err, part)
		}
	}
}

// Stale fails the test unless a swap and a delete at version both conflict.
func Stale(t *testing.T, s store.Store, key string, version store.Version) {
	t.Helper()
	_, err := s.Swap(t.Context(), key, []byte(`"stale"`), version)
	Is(t, err, store.ErrConflict)
	Is(t, s.Delete(t.Context(), key, version), store.ErrConflict)
}

// Fill creates n records whose keys are prefix and a number of six digits. It
// returns their versions.
func Fill(t *testing.T, s store.Store, prefix string, n int) []store.Version {
	t.Helper()
	versions := make([]store.Version, n)
	var group errgroup.Group
	group.SetLimit(64)
	for i := range n {
		group.Go(func() (err error) {
			versions[i], err = s.Create(t.Context(), fmt.Sprintf("%s%06d", prefix, i), []byte(strconv.Itoa(i)))
			return err
		})
	}
	Is(t, group.Wait(), nil)
	return versions
}

// Is fails the test unless got is the error want, which may be nil.
func Is(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// Keys lists the keys that start with prefix, or fails the test.
func Keys(t *testing.T, s store.Store, prefix string) (keys []string) {
	t.Helper()
	list, err := s.List(t.Context(), prefix)
	Is(t, err, nil)
	for _, rec := range list {
		keys = append(keys, rec.Key)
	}
	return keys
}

// EveryCall makes each kind of call, the writes on key "k" or "new".
func EveryCall(ctx context.Context, s store.Store, version store.Version) []error {
	_, get := s.Get(ctx, "k")
	_, list := s.List(ctx, "")
	_, create := s.Create(ctx, "new", []byte("1"))
	_, swap := s.Swap(ctx, "k", []byte("1"), version)
	return []error{get, list, create, swap, s.Delete(ctx, "k", version)}
}
