// Package storetest is the contract of store.Store as tests. Every back end
// runs the same ones, and so can a back end that is written elsewhere.
//
// The tests cannot show that an acknowledged write survives a crash or a
// failover. A back end must make sure of that by itself.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/store"
)

// Run tests a back end. Each call of open returns two clients of a new, empty
// store; they may be the same one.
func Run(t *testing.T, open func(*testing.T) (a, b store.Store)) {
	for _, test := range []struct {
		name string
		run  func(t *testing.T, a, b store.Store)
	}{
		{"a record's life", recordLife},
		{"a version never recurs", versionsNeverRecur},
		{"odd keys stay distinct", oddKeys},
		{"values come back byte for byte", values},
		{"bad arguments are refused", badArguments},
		{"a list spans pages", longList},
		{"racing swaps lose no update", racingSwaps},
		{"racing creates and deletes have one winner", racingCreates},
		{"an ended context or Close stops every call", ended},
	} {
		t.Run(test.name, func(t *testing.T) {
			a, b := open(t)
			defer a.Close()
			defer b.Close()
			test.run(t, a, b)
		})
	}
}

func absent(t *testing.T, s store.Store, key string) {
	t.Helper()
	_, err := s.Get(t.Context(), key)
	storeassert.Is(t, err, store.ErrNotFound)
}

func recordLife(t *testing.T, a, b store.Store) {
	absent(t, a, "k")
	storeassert.Stale(t, a, "k", 0)
	storeassert.Stale(t, a, "k", 1)
	first := storeassert.Create(t, a, "k", "1")
	_, err := b.Create(t.Context(), "k", []byte("2"))
	storeassert.Is(t, err, store.ErrConflict)
	for _, wrong := range []store.Version{0, -1, first + 1} {
		storeassert.Stale(t, b, "k", wrong)
	}
	storeassert.Holds(t, b, "k", "1", first)
	second := storeassert.Swap(t, b, "k", "2", first)
	storeassert.Stale(t, a, "k", first)
	storeassert.Holds(t, a, "k", "2", second)
	storeassert.Is(t, a.Delete(t.Context(), "k", second), nil)
	storeassert.Stale(t, b, "k", second)
	absent(t, b, "k")
	if left := storeassert.Keys(t, b, ""); len(left) > 0 {
		t.Fatalf("an empty store lists %q", left)
	}
}

// The value never changes, so a back end that derives versions from it alone fails.
func versionsNeverRecur(t *testing.T, a, b store.Store) {
	var past []store.Version
	for range 3 {
		created := storeassert.Create(t, a, "k", "0")
		for _, old := range past {
			storeassert.Stale(t, b, "k", old)
		}
		swapped := storeassert.Swap(t, b, "k", "0", created)
		if created == swapped || slices.Contains(past, created) || slices.Contains(past, swapped) {
			t.Fatalf("versions %d and %d follow %d", created, swapped, past)
		}
		past = append(past, created, swapped)
		storeassert.Is(t, a.Delete(t.Context(), "k", swapped), nil)
	}
}

func oddKeys(t *testing.T, a, b store.Store) {
	all := []string{
		"a", "A", "a ", "a  ", " a", "a\t", "a\n", "a\x01", "a\x7f", "ab", "a/", "a//", "a/b", "a/B", "a/b/", "a/b/c", "a0", "/", "/a", "-", "-/",
		"%", "a%", "a%2F", "a%2Fb", "_", "a_", "*", "a*", "?", "[a]", "(", "+", "{a}", ":", "keys", "0", "00", ".", "..", "./.", "../a", "a.b",
		`\`, `a\`, `'`, `"`, "'; --", "é", "e\u0301", "É", "ß", "ss", "订单", "订单/一", "😀", "😁", "\ue000", "\uffff", "\U0010ffff", "\U0010ffffa",
		strings.Repeat("k", storekit.MaxKeyBytes), strings.Repeat("k", storekit.MaxKeyBytes-1), strings.Repeat("😀", storekit.MaxKeyBytes/4),
	}
	for i, key := range all {
		storeassert.Holds(t, b, key, strconv.Itoa(i), storeassert.Create(t, a, key, strconv.Itoa(i)))
	}
	slices.Sort(all)
	for _, prefix := range append([]string{"", "none", "none/", "订"}, all...) {
		want := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !strings.HasPrefix(key, prefix) })
		if got := storeassert.Keys(t, b, prefix); !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, want %q", prefix, got, want)
		}
	}
}

