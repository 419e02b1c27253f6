// Package recovery brings a cluster back after its store has lost writes.
//
// The invariant: a stop is lifted only once every known node has put its
// evidence in the store, or an admin has said to go on without it. Each node
// repairs the store by itself as soon as it sees a stop, since moving forward is
// always safe. So [Node.Recover] has only to check that every node has done that,
// add the admin's gap, and lift the stop.
package recovery

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/storeid"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/store"
)

const (
	// flushInterval is how long a note may wait for the disk and for a count.
	flushInterval = time.Second

	// checkInterval is how often a node that hears nothing checks a shared store.
	checkInterval = 3 * time.Second

	// startWait is how long a start waits for a repair, which goes on without it.
	startWait = 10 * time.Second

	// flushTimeout bounds a flush's call to the store, behind which reservations queue.
	flushTimeout = 2 * time.Second
)

// Config is the parts of a node that a recovery works on.
type Config struct {
	Witness    *evidence.Witness
	Registry   *registry.Registry
	Snowflakes *snowflake.Generator
	Cluster    Cluster // nil (not a nil pointer) when no other node uses the store
	Log        *slog.Logger

	// A store that was wiped is given its ID back.
	Store   store.Store
	StoreID string
}

// Node is one node's part in a recovery. It is safe for concurrent use.
type Node struct {
	cfg     Config
	stop    context.CancelFunc
	running sync.WaitGroup

	checkNow, announceNow chan struct{}
	recovering            *semaphore.Weighted // held for a call of Recover

	peersMu sync.Mutex
	peers   map[string]evidence.Node // as noted; nil until the first listing

	checking *semaphore.Weighted // held for a check, which may repair the store
	memories []registry.Claim    // from before the stop, until they are in the store
}

// Start checks the store, repairs it if need be, and goes on watching it.
func Start(ctx context.Context, cfg Config) *Node {
	n := &Node{
		cfg: cfg, checkNow: make(chan struct{}, 1), announceNow: make(chan struct{}, 1),
		recovering: semaphore.NewWeighted(1), checking: semaphore.NewWeighted(1),
	}
	cfg.Witness.OnStop(func() {
		cfg.Snowflakes.Recheck()
		bell.Ring(n.checkNow)
	})
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	n.stop = stop
	checked := make(chan struct{}, 1)
	n.running.Go(func() { n.watch(background, checked) })
	if cfg.Registry.Loaded() {
		bell.Sleep(ctx, startWait, checked)
	}
	n.running.Go(func() { n.flush(background) })
	if cfg.Cluster != nil {
		n.running.Go(func() { n.announce(background) })
	}
	return n
}

// Close stops watching the store.
func (n *Node) Close(context.Context) error {
	n.stop()
	n.running.Wait()
	return nil
}

// Changed is the handler for other nodes' broadcasts. When it returns nil after
// news of everything, this node has obeyed a stop and put its evidence in the
// store, or has resumed.
func (n *Node) Changed(ctx context.Context, subjects []string, everything bool) error {
	if err := n.meetPeers(ctx, subjects, everything); err != nil {
		return err
	}
	if everything {
		if _, err := n.cfg.Witness.Verify(ctx); err != nil {
			return err
		}
	}
	var err error
	if n.cfg.Witness.Stopped() == nil { // or else a resume reloads everything
		err = n.cfg.Registry.Changed(ctx, subjects, everything)
	}
	if n.cfg.Witness.Stopped() != nil {
		_, err = n.check(ctx)
	}
	return err
}

func (n *Node) watch(ctx context.Context, checked chan struct{}) {
	for failing := false; ; {
		_, err := n.check(ctx)
		bell.Ring(checked)
		if err != nil && !failing && ctx.Err() == nil && n.cfg.Witness.Stopped() != nil {
			n.cfg.Log.Warn("cannot repair the store yet; retrying", "error", err)
		}
		failing = err != nil
		interval := checkInterval
		if n.cfg.Cluster == nil && !failing {
			interval = time.Hour // its store cannot change under it
		}
		if !bell.Sleep(ctx, interval, n.checkNow) {
			return
		}
	}
}

