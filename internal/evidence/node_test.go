package evidence

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
)

// machine is a data directory and, while it runs, the parts that a server has on it.
type machine struct {
	dir, address string
	log          *slog.Logger

	store *faultstore.Store
	Parts
	witness *Witness
	node    *Node
	closers []func(context.Context) error
}

func newMachine(dir, address string) *machine {
	return &machine{dir: dir, address: address, log: slog.New(slog.DiscardHandler)}
}

func (m *machine) running() bool { return m.closers != nil }

// simulatedYears brings the simulated clock, which starts in 2000, past the epoch.
const simulatedYears = 26 * 365 * 24 * time.Hour

// start follows the server's order.
func (m *machine) start(s *faultstore.Store, skew time.Duration) (err error) {
	origin := time.Now()
	opening, opened := context.WithCancel(ctx)
	defer func() {
		opened()
		if err != nil {
			m.stop()
		}
	}()
	m.store, m.node = s, nil
	m.witness, err = Open(Config{Store: s, StoreID: "id", Shared: true, Dir: m.dir, Address: m.address, Log: m.log})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.witness.Close)
	_ = m.witness.Verify(ctx)
	m.Cluster, err = cluster.Join(ctx, cluster.Config{Store: s, Address: m.address, Directory: m.witness.ID})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.Cluster.Close, func(ctx context.Context) error {
		if m.node != nil {
			m.node.Leave(ctx)
		}
		return nil
	})
	m.Snowflakes, err = snowflake.Open(ctx, snowflake.Config{
		Store: s, Shared: true, CacheDir: m.dir, Witness: m.witness, Log: m.log,
		Clock: func() (time.Time, time.Duration) { return time.Now().Add(simulatedYears + skew), time.Since(origin) },
	})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.Snowflakes.Close)
	m.Cluster.Handle(func(ctx context.Context, subjects []string, everything bool) error {
		<-opening.Done()
		if m.node == nil {
			return nil
		}
		return m.node.Changed(ctx, subjects, everything)
	})
	m.Registry, err = registry.Open(ctx, registry.Config{Store: s, Cluster: m.Cluster, MaxStep: 40, Witness: m.witness, Log: m.log})
	if err != nil {
		return err
	}
	m.node = m.witness.Start(ctx, m.Parts)
	m.closers = append(m.closers, m.Registry.Close, m.node.Close)
	return nil
}

func (m *machine) stop() {
	for _, closePart := range slices.Backward(m.closers) {
		_ = closePart(ctx) // the store may fail it
	}
	m.closers = nil
}

// crash is a stop of which nothing reaches the store.
func (m *machine) crash() {
	m.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	m.stop()
}

func (m *machine) find(name string) *registry.Sequence {
	return m.Registry.Find(registry.Name{Schema: "public", Name: name})
}

// ddl commits a transaction.
func (m *machine) ddl(edit func(*registry.View) error) error {
	if err := m.Registry.Refresh(ctx); err != nil {
		return err
	}
	v := m.Registry.NewView()
	defer v.Close()
	if err := edit(v); err != nil {
		return err
	}
	_, err := v.Commit(ctx)
	return err
}

// create replaces the sequence that has the name, if there is one.
func (m *machine) create(name string, using kind.Spec, descends bool) error {
	return m.ddl(func(v *registry.View) error {
		if old := m.find(name); old != nil {
			if err := v.Drop(old.OID()); err != nil {
				return err
			}
		}
		schema, _ := v.Schema("public")
		b := registry.Blueprint{Schema: schema, Name: name, Options: registry.DefaultOptions(), First: 1, Using: using}
		if descends {
			b.Options.Increment, b.Options.Min, b.Options.Max = -2, -1<<62, 1
		}
		_, err := v.Create(ctx, b)
		return err
	})
}

// rename drops the sequence that has the new name, if there is one.
func (m *machine) rename(s *registry.Sequence, name string) error {
	return m.ddl(func(v *registry.View) error {
		if old := m.find(name); old != nil && old != s {
			if err := v.Drop(old.OID()); err != nil {
				return err
			}
		}
		return v.Edit(s, func(a *registry.Attributes) { a.Name = name })
	})
}

func (m *machine) drop(s *registry.Sequence) error {
	return m.ddl(func(v *registry.View) error { return v.Drop(s.OID()) })
}

// onlyKey is the key of every keyed draw.
const onlyKey = "acme"

// draw takes values of a sequence or, if that is nil, snowflakes.
func (m *machine) draw(s *registry.Sequence, count int) (values []int64, err error) {
	fill := m.Snowflakes.Fill
	if s != nil && s.Spec().Kind == kind.Keyed {
		err := s.WithKeys(ctx, func(c *keyed.Counters) error {
			numbers, err := c.Draw(ctx, []keyed.Request{{Key: onlyKey}})
			for _, n := range numbers {
				values = append(values, n.Value)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		return values, nil
	}
	if s != nil {
		fill = s.Fill
	}
	values = make([]int64, count)
	for got := 0; got < count; {
		more, err := fill(ctx, values[got:])
		if err != nil {
			return values[:got], err
		}
		got += more
	}
	return values, nil
}
