package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// A fault lasts up to twice the outage budget, so some outlast a ceiling.
const maxFault = 2 * outageBudget

// fault breaks something, leaves it so for a time, and mends it.
type fault struct {
	name   string
	inject func(c *cluster, n *node, d time.Duration) error
}

var nodeFaults = []fault{
	{"kill -9", func(_ *cluster, n *node, d time.Duration) error {
		n.Kill()
		time.Sleep(d / 2)
		return n.Restart()
	}},
	{"clean restart", func(_ *cluster, n *node, d time.Duration) error {
		n.Stop()
		time.Sleep(d / 2)
		return n.Restart()
	}},
	{"SIGSTOP", func(_ *cluster, n *node, d time.Duration) error {
		return paused(n, func() error {
			time.Sleep(d)
			return nil
		})
	}},
	{"cut link", linkFault((*testenv.Link).Cut)},
	{"late writes", linkFault((*testenv.Link).Stall)},
	{"dropped replies", linkFault((*testenv.Link).DropReplies)},
	{"reply lost after a write", loseReplies},
	{"new generation", func(_ *cluster, n *node, d time.Duration) error {
		return await(func() error { return n.exec(fmt.Sprintf("ALTER SEQUENCE plain CACHE %d", 1+d.Milliseconds())) })
	}},
}

var (
	storeCrash = fault{"store crash", func(c *cluster, _ *node, d time.Duration) error {
		c.store.kill()
		time.Sleep(d / 2)
		return c.store.restart()
	}}
	memberLoss = fault{"loss of a store member", loseMember}
	takeover   = fault{"takeover of its worker", takeOverWorker}
)

func linkFault(begin func(*testenv.Link)) func(*cluster, *node, time.Duration) error {
	return func(_ *cluster, n *node, d time.Duration) error {
		n.eachLink(begin)
		time.Sleep(d)
		n.eachLink((*testenv.Link).Heal)
		return nil
	}
}

func paused(n *node, meanwhile func() error) error {
	if err := syscall.Kill(n.PID(), syscall.SIGSTOP); err != nil {
		return err
	}
	return errors.Join(meanwhile(), syscall.Kill(n.PID(), syscall.SIGCONT))
}

// loseReplies lets a write of a counter, and then one of a ceiling, reach the
// store unanswered. The link stays up, so a driver that resends would get through.
func loseReplies(_ *cluster, n *node, _ time.Duration) error {
	return loseRepliesTo(n, "high_water", "floor")
}

func loseRepliesTo(n *node, fields ...string) error {
	for _, field := range fields {
		before := n.lostReplies()
		err := await(func() error {
			if n.lostReplies() > before {
				return nil
			}
			// Each time, since the store may have died before it could reply.
			n.eachLink(func(l *testenv.Link) { l.LoseReplyTo(field) })
			return fmt.Errorf("no write has had the field %s", field)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loseMember kills one member of the store, and needs every node to write
// without it.
func loseMember(c *cluster, n *node, d time.Duration) error {
	member := c.store.members[n.index%len(c.store.members)]
	member.Kill()
	time.Sleep(d)
	for _, n := range c.nodes {
		if err := await(func() error { return n.exec("SELECT nextval('ordered')") }); err != nil {
			return err
		}
	}
	return member.Restart()
}

// takeOverWorker pauses a node and cuts it off, starts another on its worker ID
// as soon as the store allows, and lets the first run on in ignorance.
func takeOverWorker(c *cluster, victim *node, d time.Duration) error {
	var worker int
	err := await(func() error {
		return victim.session(func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, "SELECT snowflake_worker(snowflake_id())").Scan(&worker)
		})
	})
	if err != nil {
		return err
	}
	heir := c.nodes[(victim.index+1)%nodeCount]
	victim.eachLink((*testenv.Link).Cut)
	err = paused(victim, func() error {
		heir.Kill()
		heir.replaced.Add(1)
		if err := os.RemoveAll(heir.DataDir); err != nil {
			return err
		}
		heir.SetFlags(append(slices.Clone(heir.flags), "--worker-id", strconv.Itoa(worker))...)
		time.Sleep(outageBudget)
		return await(heir.Restart)
	})
	if err != nil {
		return err
	}
	time.Sleep(time.Second + d/2)
	victim.eachLink((*testenv.Link).Heal)
	heir.SetFlags(heir.flags...)
	return heir.Restart()
}

// blow is a fault with its target and length.
type blow struct {
	fault
	node   int
	length time.Duration
}

// step is the blows that fall together.
type step []blow

func (s step) String() string {
	var parts []string
	for _, b := range s {
		parts = append(parts, fmt.Sprintf("%s (%d, %v)", b.name, b.node, b.length))
	}
	return strings.Join(parts, " with ")
}

// deal returns a round, which has every fault once. Most fall two at a time, on
// different nodes.
func deal(random *rand.Rand, members int) (round []step) {
	length := func() time.Duration { return time.Duration(random.Int64N(maxFault.Milliseconds())) * time.Millisecond }
	deck := append(slices.Clone(nodeFaults), storeCrash)
	random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	hands := append(slices.Collect(slices.Chunk(deck, 2)), []fault{takeover})
	if members > 1 {
		hands = append(hands, []fault{memberLoss})
	}
	for _, h := range random.Perm(len(hands)) {
		var s step
		for i, node := range random.Perm(nodeCount)[:len(hands[h])] {
			s = append(s, blow{hands[h][i], node, length()})
		}
		round = append(round, s)
	}
	return round
}

func (c *cluster) suffer(s step) error {
	var g errgroup.Group
	for _, b := range s {
		g.Go(func() error { return b.inject(c, c.nodes[b.node], b.length) })
	}
	return g.Wait()
}
