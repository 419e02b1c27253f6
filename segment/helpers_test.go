package segment_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
)

const key = "sequences/orders"

var (
	ctx    = context.Background()
	bigint = segment.Definition{Increment: 1, Min: 1, Max: math.MaxInt64}
)

// node is a Counter with its own client of the store.
type node struct {
	*segment.Counter
	t     *testing.T
	store *faultstore.Store
	cfg   segment.Config
}

// bubble runs a test on a fake clock.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func step(n int64) segment.Config { return segment.Config{MinStep: n, MaxStep: n} }

func called(v int64) segment.Position { return segment.Position{Value: v, Called: true} }

// create makes a counter at its origin, in a new store.
func create(t *testing.T, cfg segment.Config, def segment.Definition) *node {
	t.Helper()
	s := faultstore.New()
	cfg.Store = s
	start := segment.Position{Value: def.Min}
	if def.Increment < 0 {
		start.Value = def.Max
	}
	c, err := segment.Create(ctx, cfg, key, segment.State{Definition: def, Position: start})
	must(t, err)
	return newNode(t, c, s, cfg)
}

// peer opens the same counter, as another node or a restarted one does.
func (n *node) peer() *node {
	n.t.Helper()
	s, cfg := n.store.Client(), n.cfg
	cfg.Store = s
	c, err := segment.Load(ctx, cfg, key)
	must(n.t, err)
	return newNode(n.t, c, s, cfg)
}

func newNode(t *testing.T, c *segment.Counter, s *faultstore.Store, cfg segment.Config) *node {
	n := &node{Counter: c, t: t, store: s, cfg: cfg}
	t.Cleanup(n.crash)
	return n
}

// crash stops the node with no further write.
func (n *node) crash() {
	n.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	_ = n.Close(ctx)
}

// draw takes count values one by one, and lets any prefetch settle.
func (n *node) draw(count int) []int64 {
	n.t.Helper()
	values := make([]int64, count)
	for i := range values {
		v, err := n.Next(ctx)
		must(n.t, err)
		values[i] = v
		synctest.Wait()
	}
	return values
}

func (n *node) expect(want ...int64) {
	n.t.Helper()
	if got := n.draw(len(want)); !slices.Equal(got, want) {
		n.t.Fatalf("drew %v, want %v", got, want)
	}
}

func (n *node) batch(count int) []int64 {
	n.t.Helper()
	values := make([]int64, count)
	for at := 0; at < count; {
		got, err := n.Fill(ctx, values[at:])
		must(n.t, err)
		at += got
	}
	synctest.Wait()
	return values
}

// drain draws until the first error.
func (n *node) drain() ([]int64, error) {
	n.t.Helper()
	var values []int64
	for range 100_000 {
		v, err := n.Next(ctx)
		if err != nil {
			return values, err
		}
		values = append(values, v)
	}
	n.t.Fatal("the counter never stopped")
	return nil, nil
}

// onSwap gives this node's next swap a fault.
func (n *node) onSwap(f faultstore.Fault) {
	n.store.SetHook(func(op faultstore.Op) faultstore.Fault {
		if op.Kind != faultstore.Swap {
			return faultstore.Fault{}
		}
		n.store.SetHook(nil)
		return f
	})
}

// overwrite changes the record's bytes, as an operator or a bad disk might.
func (n *node) overwrite(edit func(string) string) {
	n.t.Helper()
	rec, err := n.store.Get(ctx, key)
	must(n.t, err)
	_, err = n.store.Swap(ctx, key, []byte(edit(string(rec.Value))), rec.Version)
	must(n.t, err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantErrorAs[E error](t testing.TB, err error) E {
	t.Helper()
	e, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got error %v, want a %T", err, e)
	}
	return e
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %+v, want %+v", what, got, want)
	}
}

// wantRun checks that values are from, from+1, and so on.
func wantRun(t testing.TB, values []int64, from int64) {
	t.Helper()
	for i, v := range values {
		if v != from+int64(i) {
			t.Fatalf("value %d is %d, want %d", i, v, from+int64(i))
		}
	}
}
