package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
)

// sighting says that a pulse appeared between two readings of a node's wall
// clock.
type sighting struct {
	Node  string    `json:"node"`
	Pulse int64     `json:"pulse"`
	After time.Time `json:"after"`
	By    time.Time `json:"by"`

	// Steady is the first pulse after the node joined, or after its clock last
	// stepped.
	Steady int64 `json:"steady"`
}

// ownSighting is a sighting of a run of pulses by this node's monotonic clock.
type ownSighting struct {
	first, last int64
	after, by   time.Duration
}

// witness is another node's clock, or an NTP server's. It holds the earliest and
// latest time that this clock can have shown when this node's monotonic clock
// read zero. A step of this node's wall clock does not change those.
type witness struct {
	node             string
	steady           int64
	earliest, latest time.Time
}

// offset returns how far a clock with the given origin is ahead of the witness:
// the best guess, and the part of that which is certain.
func (w witness) offset(origin time.Time) (likely, certain time.Duration) {
	likely = origin.Sub(w.earliest.Add(w.latest.Sub(w.earliest) / 2))
	return likely, max(origin.Sub(w.latest), 0) + min(origin.Sub(w.earliest), 0)
}

// clocks is what a node knows of its own clock and the others.
type clocks struct {
	origin    time.Time // what the wall clock read at monotonic zero, as it now runs
	pulse     int64
	steady    int64
	sightings []ownSighting

	peers []witness

	ntp      witness
	ntpUntil time.Duration // monotonic
	ntpVague bool          // it can show that this clock is wrong, but not that it is right

	drift time.Duration
	split bool // the clocks disagree, and this one is kept on seniority alone
}

func (c *clocks) restart(pulse int64) { c.pulse, c.steady, c.sightings = pulse, pulse, nil }

func (c *clocks) saw(first, last int64, after, by time.Duration) {
	if first <= last {
		c.pulse = last
		c.sightings = append(c.sightings[max(len(c.sightings)+1-maxSightings, 0):], ownSighting{first, last, after, by})
	}
}

func (c *clocks) latest(node string) sighting {
	if len(c.sightings) == 0 {
		return sighting{}
	}
	s := c.sightings[len(c.sightings)-1]
	return sighting{node, s.last, c.origin.Add(s.after).UTC(), c.origin.Add(s.by).UTC(), c.steady}
}

// compare makes the nodes of a sample this node's witnesses. If a node's
// sighting is too old or too vague to use, its earlier one stays.
func (n *Node) compare(sample []sighting) {
	n.mu.Lock()
	c := &n.clocks
	var peers []witness
	for _, s := range sample {
		if s.Node == n.id {
			continue
		}
		i := slices.IndexFunc(c.sightings, func(own ownSighting) bool { return own.first <= s.Pulse && s.Pulse <= own.last })
		if i >= 0 && s.By.Sub(s.After) <= maxBlur && c.sightings[i].by-c.sightings[i].after <= maxBlur {
			peers = append(peers, witness{s.Node, s.Steady, s.After.Add(-c.sightings[i].by), s.By.Add(-c.sightings[i].after)})
		} else if i := slices.IndexFunc(c.peers, func(w witness) bool { return w.node == s.Node }); i >= 0 {
			peers = append(peers, c.peers[i])
		}
	}
	c.peers = peers
	n.mu.Unlock()
	n.judge()
}

// Drifted returns why this node's clock cannot be trusted, or nil.
func (n *Node) Drifted() error {
	if err := n.drifted.Load(); err != nil {
		return *err
	}
	return nil
}

// Drift returns how far this node's clock is ahead of the NTP server or, without
// one, of its peers' median.
func (n *Node) Drift() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.clocks.drift
}

// Now returns the time by the wall clock or, while that has drifted, by the
// witnesses. A step shows only once it has been judged. It never waits.
func (n *Node) Now() time.Time {
	wall, monotonic := n.cfg.Clock()
	if !n.witnessed() {
		return wall
	}
	return n.trusted.Load().Add(monotonic)
}

// witnessed reports whether there can be other clocks to judge this one by.
func (n *Node) witnessed() bool { return n.cfg.Store != nil || n.cfg.NTPServer != "" }

func (n *Node) watchClock(ctx context.Context) {
	for sleep.For(ctx, judgeInterval) == nil {
		n.judge()
	}
}