func values(t *testing.T, a, b store.Store) {
	version := storeassert.Create(t, a, "k", "{}")
	for _, value := range []string{
		`{"z": 1,  "a": 9223372036854775807, "a": 1.0} `, `"\u0000 \\ ' ? 😀"`, `{"value":"}"}`,
		`"` + strings.Repeat("x", storekit.MaxValueBytes-2) + `"`,
	} {
		version = storeassert.Swap(t, a, "k", value, version)
		storeassert.Holds(t, b, "k", value, version)
	}

	buf := []byte("1234")
	version, err := a.Swap(t.Context(), "k", buf, version)
	storeassert.Is(t, err, nil)
	clear(buf)
	rec, err := a.Get(t.Context(), "k")
	storeassert.Is(t, err, nil)
	clear(rec.Value)
	storeassert.Holds(t, a, "k", "1234", version)

	// Together these pass the 4 MiB at which gRPC stops by default.
	const large = 17
	for i := range large {
		storeassert.Create(t, a, fmt.Sprint("large/", i), strings.Repeat("1", storekit.MaxValueBytes))
	}
	if n := len(storeassert.Keys(t, b, "large/")); n != large {
		t.Fatalf("listed %d large records, want %d", n, large)
	}
}

func badArguments(t *testing.T, a, _ store.Store) {
	for _, key := range []string{"", "a\x00", "\xff", strings.Repeat("k", storekit.MaxKeyBytes+1)} {
		_, err := a.Create(t.Context(), key, []byte("1"))
		storeassert.Unknown(t, err, "key")
		_, err = a.Get(t.Context(), key)
		storeassert.Unknown(t, err, "key")
	}
	_, err := a.Create(t.Context(), "k", bytes.Repeat([]byte("1"), storekit.MaxValueBytes+1))
	storeassert.Unknown(t, err, "limit")
	if left := storeassert.Keys(t, a, ""); len(left) > 0 {
		t.Fatalf("refused writes left %q", left)
	}
}

func longList(t *testing.T, a, b store.Store) {
	storeassert.Create(t, a, "p.", "0")
	storeassert.Create(t, a, "p0", "0")
	versions := storeassert.Fill(t, a, "p/", 2*storekit.PageRecords+1)
	for prefix, want := range map[string]int{"p/": len(versions), "p/000": 2 * storekit.PageRecords} {
		list, err := b.List(t.Context(), prefix)
		if err != nil || len(list) != want {
			t.Fatalf("List(%q) gave %d records and %v, want %d", prefix, len(list), err, want)
		}
		for i, rec := range list {
			if rec.Key != fmt.Sprintf("p/%06d", i) || string(rec.Value) != strconv.Itoa(i) || rec.Version != versions[i] {
				t.Fatalf("record %d is %q = %q at version %d", i, rec.Key, rec.Value, rec.Version)
			}
		}
	}
}

const racers = 8

// race runs f on many goroutines and counts those that did not conflict.
func race(t *testing.T, a, b store.Store, f func(store.Store) error) int {
	t.Helper()
	var group errgroup.Group
	var winners atomic.Int64
	for i := range racers {
		group.Go(func() error {
			err := f([]store.Store{a, b}[i%2])
			if errors.Is(err, store.ErrConflict) {
				return nil
			}
			winners.Add(1)
			return err
		})
	}
	storeassert.Is(t, group.Wait(), nil)
	return int(winners.Load())
}

func racingSwaps(t *testing.T, a, b store.Store) {
	const each = 8
	storeassert.Create(t, a, "k", "0")
	race(t, a, b, func(s store.Store) error {
		for done := 0; done < each; {
			rec, err := s.Get(t.Context(), "k")
			if err != nil {
				return err
			}
			n, _ := strconv.Atoi(string(rec.Value)) // a wrong count fails below
			if _, err := s.Swap(t.Context(), "k", []byte(strconv.Itoa(n+1)), rec.Version); err == nil {
				done++
			} else if !errors.Is(err, store.ErrConflict) {
				return err
			}
		}
		return nil
	})
	rec, err := b.Get(t.Context(), "k")
	if err != nil || string(rec.Value) != strconv.Itoa(racers*each) {
		t.Fatalf("%d increments counted to %s (%v)", racers*each, rec.Value, err)
	}
}

func racingCreates(t *testing.T, a, b store.Store) {
	for range 10 {
		var version atomic.Int64
		created := race(t, a, b, func(s store.Store) error {
			v, err := s.Create(t.Context(), "k", []byte("0"))
			if err == nil {
				version.Store(int64(v))
			}
			return err
		})
		deleted := race(t, a, b, func(s store.Store) error { return s.Delete(t.Context(), "k", store.Version(version.Load())) })
		if created != 1 || deleted != 1 {
			t.Fatalf("%d creates and %d deletes won", created, deleted)
		}
	}
}

func ended(t *testing.T, a, _ store.Store) {
	version := storeassert.Create(t, a, "k", "0")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range storeassert.EveryCall(ctx, a, version) {
		storeassert.Is(t, err, context.Canceled)
	}
	storeassert.Holds(t, a, "k", "0", version)
	storeassert.Is(t, a.Close(), nil)
	for _, err := range storeassert.EveryCall(t.Context(), a, version) {
		storeassert.Unknown(t, err)
	}
	storeassert.Is(t, a.Close(), nil)
}
