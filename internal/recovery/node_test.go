package recovery_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/recovery"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/snowflake"
)

// node is a data directory and, while it runs, the parts that a server has on it.
type node struct {
	dir, address string
	log          *slog.Logger

	store      *faultstore.Store
	snowflakes *snowflake.Generator
	registry   *registry.Registry
	recovery   *recovery.Node
	closers    []func(context.Context) error
}

func (n *node) running() bool { return n.closers != nil }

// simulatedYears brings the simulated clock, which starts in 2000, past the epoch.
const simulatedYears = 26 * 365 * 24 * time.Hour

func (n *node) start(s *faultstore.Store, skew time.Duration) (err error) {
	ctx, origin := context.Background(), time.Now()
	opening, opened := context.WithCancel(ctx)
	defer func() {
		opened()
		if err != nil {
			n.stop()
		}
	}()
	n.store = s
	witness, err := evidence.Open(evidence.Config{Store: s, StoreID: "id", Shared: true, Dir: n.dir, Address: n.address, Log: n.log})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, witness.Close)
	_, _ = witness.Verify(ctx)
	peers, err := cluster.Join(ctx, cluster.Config{Store: s, Address: n.address, Directory: witness.ID(), Log: n.log})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, peers.Close)
	n.snowflakes, err = snowflake.Open(ctx, snowflake.Config{
		Store: s, Shared: true, CacheDir: n.dir, Witness: recovery.SnowflakeWitness{Witness: witness}, Log: n.log,
		Clock: func() (time.Time, time.Duration) { return time.Now().Add(simulatedYears + skew), time.Since(origin) },
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.snowflakes.Close)
	var repairs *recovery.Node
	peers.Handle(func(ctx context.Context, subjects []string, everything bool) error {
		<-opening.Done()
		if repairs == nil {
			return nil
		}
		return repairs.Changed(ctx, subjects, everything)
	})
	n.registry, err = registry.Open(ctx, registry.Config{Store: s, Cluster: peers, MaxStep: 40, Witness: witness, Log: n.log})
	if err != nil {
		return err
	}
	repairs = recovery.Start(ctx, recovery.Config{
		Witness: witness, Registry: n.registry, Snowflakes: n.snowflakes, Cluster: peers, Log: n.log, Store: s, StoreID: "id",
	})
	n.recovery, n.closers = repairs, append(n.closers, n.registry.Close, repairs.Close)
	return nil
}

func (n *node) stop() {
	for _, closePart := range slices.Backward(n.closers) {
		_ = closePart(context.Background()) // the store may fail it
	}
	n.closers = nil
}

// crash is a stop of which nothing reaches the store.
func (n *node) crash() {
	n.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	n.stop()
}

// kindsByName are the starts of the names that create knows.
var kindsByName = []string{"plain", "down", "ordered", "daily", "scrambled"}

func (n *node) create(ctx context.Context, name string) error {
	v := n.registry.NewView()
	defer v.Close()
	if err := n.registry.Refresh(ctx); err != nil {
		return err
	}
	schema, _ := v.Schema("public")
	b := registry.Blueprint{Schema: schema, Name: name, Options: registry.DefaultOptions(), First: 1}
	switch name[:len(name)-1] {
	case "down":
		b.Options.Increment, b.Options.Min, b.Options.Max = -2, -1<<62, 1
	case "ordered":
		b.Using = kind.Spec{Kind: kind.Ordered}
	case "daily":
		b.Using = kind.Spec{Kind: kind.Daily, Digits: 8, Timezone: "UTC"}
	case "scrambled":
		b.Using = kind.Spec{Kind: kind.Scrambled, Bits: 40, Key: strings.Repeat("5a", 16)}
	}
	if _, err := v.Create(ctx, b); err != nil {
		return err
	}
	_, err := v.Commit(ctx)
	return err
}

// alter starts a new generation. The store may fail it.
func (n *node) alter(ctx context.Context, name string, cache int64) {
	if s := n.registry.Find(registry.Name{Schema: "public", Name: name}); s != nil {
		_, _ = s.Alter(ctx, func(d registry.Definition) (registry.Definition, error) {
			d.Cache = cache
			return d, nil
		})
	}
}

// draw takes values of a sequence or, without a name, snowflakes.
func (n *node) draw(ctx context.Context, name string, count int) ([]int64, error) {
	fill := n.snowflakes.Fill
	if name != "" {
		s, err := n.registry.Lookup(ctx, registry.Name{Schema: "public", Name: name})
		if err != nil {
			return nil, err
		}
		fill = s.Fill
	}
	values := make([]int64, count)
	for got := 0; got < count; {
		more, err := fill(ctx, values[got:])
		if err != nil {
			return values[:got], err
		}
		got += more
	}
	return values, nil
}
