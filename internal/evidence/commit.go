package evidence

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// batch is the notes that share one write of the count and one flush.
type batch struct {
	notes []Note
	done  bool // needs the turn, like err
	err   error
}

// Admit returns an error if nothing may be reserved: there is a stop, the store
// has not been checked and cannot be, or a note could not be kept.
func (w *Witness) Admit(ctx context.Context) error {
	if !w.verified.Load() && w.Stopped() == nil {
		if _, err := w.Verify(ctx); err != nil {
			return err
		}
	}
	if err := w.Stopped(); err != nil || !w.failing.Load() {
		return err
	}
	// Without this, a full disk would spend a range at every retry.
	return w.persist()
}

// NextCount returns the Count that a note would get now.
func (w *Witness) NextCount() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next
}

// Jot keeps notes without waiting for the disk or the store. They survive the
// process at once, and the machine after the next Flush. A note without a value
// retires its key.
func (w *Witness) Jot(notes ...Note) error { return w.jot(false, notes) }

// JotNew is Jot for a write that creates a record. No later state of the store
// shows whether such a write was lost, so the next Commit writes the count.
func (w *Witness) JotNew(notes ...Note) error { return w.jot(true, notes) }

func (w *Witness) jot(mustSay bool, notes []Note) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range notes {
		notes[i].Count = w.next
	}
	w.dirty, w.mustSay = true, w.mustSay || mustSay
	return w.diskResult(w.file.append(notes...))
}

// Commit keeps notes durably, once the store has shown that it still has all of
// this node's earlier writes. Concurrent callers share the cost.
func (w *Witness) Commit(ctx context.Context, notes ...Note) error {
	if err := w.Admit(ctx); err != nil {
		return err
	}
	w.mu.Lock()
	if w.batch == nil {
		w.batch = new(batch)
	}
	mine := w.batch
	mine.notes = append(mine.notes, notes...)
	w.mu.Unlock()

	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	if !mine.done {
		w.mu.Lock()
		w.batch = nil
		// If no other node uses the store, none can draw past a lost write and hide
		// it. The next start then finds the record behind its note, so the count can wait.
		count := w.cfg.Shared || w.mustSay || w.version == 0
		w.mu.Unlock()
		shared, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		mine.done, mine.err = true, w.commit(shared, count, mine.notes)
	}
	return mine.err
}

func (w *Witness) commit(ctx context.Context, count bool, notes []Note) error {
	if !count {
		return cmp.Or(w.Jot(notes...), w.persist())
	}
	if err := w.raiseCount(ctx, nil); err != nil {
		return err
	}
	for i := range notes {
		notes[i].Count = w.snapshot().Count
	}
	return w.persist(notes...)
}

// Flush makes the jotted notes durable, and covers them with a count.
func (w *Witness) Flush(ctx context.Context) error {
	w.mu.Lock()
	dirty := w.dirty
	w.mu.Unlock()
	if !dirty || w.Stopped() != nil {
		return w.file.compact()
	}
	// The disk comes first, so that a store that hangs does not hold it up.
	if err := w.diskResult(w.file.sync()); err != nil {
		return err
	}
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	if err := w.raiseCount(ctx, nil); err != nil {
		return err
	}
	return cmp.Or(w.persist(), w.file.compact()) // also for the notes jotted since the sync above
}

func (w *Witness) takeTurn(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Witness) endTurn() { <-w.turn }

// persist makes notes and the state durable.
func (w *Witness) persist(notes ...Note) error {
	if err := w.appendState(notes...); err != nil {
		return err
	}
	return w.diskResult(w.file.sync())
}

func (w *Witness) appendState(before ...Note) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	value, _ := json.Marshal(w.state) // strings and numbers
	return w.diskResult(w.file.append(append(before, Note{Key: stateKey, Value: value})...))
}

func (w *Witness) diskResult(err error) error {
	w.failing.Store(err != nil)
	if err != nil {
		return fmt.Errorf("keeping evidence in the data directory: %w", err)
	}
	return nil
}
