package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

const (
	keyedClients = 9

	// Clients share two keys at a time, and move on to new ones before a key can
	// forget a token. So nodes race to make keys as well as to raise them.
	ordersPerPair = 400

	// attemptTimeout is shorter than many faults, so that a retry on another node
	// races with the request that it repeats.
	attemptTimeout = 1500 * time.Millisecond
)

// TestKeyedChaos has clients number orders on three nodes, and retry by token
// until they are answered. `go test` runs it on one store, and -for on all.
func TestKeyedChaos(t *testing.T) {
	binary, names := buildSeqwire(t), []string{"postgres"}
	if *duration > 0 {
		names = slices.Sorted(maps.Keys(stores))
	}
	seed := cmp.Or(*seed, rand.Uint64())
	t.Logf("seed %d", seed)
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				runKeyedFaults(t, startCluster(t, binary, stores[name](t)), rand.New(rand.NewPCG(seed, uint64(i))))
			})
		})
	}
	all.Wait()
}

func runKeyedFaults(t *testing.T, c *cluster, random *rand.Rand) {
	testenv.Check(t, await(func() error { return c.nodes[0].exec("CREATE SEQUENCE IF NOT EXISTS invoice USING keyed") }))
	d := &desk{nodes: c.nodes, began: time.Now()}
	ctx, abort := context.WithTimeout(t.Context(), *duration+5*patience)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer abort()
	for id := range keyedClients {
		clients.Go(func() { d.work(ctx, id) })
	}

	faults := 0
	for first := true; first || time.Since(d.began) < *duration; first = false {
		for _, s := range deal(random, len(c.store.members)) {
			s = forKeys(s)
			testenv.Check(t, c.suffer(s))
			testenv.Check(t, d.awaitService())
			faults += len(s)
		}
	}
	d.closing.Store(true)
	clients.Wait()

	stored := map[string]int64{}
	testenv.Check(t, await(func() error {
		return c.nodes[0].session(func(ctx context.Context, conn *pgx.Conn) error {
			var key string
			var last int64
			rows, _ := conn.Query(ctx, "SELECT key, last_value FROM seqwire.keys('invoice')")
			_, err := pgx.ForEachRow(rows, []any{&key, &last}, func() error {
				stored[key] = last
				return nil
			})
			return err
		})
	}))
	testenv.Check(t, errors.Join(d.err, ctx.Err(), checkConsecutive(d.history, stored), checkLinearizable(d.history), c.checkLogs()))
	t.Logf("no gap, repeat or violation in %d answers for %d keys; %d faults, %d retries", len(d.history), len(stored), faults, d.retries.Load())
}

// forKeys keeps the faults that a key's write can meet, and aims lost replies at those writes.
func forKeys(s step) (kept step) {
	for _, b := range s {
		switch b.name {
		case "reply lost after a write":
			b.inject = func(_ *cluster, n *node, _ time.Duration) error {
				return loseRepliesTo(n, "tokens", "tokens", "tokens")
			}
		case "kill -9", "clean restart", "SIGSTOP", "cut link", "late writes", "dropped replies", storeCrash.name, memberLoss.name:
		default:
			continue
		}
		kept = append(kept, b)
	}
	return kept
}

// order is one request for a number.
type order struct {
	key   string
	token int64
}

// desk is the clients' shared record of what they asked for and got.
type desk struct {
	nodes   []*node
	began   time.Time
	orders  atomic.Int64
	retries atomic.Int64
	closing atomic.Bool
	served  [nodeCount]atomic.Int64

	mu      sync.Mutex
	history []porcupine.Operation // each runs from an order's first try to its answer
	err     error
}

func (d *desk) work(ctx context.Context, id int) {
	var conns [nodeCount]*pgx.Conn
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				_ = conn.Close(ctx)
			}
		}
	}()
	for !d.closing.Load() && ctx.Err() == nil {
		token := d.orders.Load() - rand.Int64N(keyedClients) // another client's, and perhaps still on its way
		if token < 1 || rand.IntN(5) > 0 {
			token = d.orders.Add(1)
		}
		o, sent := order{fmt.Sprintf("tenant %d/%d", token/ordersPerPair, token%2), token}, time.Since(d.began)
		for n := id % nodeCount; ctx.Err() == nil; n = (n + 1) % nodeCount {
			number, err := d.ask(ctx, &conns[n], n, o)
			if err == nil {
				d.served[n].Add(1)
				d.record(porcupine.Operation{ClientId: id, Input: o, Call: int64(sent), Output: number, Return: int64(time.Since(d.began))})
				break
			}
			d.retries.Add(1)
			d.classify(err)
			time.Sleep(20 * time.Millisecond)
		}
		time.Sleep(rand.N(20 * time.Millisecond))
	}
}

