package evidence

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/store"
)

// Stopped returns why this node may issue nothing, or nil. It costs one atomic
// read, and a nil Witness is never stopped.
func (w *Witness) Stopped() error {
	if w == nil {
		return nil
	}
	if err := w.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// OnStop sets a function to call whenever Stopped changes its answer. It must
// not block, or call the Witness except for Stopped.
func (w *Witness) OnStop(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.onStop = f
	f()
}

// Lost stops this node because the store contradicts what it has in memory. During a
// stop it does nothing, since the repair compares all of that with the store anyway.
func (w *Witness) Lost(reason error) {
	if w.Stopped() == nil {
		w.alarm(reason.Error())
	}
}

// compare raises the alarm if the store shows a lower count than it acknowledged.
func (w *Witness) compare(found Node, acknowledged int64) {
	if found.Count < acknowledged {
		w.alarm(fmt.Sprintf("some of its reservations are gone (its count is %d in the store, and %d in its data directory)", found.Count, acknowledged))
	}
}

func (w *Witness) alarm(reason string) {
	w.halt(fmt.Sprintf("the node at %s found that %s", w.cfg.Address, reason), true)
}

// halt stops this node, and makes that outlive the process.
func (w *Witness) halt(reason string, alarm bool) {
	w.mu.Lock()
	before := w.state
	w.state.Alarm = w.state.Alarm || alarm
	if before.Stop == "" {
		w.state.Stop = reason
		w.enforceStop()
	}
	changed := w.state != before
	w.mu.Unlock()
	if !changed {
		return
	}
	if err := w.persist(); err != nil {
		w.cfg.Log.Error("the stop could not be noted", "error", err)
	}
}

// enforceStop needs the mutex.
func (w *Witness) enforceStop() {
	err := fmt.Errorf("no IDs are issued because %w: %s", snowflake.ErrStoreRewound, w.state.Stop)
	w.stopped.Store(&err)
	w.onStop()
	w.cfg.Log.Error("the store has lost writes", "error", err, "hint", sqlerr.RecoverHint)
}

// Verdict is the result of comparing the store with this node's evidence.
type Verdict struct {
	Stop Stop
	Kept int64 // the notes above this count may be lost

	// Testified says that this node's evidence has gone into the store during Stop.
	Testified bool

	Stopped bool // this node issues nothing

	// Alarm says that this node has found a loss, and has not repaired it yet.
	Alarm bool

	// Missed says that a stop was lifted while this node was away.
	Missed bool

	own        Node // as the store has it
	ownVersion store.Version
}

// Verify compares the store with the data directory. It stops this node if the
// store has lost its count, or holds a stop.
func (w *Witness) Verify(ctx context.Context) (v Verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	acknowledged := w.snapshot().Count
	v.own, v.ownVersion, err = get[Node](ctx, w.cfg.Store, nodePrefix+w.id)
	if err != nil {
		return v, err
	}
	w.compare(v.own, acknowledged)
	stop, version, err := get[Stop](ctx, w.cfg.Store, stopKey)
	if err != nil {
		return v, err
	}
	v.Stop, v.Stop.version = stop, version
	if stop.Stands() {
		w.halt(stop.Reason, false)
	}
	w.verified.Store(true)
	s := w.snapshot()
	v.Stopped, v.Alarm, v.Missed = s.Stop != "", s.Alarm, stop.Lifted && stop.Number > s.Lifted
	v.Kept, v.Testified = v.own.Count, stop.Stands() && v.own.Heard == stop.ID && s.Heard == stop.ID
	if stop.Stands() && v.own.Heard == stop.ID && !v.Testified {
		v.Kept = 0 // a copy of this directory has testified, and raised the count
	}
	return v, nil
}

// Raise puts this node's stop in the store, in the place of old. It does nothing
// if another node has been quicker.
func (w *Witness) Raise(ctx context.Context, old Stop) error {
	if _, err := put(ctx, w.cfg.Store, stopKey, w.successor(old, w.snapshot().Stop), old.version); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

func (w *Witness) successor(old Stop, reason string) Stop {
	number := max(old.Number, w.snapshot().Lifted) + 1
	return Stop{Format: format, ID: rand.Text(), Number: number, Reason: reason, Since: time.Now().UTC(), version: old.version}
}

// Testify records that all of this node's evidence is in the store. It returns
// store.ErrConflict if the verdict that the repair went by is out of date.
func (w *Witness) Testify(ctx context.Context, v Verdict) error {
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	if err := w.raiseCount(ctx, &v); err != nil {
		return err
	}
	w.mu.Lock()
	w.state.Alarm, w.state.Heard = false, v.Stop.ID
	w.mu.Unlock()
	return w.persist()
}

// Lift ends a stop in the store, or records a recovery that needed none. It
// returns store.ErrConflict if the record has changed since it was read.
func (w *Witness) Lift(ctx context.Context, stop Stop) error {
	if !stop.Stands() {
		stop = w.successor(stop, "an admin asked for a recovery")
	}
	stop.Format, stop.Lifted = format, true
	_, err := put(ctx, w.cfg.Store, stopKey, stop, stop.version)
	return err
}

// Resume lets this node issue again after a stop that no longer stands, unless
// it has been stopped anew since the verdict.
func (w *Witness) Resume(v Verdict) error {
	w.mu.Lock()
	before := w.state
	if !before.Alarm && v.Stopped == (before.Stop != "") {
		w.state.Stop, w.state.Lifted = "", max(before.Lifted, v.Stop.Number)
		w.stopped.Store(nil)
	}
	if before.Stop != w.state.Stop {
		w.onStop()
		w.cfg.Log.Info("the store has been recovered, and IDs are issued again")
	}
	changed := w.state != before
	w.mu.Unlock()
	if !changed {
		return nil
	}
	return w.persist()
}
