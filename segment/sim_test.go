package segment_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
)

// TestSimulation runs seeded schedules of several nodes on a faulty store.
// SEQWIRE_SIM_RUNS sets how many, and SEQWIRE_SIM_SEED the first seed.
func TestSimulation(t *testing.T) {
	first, runs := fromEnv(t, "SEQWIRE_SIM_SEED", 1), fromEnv(t, "SEQWIRE_SIM_RUNS", 100)
	values, changes := 0, 0
	for seed := first; seed < first+runs; seed++ {
		h := simulate(t, seed, nil)
		if err := h.check(); err != nil {
			t.Fatalf("%v\nreplay with SEQWIRE_SIM_SEED=%d SEQWIRE_SIM_RUNS=1", err, seed)
		}
		for _, d := range h.draws {
			values += len(d.values)
		}
		changes += len(h.changes)
	}
	t.Logf("%d schedules from seed %d: %d values, %d changes", runs, first, values, changes)
	if values < int(runs) {
		t.Fatal("the schedules drew next to nothing")
	}
}

// blindStore swaps without comparing.
type blindStore struct{ store.Store }

func (s blindStore) Swap(ctx context.Context, key string, value []byte, _ store.Version) (store.Version, error) {
	now, err := s.Get(ctx, key)
	if err != nil {
		return 0, err
	}
	return s.Store.Swap(ctx, key, value, now.Version)
}

func TestSimulationFailsWithoutCompareAndSwap(t *testing.T) {
	for seed := range uint64(20) {
		if errors.Is(simulate(t, seed, func(w *world) { w.blind = true }).check(), errDuplicate) {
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

// world is one schedule. Each actor has its own random stream and acts at its
// own instants of a fake clock, so a seed fixes the order of events, but for the
// rare ones that share an instant. Those are up to the Go scheduler.
type world struct {
	history
	t        *testing.T
	seed     uint64
	streams  uint64
	records  *faultstore.Store
	nodes    []*simNode
	faultPct int
	maxStep  int64
	sets     bool // or else every change is forward only
	blind    bool

	mu     sync.Mutex // guards the history and what follows
	latest int64      // a recent value, for Advance to aim near
	ticks  atomic.Int64
	lives  atomic.Int64
}

// life is one process: a node from a start to a stop or crash.
type life struct {
	*segment.Counter
	id    int64
	store *faultstore.Store
}

type simNode struct{ atomic.Pointer[life] }

func simulate(t *testing.T, seed uint64, adjust func(*world)) *history {
	w := &world{seed: seed, records: faultstore.New()}
	rng := w.stream()
	w.faultPct = []int{0, 5, 30}[rng.IntN(3)]
	w.maxStep = []int64{1, 8, 200}[rng.IntN(3)]
	w.sets = rng.IntN(3) == 0
	w.def = segment.Definition{Increment: 1 + rng.Int64N(3), Min: 1, Max: math.MaxInt64, Ordered: rng.IntN(5) == 0}
	if !w.sets && rng.IntN(3) == 0 {
		w.def.Max = 500 + rng.Int64N(3000) // reaches the end
	}
	if rng.IntN(2) == 0 {
		w.def.Increment, w.def.Min, w.def.Max = -w.def.Increment, -w.def.Max, -w.def.Min
	}
	if adjust != nil {
		adjust(w)
	}
	synctest.Test(t, func(t *testing.T) {
		w.t = t
		w.run(2 + rng.IntN(3))
	})
	return &w.history
}

func (w *world) stream() *rand.Rand {
	w.streams++
	return rand.New(rand.NewPCG(w.seed, w.streams))
}

func nap(rng *rand.Rand, upTo time.Duration) { time.Sleep(1 + time.Duration(rng.Int64N(int64(upTo)))) }

func (w *world) run(nodes int) {
	_, err := segment.Create(ctx, segment.Config{Store: w.records}, key,
		segment.State{Definition: w.def, Position: segment.Position{Value: w.sign()}})
	must(w.t, err)

	var wg sync.WaitGroup
	actor := func(times int, pause time.Duration, act func(*rand.Rand)) {
		rng := w.stream()
		wg.Go(func() {
			for range times {
				nap(rng, pause)
				act(rng)
			}
		})
	}
	for range nodes {
		n := new(simNode)
		w.nodes = append(w.nodes, n)
		w.start(n, w.stream())
		for range 2 {
			actor(40, 50*time.Millisecond, func(rng *rand.Rand) { w.draw(n.Load(), rng) })
		}
		actor(4, 500*time.Millisecond, func(rng *rand.Rand) { w.administer(n.Load(), rng) })
		actor(3, 700*time.Millisecond, func(rng *rand.Rand) { w.restart(n, rng) })
	}
	actor(60, 40*time.Millisecond, func(*rand.Rand) { w.records.Land() })
	wg.Wait()

	// Once the faults end, every node serves again.
	for _, n := range w.nodes {
		n.Load().store.SetHook(nil)
	}
	time.Sleep(10 * time.Second)
	for _, n := range w.nodes {
		_, err := n.Load().Next(ctx)
		if _, exhausted := errors.AsType[*segment.ExhaustedError](err); err != nil && !exhausted {
			w.unexpected(fmt.Errorf("no recovery: %w", err))
		}
		w.tolerate(n.Load().Close(ctx))
	}
}

func (w *world) start(n *simNode, parent *rand.Rand) {
	client := w.records.Client()
	skew := time.Duration(parent.Int64N(int64(time.Hour)))
	cfg := segment.Config{Store: client, MinStep: 1 + parent.Int64N(20), MaxStep: w.maxStep, Now: func() time.Time {
		now := time.Now()
		return now.Add(skew * time.Duration(now.Nanosecond()/200e6-2)) // leaps ahead, and back each second
	}}
	if w.blind {
		cfg.Store = blindStore{client}
	}
	c, err := segment.Load(ctx, cfg, key)
	if err != nil {
		w.unexpected(err)
		return
	}
	rng := rand.New(rand.NewPCG(parent.Uint64(), 0)) // a Counter makes one call at a time
	client.SetHook(func(faultstore.Op) faultstore.Fault {
		f := faultstore.Fault{Delay: 1 + time.Duration(rng.Int64N(int64(10*time.Millisecond)))}
		if rng.IntN(100) < w.faultPct {
			f.Outcome = []faultstore.Outcome{faultstore.Fail, faultstore.LoseReply, faultstore.LandLate}[rng.IntN(3)]
		}
		if rng.IntN(10) == 0 {
			slow := make(chan struct{})
			time.AfterFunc(f.Delay*8, func() { close(slow) })
			f.HoldReply = slow
		}
		if rng.IntN(5000) < w.faultPct {
			f.Delay *= 700 // a pause of up to 7 s
		}
		return f
	})
	n.Store(&life{Counter: c, id: w.lives.Add(1), store: client})
}

func (w *world) restart(n *simNode, rng *rand.Rand) {
	old := n.Load()
	w.start(n, rng) // the two overlap, as in a rolling restart
	if crash := rng.IntN(2) == 0; crash {
		old.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail})
	}
	w.tolerate(old.Close(ctx))
}

func (w *world) draw(l *life, rng *rand.Rand) {
	d := draw{life: l.id, values: make([]int64, 1+rng.IntN(12))}
	wait, cancel := context.WithTimeout(ctx, time.Duration(rng.Int64N(int64(400*time.Millisecond))))
	defer cancel()
	d.began = w.ticks.Add(1)
	n, err := l.TryFill(d.values), error(nil)
	if n == 0 {
		n, err = l.Fill(wait, d.values)
	}
	d.values, d.ended = d.values[:n], w.ticks.Add(1)
	if w.tolerate(err) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.draws, w.latest = append(w.draws, d), d.values[0]
	}
}

