package recovery_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/recovery"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// TestSimulation runs seeded schedules of whole nodes, on real data directories and
// a store that fails and is restored. SEQWIRE_SIM_RUNS sets how many, and
// SEQWIRE_SIM_SEED the first seed.
func TestSimulation(t *testing.T) {
	first, runs := fromEnv(t, "SEQWIRE_SIM_SEED", 1), fromEnv(t, "SEQWIRE_SIM_RUNS", 3)
	values, stops := 0, 0
	for seed := first; seed < first+runs; seed++ {
		w := simulate(t, seed, false)
		if w.err != nil {
			t.Fatalf("%v\nreplay with SEQWIRE_SIM_SEED=%d SEQWIRE_SIM_RUNS=1", w.err, seed)
		}
		values, stops = values+len(w.issued), stops+w.stops
	}
	t.Logf("%d schedules from seed %d: %d values, %d stops", runs, first, values, stops)
	if runs > 1 && stops == 0 {
		t.Fatal("no restore lost anything")
	}
}

func TestSimulationFailsWithoutEvidence(t *testing.T) {
	for seed := range uint64(20) {
		if errors.Is(simulate(t, seed, true).err, errDuplicate) {
			return
		}
	}
	t.Fatal("the checker found no duplicate")
}

func fromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

var errDuplicate = errors.New("duplicate")

type value struct {
	sequence string
	n        int64
}

// world is one schedule. Its steps follow each other, and the nodes' own work
// runs between and beside them.
type world struct {
	rng     *rand.Rand
	records *faultstore.Store
	nodes   []*node
	backups []faultstore.Snapshot
	names   []string
	forget  bool // a restore takes the data directories with it

	faultMu  sync.Mutex
	faults   *rand.Rand
	faultPct int

	issued map[value]bool
	stops  int
	err    error
}

func simulate(t *testing.T, seed uint64, forget bool) *world {
	w := &world{
		rng: rand.New(rand.NewPCG(seed, 0)), faults: rand.New(rand.NewPCG(seed, 1)),
		records: faultstore.New(), forget: forget, issued: map[value]bool{},
	}
	synctest.Test(t, func(t *testing.T) {
		for i := range 2 + w.rng.IntN(2) {
			w.nodes = append(w.nodes, &node{dir: t.TempDir(), address: fmt.Sprint("node", i), log: slog.New(slog.DiscardHandler)})
		}
		defer func() {
			for _, n := range w.nodes {
				n.stop()
			}
		}()
		w.startAll()
		for step := 0; step < 80 && w.err == nil; step++ {
			w.step(t.Context())
			time.Sleep(time.Duration(w.rng.Int64N(int64(200 * time.Millisecond))))
		}
	})
	return w
}

func (w *world) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

func (w *world) setFaults(pct int) {
	w.faultMu.Lock()
	defer w.faultMu.Unlock()
	w.faultPct = pct
}

func (w *world) fault(faultstore.Op) (f faultstore.Fault) {
	w.faultMu.Lock()
	defer w.faultMu.Unlock()
	if w.faults.IntN(100) < w.faultPct {
		f.Outcome = []faultstore.Outcome{faultstore.Fail, faultstore.LoseReply, faultstore.LandLate}[w.faults.IntN(3)]
	}
	return f
}

// start starts a node with its snowflake clock up to 3 s off.
func (w *world) start(n *node) error {
	client := w.records.Client()
	client.SetHook(w.fault)
	return n.start(client, time.Duration(w.rng.Int64N(int64(6*time.Second)))-3*time.Second)
}

func (w *world) startAll() {
	for _, n := range w.nodes {
		if !n.running() {
			if err := w.start(n); err != nil {
				w.fail("%s does not start: %w", n.address, err)
			}
		}
	}
}

func (w *world) step(ctx context.Context) {
	n := w.nodes[w.rng.IntN(len(w.nodes))]
	switch pick := w.rng.IntN(100); {
	case !n.running():
		_ = w.start(n) // the store may fail it
	case pick < 10 || len(w.names) == 0:
		w.create(ctx, n)
	case pick < 60:
		_ = w.draw(ctx, n) // the store may fail it
	case pick < 66:
		n.alter(ctx, w.names[w.rng.IntN(len(w.names))], 1+w.rng.Int64N(5))
	case pick < 72:
		n.stop()
	case pick < 78:
		n.crash()
	case pick < 84:
		w.setFaults([]int{0, 0, 10}[w.rng.IntN(3)])
		w.records.Land()
	case pick < 93 || len(w.backups) == 0:
		w.backups = append(w.backups, w.records.Snapshot())
	default:
		w.restore(ctx)
	}
	for _, n := range w.nodes {
		if n.running() && n.registry.Stopped() != nil {
			w.fail("%s is stopped without cause: %w", n.address, n.registry.Stopped())
		}
	}
}

// create acts as a migration does: it may make again what a restore has lost.
func (w *world) create(ctx context.Context, n *node) {
	name := kindsByName[w.rng.IntN(len(kindsByName))] + strconv.Itoa(w.rng.IntN(2))
	if n.create(ctx, name) == nil && !slices.Contains(w.names, name) {
		w.names = append(w.names, name)
	}
}

// draw takes values of every sequence, and snowflakes, and returns the first error.
func (w *world) draw(ctx context.Context, n *node) (first error) {
	for _, name := range append([]string{""}, w.names...) {
		values, err := n.draw(ctx, name, 1+w.rng.IntN(60))
		for _, v := range values {
			if w.issued[value{name, v}] {
				w.fail("%w: %s issued %d of %q again", errDuplicate, n.address, v, name)
			}
			w.issued[value{name, v}] = true
		}
		if first == nil {
			first = err
		}
	}
	return first
}

// restore puts any earlier backup back, under whichever nodes are running. Clients
// return once every node has started, and before anyone has recovered.
func (w *world) restore(ctx context.Context) {
	w.setFaults(0)
	for _, n := range w.nodes {
		if w.forget {
			n.stop()
			if err := os.RemoveAll(n.dir); err != nil {
				w.fail("%w", err)
			}
		}
	}
	w.records.Restore(w.backups[w.rng.IntN(len(w.backups))])
	w.startAll()
	time.Sleep(4 * time.Second)
	if w.err != nil {
		return
	}
	stopped := w.nodes[0].registry.Stopped() != nil
	for _, n := range w.nodes {
		w.create(ctx, n)
		if err := w.draw(ctx, n); stopped && err == nil {
			w.fail("%s issues during a stop", n.address)
		}
	}
	if !stopped || w.forget {
		return
	}

	w.stops++
	if w.rng.IntN(2) == 0 {
		w.backups = append(w.backups, w.records.Snapshot())
		w.nodes[w.rng.IntN(len(w.nodes))].crash()
		w.startAll()
	}
	if w.err != nil {
		return
	}
	report, err := w.nodes[w.rng.IntN(len(w.nodes))].recovery.Recover(ctx, recovery.Request{})
	if err != nil || !report.Done {
		w.fail("the recovery failed: %+v, %w", report, err)
	}
	time.Sleep(10 * time.Second) // for the clocks to pass the ceilings
	for _, n := range w.nodes {
		if err := w.draw(ctx, n); err != nil {
			w.fail("%s does not serve after the recovery: %w", n.address, err)
		}
	}
}
