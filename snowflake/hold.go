package snowflake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/seqwire/seqwire/store"
)

// hold is the right to one worker's times in (Floor, Ceiling].
type hold struct {
	Worker  int       `json:"worker"`
	Floor   time.Time `json:"floor"`
	Ceiling time.Time `json:"ceiling"`

	written bool // by this process
}

var errTwin = errors.New("another process writes under this holder's name")

// renew raises a hold's ceiling if that is due, unless the worker has passed to
// another holder.
func (k *keeper) renew(ctx context.Context, h *hold) (kept bool, err error) {
	r, err := getWorker(ctx, k.cfg.Store, h.Worker)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	// Only its holder may lower a ceiling, and the next holder's floor is at or
	// above it. A record that shows anything else means that the store lost a write.
	switch {
	case r.Ceiling.Before(h.Ceiling) || r.Holder != k.holder && r.Floor.Before(h.Ceiling):
		return false, fmt.Errorf("%w: it no longer shows that this node reserved worker %d until %s, so another node could be given the same IDs; "+
			"stop every node that uses this store, then start them again", ErrStoreRewound, h.Worker, stamp(h.Ceiling))
	case r.Holder != k.holder && r.Holder != "" && !k.cfg.Shared:
		return false, fmt.Errorf("%w: worker %d has passed to one on host %q", ErrNotShared, h.Worker, r.Host)
	case r.Holder != k.holder:
		k.cfg.Log.Warn("a snowflake worker passed to another node", "worker", h.Worker, "host", r.Host)
		return false, nil
	case h.written && r.Process != k.process:
		return false, errTwin
	}
	now, lead := k.lead()
	if h.written && h.Ceiling.Sub(now) > lead-lead/leadSlack {
		return true, nil
	}
	raised, err := k.reserve(ctx, r)
	if err == nil {
		*h = raised
	}
	return true, err
}

// reserve writes a worker's record under this holder's name, with the ceiling
// one lead ahead. Nothing may be used unless it succeeds.
func (k *keeper) reserve(ctx context.Context, r workerRecord) (hold, error) {
	now, lead := k.lead()
	r.giveTo(k.holder, k.cfg.Layout, now)
	r.Process, r.Host = k.process, k.host
	renewal := slices.ContainsFunc(k.holds, func(h hold) bool { return h.Worker == r.Worker && h.written })
	err := r.reserve(ctx, k.cfg, now.Add(lead), !renewal)
	return hold{r.Worker, r.Floor, r.Ceiling, true}, err
}

// lead returns the time, and how far ahead of it to reserve.
func (k *keeper) lead() (time.Time, time.Duration) {
	k.g.mu.Lock()
	defer k.g.mu.Unlock()
	now := k.g.now()
	if !k.cfg.Shared {
		return now, shortLead
	}
	return now, min(firstSharedLead+k.g.clock.monotonic-k.started, k.cfg.OutageBudget)
}

// release frees every worker still held, with its ceiling lowered to lastUsed.
func (k *keeper) release(ctx context.Context, lastUsed int64) error {
	ctx, cancel := context.WithTimeout(ctx, visitTimeout)
	defer cancel()
	for len(k.holds) > 0 {
		h := k.holds[0]
		r, err := getWorker(ctx, k.cfg.Store, h.Worker)
		if err == nil && r.Holder == k.holder && (!h.written || r.Process == k.process) {
			if used := later(r.Floor, time.UnixMilli(lastUsed)); used.Before(r.Ceiling) {
				r.Ceiling = used
			}
			r.Holder, r.Process = "", ""
			err = r.put(ctx, k.cfg.Store)
			if err == nil && k.cfg.Witness != nil {
				// Without this note, the earlier one stands, which only reserves more.
				_ = k.cfg.Witness.Note(ctx, Reservation{Worker: r.Worker, Holder: k.holder, Ceiling: r.Ceiling.UTC()}, false)
			}
		}
		switch {
		case errors.Is(err, store.ErrConflict): // read it again
		case err != nil:
			return fmt.Errorf("snowflake worker %d was not released, and is free after %s: %w", h.Worker, stamp(h.Ceiling), err)
		default:
			k.holds = k.holds[1:]
		}
	}
	return nil
}