func (w *world) administer(l *life, rng *rand.Rand) {
	c := change{heard: map[int64]int64{}}
	c.began = w.ticks.Add(1)
	var err error
	switch pick := rng.IntN(5); {
	case pick == 0:
		at, err := l.Position(ctx)
		if w.tolerate(err) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.positions = append(w.positions, position{c.began, w.ticks.Add(1), at.Value})
		}
		return
	case pick == 1:
		increment := w.sign() * (1 + rng.Int64N(5))
		err = l.Alter(ctx, func(s segment.State) (segment.State, error) {
			s.Definition.Increment, s.Label = increment, json.RawMessage(`"altered"`)
			return s, nil
		})
	case w.sets:
		// Each Set opens an era of its own, above or below, so none may repeat a value.
		c.set = w.sign() * (1 + rng.Int64N(1<<30)) * eraSize
		err = l.Set(ctx, segment.Position{Value: c.set, Called: rng.IntN(2) == 0})
	default:
		w.mu.Lock()
		c.advance = min(max(w.latest+rng.Int64N(80)-40, w.def.Min), w.def.Max)
		w.mu.Unlock()
		_, err = l.Advance(ctx, c.advance)
	}
	if w.tolerate(err) {
		c.ended = w.ticks.Add(1)
		c.heard[l.id] = c.ended
		for _, n := range w.nodes {
			if other := n.Load(); rng.IntN(4) > 0 && w.tolerate(other.Refresh(ctx)) {
				c.heard[other.id] = w.ticks.Add(1)
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changes = append(w.changes, c)
}

// tolerate reports success. A store that keeps its contract never looks
// rewound, damaged or wiped, so any such error fails the schedule.
func (w *world) tolerate(err error) bool {
	_, exhausted := errors.AsType[*segment.ExhaustedError](err)
	if err != nil && !exhausted && !errors.Is(err, segment.ErrUnavailable) &&
		!errors.Is(err, segment.ErrClosed) && !errors.Is(err, context.DeadlineExceeded) {
		w.unexpected(err)
	}
	return err == nil
}

func (w *world) unexpected(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.errs = append(w.errs, err)
}