func (d *desk) ask(ctx context.Context, conn **pgx.Conn, n int, o order) (number int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if *conn == nil || (*conn).IsClosed() {
		*conn, err = pgx.Connect(ctx, d.nodes[n].URL()+"?sslmode=disable")
		if err != nil {
			return 0, err
		}
	}
	err = (*conn).QueryRow(ctx, "SELECT nextval('invoice', $1, $2)", o.key, fmt.Sprint("order-", o.token)).Scan(&number)
	return number, err
}

func (d *desk) record(op porcupine.Operation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.history = append(d.history, op)
}

// classify keeps the first error that does not tell a client to try again.
func (d *desk) classify(err error) {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && !slices.Contains([]string{"57P01", "57P03", "57014"}, e.Code) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.err = cmp.Or(d.err, err)
	}
}

// awaitService waits until every node has answered some more orders.
func (d *desk) awaitService() (err error) {
	for n := range d.served {
		goal := d.served[n].Load() + 5
		err = errors.Join(err, await(func() error {
			if d.served[n].Load() < goal {
				return fmt.Errorf("node %d numbers no order", n)
			}
			return nil
		}))
	}
	return err
}

// checkConsecutive fails unless each key's orders have the numbers from 1 to the
// key's last in the store, one each.
func checkConsecutive(history []porcupine.Operation, stored map[string]int64) error {
	numbers, owners := map[order]int64{}, map[string]map[int64]order{}
	for _, op := range history {
		o, number := op.Input.(order), op.Output.(int64)
		if earlier, ok := numbers[o]; ok && earlier != number {
			return fmt.Errorf("%v got both %d and %d", o, earlier, number)
		}
		if owner, ok := owners[o.key][number]; ok && owner != o {
			return fmt.Errorf("%v and %v both got %d", owner, o, number)
		}
		if number < 1 || number > stored[o.key] {
			return fmt.Errorf("%v got %d, and the store has the key at %d", o, number, stored[o.key])
		}
		if owners[o.key] == nil {
			owners[o.key] = map[int64]order{}
		}
		numbers[o], owners[o.key][number] = number, o
	}
	for key, last := range stored {
		if got := int64(len(owners[key])); got != last {
			return fmt.Errorf("a gap: key %q stands at %d, and has %d orders", key, last, got)
		}
	}
	return nil
}

// checkLinearizable compares each key with a list of tokens, in which a token's
// place is its number.
func checkLinearizable(history []porcupine.Operation) error {
	byKey := map[string][]porcupine.Operation{}
	for _, op := range history {
		byKey[op.Input.(order).key] = append(byKey[op.Input.(order).key], op)
	}
	model := porcupine.Model{
		Init:  func() any { return []int64(nil) },
		Equal: func(a, b any) bool { return slices.Equal(a.([]int64), b.([]int64)) },
		Step: func(state, input, output any) (bool, any) {
			tokens, token := state.([]int64), input.(order).token
			if !slices.Contains(tokens, token) {
				tokens = append(slices.Clone(tokens), token)
			}
			return output.(int64) == int64(slices.Index(tokens, token)+1), tokens
		},
	}
	for key, ops := range byKey {
		if result := porcupine.CheckOperationsTimeout(model, ops, patience); result != porcupine.Ok {
			return fmt.Errorf("the history of key %q is %s to Porcupine", key, result)
		}
	}
	return nil
}

func TestKeyedCheckersCanFail(t *testing.T) {
	answers := func(pairs ...[2]int64) (history []porcupine.Operation) {
		for i, p := range pairs {
			history = append(history, porcupine.Operation{Input: order{"k", p[0]}, Output: p[1], Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		return history
	}
	for name, c := range map[string]struct {
		history             []porcupine.Operation
		consecutive, linear bool
	}{
		"sound":          {answers([2]int64{7, 1}, [2]int64{8, 2}, [2]int64{7, 1}), true, true},
		"a repeat":       {answers([2]int64{7, 1}, [2]int64{8, 2}, [2]int64{9, 2}), false, false},
		"a gap":          {answers([2]int64{7, 2}), false, false},
		"a lost number":  {answers([2]int64{7, 1}), false, true},
		"a second value": {answers([2]int64{7, 1}, [2]int64{7, 2}), false, false},
		"disorder":       {answers([2]int64{7, 2}, [2]int64{8, 1}), true, false},
	} {
		gaps, order := checkConsecutive(c.history, map[string]int64{"k": 2}), checkLinearizable(c.history)
		if (gaps == nil) != c.consecutive || (order == nil) != c.linear {
			t.Errorf("%s: the checkers say %v and %v", name, gaps, order)
		}
	}
}
