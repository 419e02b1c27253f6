package cluster

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// member is a node with a clock that can be stepped, and a handler that notes
// what it hears.
type member struct {
	*Node
	t      *testing.T
	store  *faultstore.Store
	booted time.Time
	skew   atomic.Int64

	mu      sync.Mutex
	heard   []string
	failure error
}

const everything = "(everything)"

var addresses atomic.Int64

func newMember(t *testing.T, s *faultstore.Store, skew time.Duration) *member {
	m := &member{t: t, store: s.Client(), booted: time.Now()}
	m.skew.Store(int64(skew))
	m.heal()
	return m
}

func (m *member) join() *member {
	var err error
	m.Node, err = Join(context.Background(), Config{Store: m.store, Address: fmt.Sprintf("node%d:7432", addresses.Add(1)), Clock: m.clock})
	if err != nil {
		panic(err)
	}
	m.Handle(m.handle)
	m.t.Cleanup(m.crash)
	return m
}

// joined starts a node for each skew, one after another.
func joined(t *testing.T, s *faultstore.Store, skews ...time.Duration) []*member {
	var members []*member
	for _, skew := range skews {
		members = append(members, newMember(t, s, skew).join())
	}
	return members
}

func (m *member) clock() (time.Time, time.Duration) {
	return time.Now().Add(time.Duration(m.skew.Load())), time.Since(m.booted)
}

func (m *member) step(d time.Duration) { m.skew.Add(int64(d)) }
func (m *member) cut()                 { m.store.SetFault(faultstore.Fault{Outcome: faultstore.Fail}) }
func (m *member) heal()                { m.store.SetFault(faultstore.Fault{Delay: time.Millisecond}) }

func (m *member) crash() {
	m.stop()
	m.running.Wait()
}

func (m *member) handle(_ context.Context, subjects []string, all bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.failure != nil {
		return m.failure
	}
	if all {
		subjects = []string{everything}
	}
	m.heard = append(m.heard, subjects...)
	return nil
}

func (m *member) failWith(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = err
}

// wantHeard checks, and forgets, what the handler has heard.
func (m *member) wantHeard(want ...string) {
	m.t.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	slices.Sort(m.heard)
	slices.Sort(want)
	if !slices.Equal(m.heard, want) {
		m.t.Errorf("%s heard %q, want %q", m.cfg.Address, m.heard, want)
	}
	m.heard = nil
}

// broadcast checks that so many nodes lag, and returns them and the time taken.
func (m *member) broadcast(wantLagging int, subjects ...string) ([]string, time.Duration) {
	m.t.Helper()
	start := time.Now()
	lagging, err := m.Broadcast(context.Background(), subjects...)
	if err != nil || len(lagging) != wantLagging {
		m.t.Errorf("Broadcast = %q, %v; want %d lagging", lagging, err, wantLagging)
	}
	return lagging, time.Since(start)
}

func (m *member) wantNodes(live, all int) {
	m.t.Helper()
	nodes, err := m.Nodes(context.Background())
	alive := len(slices.DeleteFunc(slices.Clone(nodes), func(i Info) bool { return !i.Live }))
	if err != nil || alive != live || len(nodes) != all {
		m.t.Errorf("%d of %d nodes are live, %v; want %d of %d", alive, len(nodes), err, live, all)
	}
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