func (n *Node) flush(ctx context.Context) {
	for bell.Sleep(ctx, flushInterval, nil) {
		call, cancel := context.WithTimeout(ctx, flushTimeout)
		_ = n.cfg.Witness.Flush(call) // a reservation meets the same fault, and reports it
		cancel()
	}
}

// check takes steps until this node and the store agree.
func (n *Node) check(ctx context.Context) (evidence.Verdict, error) {
	if err := n.checking.Acquire(ctx, 1); err != nil {
		return evidence.Verdict{}, err
	}
	defer n.checking.Release(1)
	for w := n.cfg.Witness; ; {
		v, err := w.Verify(ctx)
		switch {
		case err != nil:
		case v.Alarm && v.Missed:
			err = n.rejoin(ctx, v)
		case v.Alarm && !v.Stop.Stands():
			err = w.Raise(ctx, v.Stop)
			bell.Ring(n.announceNow)
		case v.Stop.Stands() && (v.Alarm || !v.Testified):
			err = n.testify(ctx, v, nil)
		case v.Stop.Stands():
			return v, nil
		default:
			return v, n.resume(ctx, v)
		}
		if err != nil && !errors.Is(err, store.ErrConflict) {
			return v, err
		}
	}
}

func (n *Node) resume(ctx context.Context, v evidence.Verdict) error {
	if v.Stopped {
		if err := n.cfg.Registry.Reload(ctx); err != nil {
			return err
		}
	}
	return n.cfg.Witness.Resume(v)
}

// rejoin is for a node with evidence that a recovery was made without. If that
// recovery went past all of it, there is no need to stop the others again.
func (n *Node) rejoin(ctx context.Context, v evidence.Verdict) error {
	err := n.testify(ctx, v, n.cfg.Registry.Covered)
	if errors.Is(err, errUncovered) {
		err = n.cfg.Witness.Raise(ctx, v.Stop)
		bell.Ring(n.announceNow)
	}
	return err
}

var errUncovered = errors.New("the last recovery fell short of this node's evidence")

// testify puts this node's evidence in the store. If covered is not nil and returns
// false for the evidence, it writes nothing and returns errUncovered.
func (n *Node) testify(ctx context.Context, v evidence.Verdict, covered func([]registry.Claim) bool) error {
	reg := n.cfg.Registry
	if n.memories == nil {
		n.memories = append([]registry.Claim{}, reg.Memories()...)
	}
	notes, err := n.cfg.Witness.Notes()
	if err != nil {
		return err
	}
	if err := reg.Reload(ctx); err != nil {
		return err
	}
	claims := append(reg.Claims(notes, v.Kept), n.memories...)
	if covered != nil && !covered(claims) {
		return errUncovered
	}
	if _, err := storeid.Ensure(ctx, n.cfg.Store, n.cfg.StoreID); err != nil {
		return err
	}
	if err := reg.Repair(ctx, claims); err != nil {
		return err
	}
	lost, past := decodeNotes[snowflake.Reservation](notes, workerPrefix, v.Kept), decodeNotes[snowflake.Reservation](notes, workerPrefix, -1)
	if err := n.cfg.Snowflakes.Restore(ctx, lost, past); err != nil {
		return err
	}
	for _, peer := range decodeNotes[evidence.Node](notes, peerPrefix, -1) {
		if err := n.cfg.Witness.Enrol(ctx, peer); err != nil {
			return err
		}
	}
	if err := n.cfg.Witness.Testify(ctx, v); err != nil {
		return err
	}
	n.memories = nil
	n.cfg.Log.Info("this node's evidence is in the store")
	if v.Alarm {
		bell.Ring(n.announceNow) // a release that knows no stop then drops its ranges
	}
	return nil
}

// decodeNotes returns the notes under a prefix that are above a count.
func decodeNotes[T snowflake.Reservation | evidence.Node](notes map[string]evidence.Note, prefix string, above int64) (found []T) {
	for key, note := range notes {
		var value T
		if strings.HasPrefix(key, prefix) && note.Count > above && json.Unmarshal(note.Value, &value) == nil {
			found = append(found, value)
		}
	}
	return found
}
