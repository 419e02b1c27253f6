package chaos

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var (
	seed     = flag.Uint64("seed", 1, "of the fault schedule; 0 picks one")
	duration = flag.Duration("for", 0, "start new rounds of faults for this long")
	minIDs   = flag.Int64("ids", 0, "start new rounds until this many IDs have been received, over all stores")
	pause    = flag.Duration("pause", 100*time.Millisecond, "a client's mean wait between requests")
	batch    = flag.Int("batch", 1000, "the most IDs in one request")
	without  = flag.String("without", "", "build seqwire without this guard (cas or ceiling), and expect a duplicate")
)

func TestChaos(t *testing.T) {
	binary, trial := buildSeqwire(t), runFaults
	if *without != "" {
		trial = findDuplicate
	}
	seed := cmp.Or(*seed, rand.Uint64())
	t.Logf("seed %d", seed)

	// The stores run side by side whatever -parallel says, since they mostly wait.
	var all sync.WaitGroup
	var total atomic.Int64
	for i, name := range slices.Sorted(maps.Keys(stores)) {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				c := startCluster(t, binary, stores[name](t))
				l := startLoad(c.nodes)
				// lib/pq waits for a reply for as long as its node lives.
				defer l.stop()
				defer func() {
					for _, n := range c.nodes {
						n.Kill()
					}
				}()
				testenv.Check(t, l.awaitService())
				trial(t, c, l, rand.New(rand.NewPCG(seed, uint64(i))))
				total.Add(l.count())
			})
		})
	}
	all.Wait()
	t.Logf("%d IDs in all", total.Load())
}

// runFaults deals rounds of faults. After each step, every node must serve again
// with no help.
func runFaults(t *testing.T, c *cluster, l *load, random *rand.Rand) {
	faults, rounds := 0, 0
	var err error
	for ; err == nil && (rounds == 0 || l.now() < *duration || l.count()*int64(len(stores)) < *minIDs); rounds++ {
		for _, s := range append(deal(random, len(c.store.members)), dealRestore(random, l)) {
			began := l.now()
			err = c.suffer(s)
			mended := l.now()
			if err == nil {
				err = l.awaitService()
			}
			t.Logf("%5.1f to %5.1f s: %v; %.1f s to recover", began.Seconds(), mended.Seconds(), s, (l.now() - mended).Seconds())
			faults += len(s)
			if err != nil {
				break
			}
		}
	}
	if err == nil {
		l.stop()
	}
	testenv.Check(t, errors.Join(err, l.check(), c.checkLogs()))

	lost := 0
	for _, n := range c.nodes {
		lost += n.lostReplies()
	}
	report := fmt.Sprintf("%d IDs", l.count())
	for s, source := range sources {
		report += fmt.Sprintf(", %d %s", l.ledgers[s].count(), source.name)
	}
	t.Logf("no duplicate or disorder in %s; %d faults in %d rounds and %.0f s; %d requests refused, %d connections broken, %d store replies lost",
		report, faults, rounds, l.now().Seconds(), l.refused.Load(), l.broken.Load(), lost)
}
