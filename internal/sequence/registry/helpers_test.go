package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// fleet is nodes on one store. Its broadcasts reach them directly.
type fleet struct {
	t     *testing.T
	store *faultstore.Store

	mu    sync.Mutex
	nodes []*node
	mute  bool // broadcasts are lost, as when their author dies first
}

type node struct {
	*Registry
	fleet *fleet
	link  *faultstore.Store
	name  string
}

func newFleet(t *testing.T) *fleet { return &fleet{t: t, store: faultstore.New()} }

func (f *fleet) start() *node { return f.startOn(f.store.Client()) }

func (f *fleet) startOn(link *faultstore.Store) *node {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	n := &node{fleet: f, link: link, name: fmt.Sprint("node", len(f.nodes))}
	var err error
	n.Registry, err = Open(f.t.Context(), Config{Store: link, Cluster: n})
	must(f.t, err)
	f.t.Cleanup(func() { _ = n.Close(context.Background()) })
	f.nodes = append(f.nodes, n)
	return n
}

func (n *node) Broadcast(ctx context.Context, subjects ...string) (lagging []string, err error) {
	n.fleet.mu.Lock()
	nodes, mute := slices.Clone(n.fleet.nodes), n.fleet.mute
	n.fleet.mu.Unlock()
	for _, other := range nodes {
		if other != n && !mute && other.Changed(ctx, subjects, false) != nil {
			lagging = append(lagging, other.name)
		}
	}
	return lagging, nil
}

// tx runs steps as one transaction.
func (n *node) tx(steps ...step) error {
	v := n.NewView()
	defer v.Close()
	for _, s := range steps {
		if err := s(v); err != nil {
			return err
		}
	}
	_, err := v.Commit(context.Background())
	return err
}

func (n *node) next(name string) (int64, error) {
	s, err := n.Lookup(context.Background(), split(name))
	if err != nil {
		return 0, err
	}
	return s.Next(context.Background())
}

func (n *node) wantNext(name string, want int64) {
	n.fleet.t.Helper()
	if got, err := n.next(name); got != want || err != nil {
		n.fleet.t.Fatalf("%s: nextval(%s) = %d, %v; want %d", n.name, name, got, err, want)
	}
}

// listing names each schema, and each sequence with its START.
func (n *node) listing() string {
	var out []string
	for _, sc := range n.NewView().Schemas() {
		out = append(out, sc.Name)
	}
	for _, s := range n.Sequences() {
		out = append(out, fmt.Sprintf("%s@%d", s.Info().Name, s.Info().Start))
	}
	slices.Sort(out)
	return strings.Join(out, " ")
}

type step func(*View) error

func split(name string) Name {
	if schema, bare, ok := strings.Cut(name, "."); ok {
		return Name{schema, bare}
	}
	return Name{"public", name}
}

func find(v *View, name string) *Sequence {
	sc, _ := v.Schema(split(name).Schema)
	return v.Find(sc.OID, split(name).Name)
}

func create(name string, start int64) step {
	return func(v *View) error {
		sc, _ := v.Schema(split(name).Schema)
		o := DefaultOptions()
		o.Start = start
		_, err := v.Create(context.Background(), Blueprint{Schema: sc, Name: split(name).Name, Options: o, First: start})
		return err
	}
}

func drop(name string) step { return func(v *View) error { return v.Drop(find(v, name).oid) } }

func move(from, to string) step {
	return func(v *View) error {
		sc, _ := v.Schema(split(to).Schema)
		return v.Edit(find(v, from), func(a *Attributes) { a.Schema, a.Name = sc.OID, split(to).Name })
	}
}

func comment(name, text string) step {
	return func(v *View) error { return v.Edit(find(v, name), func(a *Attributes) { a.Comment = text }) }
}

func createSchema(name string) step {
	return func(v *View) error { return v.CreateSchema(context.Background(), name, "", false) }
}

func renameSchema(from, to string) step {
	return func(v *View) error {
		sc, _ := v.Schema(from)
		return v.EditSchema(sc.OID, func(sc *Schema) { sc.Name = to })
	}
}

func dropSchema(name string) step {
	return func(v *View) error {
		sc, _ := v.Schema(name)
		return v.Drop(sc.OID)
	}
}

func createMany(n int) []step {
	steps := make([]step, n)
	for i := range steps {
		steps[i] = create(fmt.Sprint("many", i), 1)
	}
	return steps
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code codes.Code) {
	t.Helper()
	if e, ok := errors.AsType[*sqlerr.Error](err); !ok || e.Code != code {
		t.Fatalf("got %#v, want SQLSTATE %s", err, code)
	}
}

// ensure runs CREATE SCHEMA and CREATE SEQUENCE, both IF NOT EXISTS, in one
// transaction, and reports whether the sequence that results is its own.
func (n *node) ensure(ctx context.Context, name Name, o Options) (seq *Sequence, created bool, err error) {
	var mine *Sequence
	err = n.tx(func(v *View) (err error) {
		if _, ok := v.Schema(name.Schema); !ok {
			if err := v.CreateSchema(ctx, name.Schema, "", true); err != nil {
				return err
			}
		}
		sc, _ := v.Schema(name.Schema)
		mine, err = v.Create(ctx, Blueprint{Schema: sc, Name: name.Name, Options: o, First: o.Start, IfNotExists: true})
		return err
	})
	if err == nil {
		seq, err = n.Lookup(ctx, name)
	}
	return seq, seq == mine, err
}
