package snowflake

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/store"
)

// The simulation runs real generators on a few worker IDs and a coarse tick, so
// that any overlap of two holders is likely to repeat an ID. The seed fixes the
// schedule; only the order of goroutines that wake at one instant can vary.

const (
	simSteps        = 300
	simSequenceBits = 3
)

// sabotage disables one of the things that uniqueness rests on.
type sabotage int

const (
	nothing sabotage = iota
	noCeiling
	noCompareAndSwap
	noLocalCeiling
)

func TestSimulation(t *testing.T) {
	first, runs := fromEnv(t, "SEQWIRE_SIM_SEED", 1), fromEnv(t, "SEQWIRE_SIM_RUNS", 60)
	var ids, processes int
	for seed := first; seed < first+runs; seed++ {
		c := simulate(t, seed, nothing)
		if c.fault != "" || t.Failed() {
			t.Fatalf("seed %d: %s\nrepeat it with SEQWIRE_SIM_SEED=%[1]d SEQWIRE_SIM_RUNS=1", seed, c.fault)
		}
		ids, processes = ids+len(c.issuers), processes+c.processes
	}
	t.Logf("%d schedules from seed %d: %d IDs from %d processes", runs, first, ids, processes)
}

func TestSimulationCatchesSabotage(t *testing.T) {
	for name, s := range map[string]sabotage{"ceiling": noCeiling, "compare-and-swap": noCompareAndSwap, "local ceiling": noLocalCeiling} {
		t.Run(name, func(t *testing.T) {
			for seed := uint64(1); seed <= 1000; seed++ {
				if c := simulate(t, seed, s); c.repeats > 0 {
					t.Logf("seed %d repeats %d IDs", seed, c.repeats)
					return
				}
			}
			t.Error("no schedule repeated an ID")
		})
	}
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

// checker sees only IDs and who gave them.
type checker struct {
	issuers   map[int64]int // by ID, the process
	slots     map[int64]int // by tick and worker, the process
	processes int
	repeats   int
	fault     string
}

// check takes an ID from a process, which must be above last.
func (c *checker) check(id int64, process int, last *int64) {
	if other, ok := c.issuers[id]; ok {
		c.repeats++
		c.fail("processes %d and %d both issued %d", other, process, id)
	}
	if other, ok := c.slots[id>>simSequenceBits]; ok && other != process {
		c.fail("processes %d and %d shared the tick and worker of %d", other, process, id)
	}
	if id <= *last {
		c.fail("process %d issued %d after %d", process, id, *last)
	}
	c.issuers[id], c.slots[id>>simSequenceBits], *last = process, process, id
}

func (c *checker) fail(format string, args ...any) {
	if c.fault == "" {
		c.fault = fmt.Sprintf(format, args...)
	}
}

type simNode struct {
	*machine
	process int
	last    int64
	busy    chan struct{} // closed when a start or a stop ends

	mu      sync.Mutex
	random  *rand.Rand
	trouble float64       // the share of calls that fail
	paused  chan struct{} // closed on resuming
}

// fault is the node's hook on the store.
func (n *simNode) fault(faultstore.Op) faultstore.Fault {
	n.mu.Lock()
	defer n.mu.Unlock()
	f := faultstore.Fault{Delay: time.Duration(n.random.ExpFloat64() * float64(50*time.Millisecond)), Hold: n.paused}
	if n.random.Float64() < n.trouble {
		f.Outcome = []faultstore.Outcome{faultstore.Fail, faultstore.LoseReply, faultstore.LandLate}[n.random.IntN(3)]
	}
	return f
}

func (n *simNode) set(trouble float64, paused bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.paused != nil {
		close(n.paused)
	}
	n.trouble, n.paused = trouble, nil
	if paused {
		n.paused = make(chan struct{})
	}
}

// background runs a start or a stop while the schedule goes on.
func (n *simNode) background(f func()) {
	done := make(chan struct{})
	n.busy = done
	go func() {
		defer close(done)
		f()
	}()
}

func (n *simNode) ready() bool {
	select {
	case <-n.busy:
		return true
	default:
		return false
	}
}

// simDatabase uses every tick that it is granted, as soon as its clock allows.
type simDatabase struct {
	clock   testClock
	process int
	last    int64
	held    DatabaseWorker
	replies chan DatabaseWorker // of this process
}

type simulation struct {
	checker
	random    *rand.Rand
	store     *faultstore.Store
	nodes     []*simNode
	databases [2]simDatabase
	requests  sync.WaitGroup
	sabotage  sabotage
}

func simulate(t *testing.T, seed uint64, broken sabotage) *checker {
	s := &simulation{
		checker: checker{issuers: map[int64]int{}, slots: map[int64]int{}},
		random:  rand.New(rand.NewPCG(seed, 0)), sabotage: broken,
	}
	synctest.Test(t, func(t *testing.T) {
		s.build(t)
		for range simSteps {
			s.act(s.nodes[s.random.IntN(len(s.nodes))])
			pass(time.Duration(s.random.ExpFloat64() * float64(200*time.Millisecond)))
			for _, n := range s.nodes {
				s.draw(n)
			}
			for i := range s.databases {
				s.runDatabase(&s.databases[i])
			}
		}
		s.heal()
	})
	return &s.checker
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (s *simulation) build(t *testing.T) {
	s.store = faultstore.New()
	r := s.random
	layout := Layout{41, 0, 1 + r.IntN(3), simSequenceBits, time.Duration(pick(r, 1, 10, 250, 250)) * time.Millisecond, twitterEpochMillis}
	shared, count := r.IntN(5) > 0, 1
	if shared {
		count = 2 + r.IntN(7)
	}
	for range count {
		n := &simNode{random: rand.New(rand.NewPCG(r.Uint64(), 0)), last: -1}
		n.machine = newMachine(t, s.store, Config{
			Shared: shared, Layout: layout, Workers: pick(r, 1, 1, 2), ClockPolicy: pick(r, Continue, Continue, Wait, Refuse),
			OutageBudget: time.Duration(pick(r, 2, 8, 60)) * time.Second, seed: r.Uint64(),
		})
		n.cfg.Log = nil
		if shared && r.IntN(3) > 0 {
			n.disk = &memDisk{}
		}
		if s.sabotage == noCompareAndSwap {
			n.cfg.Store = blindStore{n.store}
		}
		n.clock.step(s.step())
		n.store.SetHook(n.fault)
		s.nodes = append(s.nodes, n)
		s.start(n)
	}
}

// step returns a skew or a step of a clock, of any size from a tick to a minute.
func (s *simulation) step() time.Duration {
	return time.Duration(s.random.NormFloat64() * float64(pick(s.random, 10*time.Millisecond, time.Second, 3*time.Second, 30*time.Second)))
}

func (s *simulation) start(n *simNode) {
	s.processes++
	n.process = s.processes
	if n.cfg.Shared && n.disk == nil {
		n.last = -1 // with no memory, it is a new node
	}
	if s.sabotage == noLocalCeiling && n.disk != nil {
		if r, err := n.disk.read(); err == nil {
			r.LocalCeiling = time.UnixMilli(twitterEpochMillis)
			_ = n.disk.write(r)
		}
	}
	n.background(func() { _ = n.start() }) // a refusal is a fair answer
}

func (s *simulation) act(n *simNode) {
	r := s.random
	switch roll := r.IntN(100); {
	case roll < 8:
		n.clock.step(s.step())
	case roll < 22:
		n.set(pick(r, 0, 0, 0, 0.2, 0.5, 1), false)
	case roll < 25:
		n.set(0, true)
	case roll < 35:
		s.store.Land()
	case roll < 38 && n.disk != nil:
		n.disk.setFault(pick(r, nil, nil, fullDisk, func() (bool, error) { return true, errDiskFull }))
	case !n.ready():
	case n.Generator == nil:
		s.start(n)
	case roll < 48:
		n.crash()
		if r.IntN(2) == 0 {
			s.start(n)
		}
	case roll < 54:
		n.background(func() {
			_ = n.Close(context.Background()) // it may fail, as any write may
			n.Generator = nil
		})
	case roll < 56:
		n.Suspend(pick(r, nil, nil, ErrClockBehind))
	case roll < 60:
		n.ConfirmTime(n.clock.now())
	}
}

func (s *simulation) draw(n *simNode) {
	// Half of a paused node's turns are taken all the same: that is a partition.
	if skip := s.random.IntN(2) == 0; !n.ready() || n.Generator == nil || n.paused != nil && skip {
		return
	}
	if g := n.Generator; s.sabotage == noCeiling && len(g.Status().Workers) > 0 {
		g.mu.Lock()
		g.ceiling = math.MaxInt64
		g.mu.Unlock()
	}
	ids := make([]int64, pick(s.random, 1, 5, 40))
	for _, id := range ids[:n.TryFill(ids)] {
		s.check(id, n.process, &n.last)
	}
	synctest.Wait()
}

func (s *simulation) runDatabase(d *simDatabase) {
	n, roll := pick(s.random, s.nodes...), s.random.IntN(100)
	switch {
	case roll < 1 || d.replies == nil:
		s.processes++
		d.process, d.last, d.held, d.replies = s.processes, -1, DatabaseWorker{}, make(chan DatabaseWorker, simSteps)
	case roll < 4:
		d.clock.step(s.step() - time.Duration(d.clock.offset.Load()))
	case roll < 12 && n.ready() && n.Generator != nil:
		g, replies := n.Generator, d.replies
		req := DatabaseRequest{Holder: strconv.Itoa(d.process), Database: "shop", Worker: d.held.Worker, Clock: d.clock.now()}
		s.requests.Go(func() {
			if w, err := g.ReserveForDatabase(context.Background(), req); err == nil {
				replies <- w
			}
		})
		synctest.Wait()
	}
	if len(d.replies) > 0 {
		d.held = <-d.replies
	}
	l := n.cfg.Layout
	bounds := d.held.Bounds(l)
	if tick := max(l.tick(d.clock.now().UnixMilli()), bounds[1]+1); tick > d.last>>l.timeShift() && tick <= bounds[2] {
		s.check(l.id(tick, d.held.Worker, 0), d.process, &d.last)
	}
}

// heal ends every fault and stops all nodes but one, which must then issue.
func (s *simulation) heal() {
	for _, n := range s.nodes {
		n.set(0, false)
		<-n.busy
	}
	s.requests.Wait()
	for _, n := range s.nodes[1:] {
		n.crash()
	}
	n := s.nodes[0]
	if n.disk != nil {
		n.disk.setFault(nil)
	}
	// Move the clock, not time, past every ceiling: that is far quicker.
	n.clock.step(24 * time.Hour)
	if n.Generator == nil {
		s.start(n)
		<-n.busy
	}
	if n.Generator == nil {
		s.fail("process %d cannot start with every fault gone", n.process)
		return
	}
	n.ConfirmTime(n.clock.now())
	n.Suspend(nil)
	pass(visitTimeout)
	id, err := n.Next(context.Background())
	if err != nil {
		s.fail("process %d cannot issue with every fault gone: %v", n.process, err)
		return
	}
	s.check(id, n.process, &n.last)
}

// blindStore writes whatever the record's version is.
type blindStore struct{ *faultstore.Store }

func (b blindStore) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	return b.Swap(ctx, key, value, 0)
}

func (b blindStore) Swap(ctx context.Context, key string, value []byte, _ store.Version) (store.Version, error) {
	if r, err := b.Get(ctx, key); err == nil {
		return b.Store.Swap(ctx, key, value, r.Version)
	}
	return b.Store.Create(ctx, key, value)
}
