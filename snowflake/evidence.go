package snowflake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/store"
)

// Reservation is the evidence that a holder may have used a worker's times up
// to Ceiling.
type Reservation struct {
	Worker  int       `json:"worker"`
	Holder  string    `json:"holder"`
	Ceiling time.Time `json:"ceiling"`

	// Database is set if the holder is a database.
	Database string `json:"database,omitempty"`
}

// Witness keeps evidence of a generator's reservations outside the store, so
// that a store that loses them can be caught and repaired.
type Witness interface {
	// Note is given each reservation before it is used, and its error abandons
	// the reservation. It must make the evidence durable before it returns only
	// if sync is set, which is for a process's first reservation of a worker,
	// and for every reservation of a database.
	Note(ctx context.Context, r Reservation, sync bool) error

	// Lost is told that the store has lost a reservation. Stopped must return an
	// error from then until the store has been repaired.
	Lost(reason error)

	// Stopped returns why no ID may be issued, or nil. It must not block. Call
	// [Generator.Recheck] when its answer changes.
	Stopped() error
}

// Recheck asks the witness again whether IDs may be issued. After a stop, the
// generator claims its workers afresh.
func (g *Generator) Recheck() {
	g.update(func() {})
	sleep.Wake(g.keeper.wake)
}

// dropVoidGrant gives up the holds if there has been a stop, and reports whether
// the stop still stands. The holder keeps its name, so it can claim them again.
func (k *keeper) dropVoidGrant() (stopped bool) {
	if k.cfg.Witness == nil {
		return false
	}
	k.g.update(func() {})
	if !k.g.isVoid() {
		return false
	}
	k.holds = nil
	k.publish(nil)
	k.g.update(func() { k.g.void = false })
	return k.g.isVoid()
}

func (g *Generator) isVoid() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.void
}

// reportLoss tells the witness of a hold that the store no longer shows. That is
// no news if a stop has come between, since Restore frees the workers.
func (k *keeper) reportLoss(h hold) {
	if !k.g.isVoid() {
		k.cfg.Witness.Lost(fmt.Errorf("snowflake worker %d was reserved until %s, and the store does not show that", h.Worker, stamp(h.Ceiling)))
	}
	k.dropVoidGrant()
}

// Restore repairs the store while the witness has the generator stopped. It makes
// sure that nobody is given the times that lost reservations have used, and frees
// the workers that the store shows as held by this generator, or by one that made
// any of the past reservations from its cache directory.
func (g *Generator) Restore(ctx context.Context, lost, past []Reservation) error {
	if err := settleLayout(ctx, g.cfg.Store, g.cfg.Layout); err != nil {
		return err
	}
	g.Recheck()
	lastUsed := time.UnixMilli(g.lastUsed())
	g.mu.Lock()
	holder := g.grant.holder
	g.mu.Unlock()

	// Only the cache tells how much of its reservation an earlier process used.
	ours := map[string]bool{holder: true}
	for _, res := range past {
		ours[res.Holder] = ours[res.Holder] || res.Database == "" && g.cache != nil && g.cache.known
	}
	listed, err := g.cfg.Store.List(ctx, workerPrefix)
	if err != nil {
		return err
	}
	for _, raw := range listed {
		if r, err := decodeWorker(raw); err == nil && ours[r.Holder] {
			lost = append(lost, Reservation{Worker: r.Worker, Holder: r.Holder, Ceiling: lastUsed})
		}
	}
	for _, res := range lost {
		if ours[res.Holder] && lastUsed.Before(res.Ceiling) {
			res.Ceiling = lastUsed
		}
		if err := g.restoreWorker(ctx, res, ours[res.Holder], lastUsed); err != nil {
			return err
		}
	}
	return nil
}

// restoreWorker raises a worker's floor, which never falls, to the reservation's
// ceiling. With free set, it also ends that holder's claim, as of lastUsed.
func (g *Generator) restoreWorker(ctx context.Context, res Reservation, free bool, lastUsed time.Time) error {
	for {
		r, err := getWorker(ctx, g.cfg.Store, res.Worker)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if res.Database != "" && r.Holder == res.Holder && !res.Ceiling.After(r.Ceiling) {
			return nil // the store has it
		}
		r.Worker, r.Floor = res.Worker, later(r.Floor, res.Ceiling)
		if free && r.Holder == res.Holder {
			r.Holder, r.Process, r.Ceiling = "", "", lastUsed
		}
		if res.Database != "" && res.Ceiling.After(r.Ceiling) {
			// The database is still issuing, and has the worker until that ceiling.
			r.Holder, r.Database, r.Since = res.Holder, res.Database, r.Floor
		}
		r.Ceiling = later(r.Ceiling, r.Floor)
		if err := r.put(ctx, g.cfg.Store); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
