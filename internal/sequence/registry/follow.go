package registry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
)

// journalSubject announces a commit. Released nodes listen for this text.
// The start of a counter's key, as far as the OID, announces a change to that counter.
const journalSubject = "catalog"

// Refresh learns of every commit that was made before the call. It asks the
// store only if another node could have made one. It fails during a stop, when a
// name that the store lacks may be one that it has lost.
func (r *Registry) Refresh(ctx context.Context) error {
	var err error
	if r.cfg.Cluster != nil || r.Err() != nil {
		err = clientError(ctx, r.sync(ctx))
	}
	return cmp.Or(r.Stopped(), err)
}

// RefreshCounters learns of every change to a counter that was made before the
// call. It asks the store only if another node could have made one.
func (r *Registry) RefreshCounters(ctx context.Context) error {
	if r.cfg.Cluster == nil {
		return nil
	}
	return r.refreshAll(ctx)
}

// Changed is the handler for other nodes' broadcasts. When it returns nil, this
// node serves nothing that the subjects' changes have made void.
func (r *Registry) Changed(ctx context.Context, subjects []string, everything bool) error {
	defer r.changes.Add(1)
	err := r.sync(ctx)
	if everything || slices.Contains(subjects, credentialsSubject) {
		err = errors.Join(err, r.loadCredentials(ctx))
	}
	if everything {
		return errors.Join(err, r.refreshAll(ctx))
	}
	var named []*Sequence
	for _, subject := range subjects {
		if strings.HasPrefix(subject, counterPrefix) {
			if s := r.byOID(counterOID(subject)); s != nil {
				named = append(named, s)
			}
		}
	}
	return errors.Join(err, untilError(named, func(s *Sequence) error { return s.refresh(ctx) }))
}

// Changes rises whenever this node makes or hears of a change to any sequence.
func (r *Registry) Changes() uint64 { return r.changes.Load() }

// announce tells the other nodes of a change that has been made, and returns
// those that may not know of it yet.
func (r *Registry) announce(ctx context.Context, subjects ...string) (lagging []string) {
	r.changes.Add(1)
	if r.cfg.Cluster == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), broadcastTimeout)
	defer cancel()
	lagging, err := r.cfg.Cluster.Broadcast(ctx, subjects...)
	if err != nil {
		r.cfg.Log.Warn("could not announce a change to the other nodes", "error", err)
		if len(lagging) == 0 {
			return []string{"every other node"}
		}
	}
	return lagging
}

// announceCounters is announce for the counters of those sequences that are in the store.
func (r *Registry) announceCounters(ctx context.Context, seqs ...*Sequence) (lagging []string) {
	var subjects []string
	for _, s := range seqs {
		if !s.engine.Load().private {
			subjects = append(subjects, counterPrefix+strconv.FormatUint(uint64(s.oid), 10))
		}
	}
	if len(subjects) == 0 {
		return nil
	}
	return r.announce(ctx, subjects...)
}

func (r *Registry) enter(ctx context.Context) error {
	select {
	case r.gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Registry) leave() { <-r.gate }

// sync catches up with the journal. Callers that queue behind one sync share
// the next.
func (r *Registry) sync(ctx context.Context) error {
	before := r.syncs.Load()
	if err := r.enter(ctx); err != nil {
		return err
	}
	defer r.leave()
	if r.syncs.Load() != before && !errors.Is(r.syncErr, errAbandoned) {
		return r.syncErr
	}
	return r.syncInGate(ctx)
}

// errAbandoned marks a sync whose caller left, which says nothing of the store.
var errAbandoned = errors.New("abandoned")

func (r *Registry) syncInGate(ctx context.Context) error {
	r.syncs.Add(1)
	err := r.journal.Sync(ctx, func(changes []journal.Change, whole bool) error { return r.follow(ctx, changes, whole) })
	r.syncErr = err
	if err != nil && ctx.Err() != nil {
		r.syncErr = errAbandoned
	}
	grave := isDamage(err) || errors.Is(err, journal.ErrRewound)
	if err != nil && !grave && r.loaded.Load() {
		return err
	}
	r.mu.Lock()
	news := grave && (r.fault == nil || r.fault.Error() != err.Error())
	r.fault = err
	r.mu.Unlock()
	if err == nil {
		r.loaded.Store(true)
	}
	if r.cfg.Witness != nil && errors.Is(err, journal.ErrRewound) {
		r.cfg.Witness.Lost(err)
	} else if news && r.loaded.Load() {
		r.cfg.Log.Error("the journal can no longer be followed", "error", err, "hint", recoveryHint(err))
		_ = r.refreshAll(ctx) // stops the counters that went with it; the sweep gets any that this misses
	}
	return err
}

// follow applies other nodes' commits, or the whole journal at the start.
func (r *Registry) follow(ctx context.Context, log []journal.Change, whole bool) error {
	final := make(map[uint32]journal.Change, len(log))
	if whole {
		for _, c := range r.table.Entries() {
			final[c.OID] = journal.Change{OID: c.OID}
		}
	}
	for _, c := range log {
		final[c.OID] = c
	}
	changes := slices.Collect(maps.Values(final))
	fresh := map[uint32]*Sequence{}
	for _, c := range changes {
		if c.Sequence != nil && r.table.sequences[c.OID] == nil {
			fresh[c.OID] = newSequence(r, c.OID, c.Sequence, "")
		}
	}
	if err := r.load(ctx, slices.Collect(maps.Values(fresh))); err != nil {
		return err
	}
	r.install(changes, fresh)
	return nil
}

// install changes the table, and stops the sequences that leave it. It returns those that it renames.
func (r *Registry) install(changes []journal.Change, fresh map[uint32]*Sequence) (renamed []*Sequence) {
	renamed = r.table.renamedBy(changes)
	oldNames := make([]Note, len(renamed))
	for i, s := range renamed {
		oldNames[i] = s.Note(nil)
	}
	r.mu.Lock()
	dropped := r.table.apply(changes, fresh)
	for _, s := range dropped {
		s.count()
		s.retire()
	}
	r.touchChanged(fresh, renamed)
	r.stamp.Add(1)
	r.mu.Unlock()
	r.noteNames(oldNames, renamed, dropped)
	return renamed
}

// load opens the counters of sequences that are new to this node. A missing or
// damaged one breaks its own sequence only.
func (r *Registry) load(ctx context.Context, seqs []*Sequence) error {
	if len(seqs) <= listAbove {
		return untilError(seqs, func(s *Sequence) error { return s.refresh(ctx) })
	}
	return r.refreshListed(ctx, seqs)
}

func (r *Registry) refreshAll(ctx context.Context) error { return r.refreshListed(ctx, r.all()) }

func (r *Registry) refreshListed(ctx context.Context, seqs []*Sequence) error {
	listed, err := r.store.List(ctx, counterPrefix)
	if err != nil {
		return err
	}
	records := make(map[string]store.Record, len(listed))
	for _, rec := range listed {
		records[rec.Key] = rec
	}
	return untilError(seqs, func(s *Sequence) error {
		rec, ok := records[s.Counter()]
		if !ok {
			return s.refresh(ctx)
		}
		return s.refreshFrom(ctx, rec)
	})
}

// outageOnly keeps an error only if it leaves the counter's state unknown. Any
// other error has stopped the counter, which reports it to whoever draws next.
func outageOnly(ctx context.Context, err error) error {
	if errors.Is(err, segment.ErrUnavailable) || ctx.Err() != nil {
		return err
	}
	return nil
}