// origin returns what the wall clock read at monotonic zero. Being descheduled
// between the two readings makes it early, so it is the later of two tries.
func (n *Node) origin() time.Time {
	var origin time.Time
	for range 2 {
		wall, monotonic := n.cfg.Clock()
		if t := wall.Round(0).Add(-monotonic); t.After(origin) {
			origin = t
		}
	}
	return origin
}

// verdict is what the witnesses say of this node's clock.
type verdict struct {
	against   string // who they are
	drift     time.Duration
	drifted   bool
	confirmed bool
	split     bool
}

// judge compares this node's clock with its witnesses, and acts on the verdict.
func (n *Node) judge() {
	n.mu.Lock()
	defer n.mu.Unlock()
	c, origin, now := &n.clocks, n.origin(), n.monotonic()
	if origin.Sub(c.origin).Abs() > n.cfg.MaxDrift/2 {
		c.steady = c.pulse + 1
	}
	c.origin = origin

	v := c.vote(n.id, n.cfg.MaxDrift)
	if c.ntp.node != "" && now < c.ntpUntil {
		likely, certain := c.ntp.offset(origin)
		drifted := certain.Abs() > n.cfg.MaxDrift
		if drifted || !c.ntpVague {
			v = verdict{against: "NTP server " + c.ntp.node, drift: likely, drifted: drifted, confirmed: !drifted}
		}
	}
	if v.split && !c.split {
		n.cfg.Log.Warn("the nodes' clocks disagree with no majority; the one that has been steady longest goes on. An NTP server or another node would settle it",
			"drift", v.drift.Round(time.Millisecond))
	}
	c.drift, c.split = v.drift, v.split
	trusted := origin
	if v.drifted {
		trusted = origin.Add(-v.drift)
	}
	n.trusted.Store(&trusted)
	if v.confirmed && n.generator != nil {
		n.generator.ConfirmTime(origin.Add(now - v.drift))
	}
	if v.drifted == (n.Drifted() != nil) {
		return
	}

	var err error
	if v.drifted {
		way := "ahead of"
		if v.drift < 0 {
			way = "behind"
		}
		err = fmt.Errorf("this node's clock has drifted: it is %s %s %s, and the limit is %s",
			v.drift.Abs().Round(time.Millisecond), way, v.against, n.cfg.MaxDrift)
		n.cfg.Log.Error("snowflakes are suspended until the clock is right", "error", err)
	} else {
		n.cfg.Log.Info("the clock is within the drift limit again")
	}
	n.drifted.Store(&err)
	if n.generator != nil {
		n.generator.Suspend(err)
	}
	sleep.Wake(n.pollNow)
}

// vote puts this node out if most clocks, counting its own, are certainly too
// far to one side of it: that is, if the median is. When exactly half are, as
// with two nodes, the side with the clock that has been steady longest stays.
func (c *clocks) vote(self string, limit time.Duration) verdict {
	v := verdict{against: "its peers"}
	if len(c.peers) == 0 {
		return v
	}
	var offsets []time.Duration
	var sides [3]int // peers that this clock is behind, agrees with, is ahead of
	senior, seniorSide := witness{node: self, steady: c.steady}, 1
	for _, w := range c.peers {
		likely, certain := w.offset(c.origin)
		offsets = append(offsets, likely)
		side := 1
		if certain.Abs() > limit {
			side += cmp.Compare(certain, 0)
		}
		sides[side]++
		if cmp.Or(cmp.Compare(w.steady, senior.steady), cmp.Compare(w.node, senior.node)) < 0 {
			senior, seniorSide = w, side
		}
	}
	// Of two middle values take the nearer, so that one bad peer of two does not
	// show as drift here.
	slices.Sort(offsets)
	v.drift = offsets[len(offsets)/2]
	if other := offsets[(len(offsets)-1)/2]; other.Abs() < v.drift.Abs() {
		v.drift = other
	}

	all := len(c.peers) + 1
	for _, side := range []int{0, 2} {
		tie := 2*sides[side] == all
		v.drifted = v.drifted || 2*sides[side] > all || tie && seniorSide == side
		v.split = v.split || tie && seniorSide != side
	}
	v.confirmed = 2*(sides[1]+1) > all
	return v
}
