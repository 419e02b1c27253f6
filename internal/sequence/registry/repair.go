package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/sharing"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
)

// repairBatch is how many lost sequences one commit enters again.
const repairBatch = 5000

// Claim is a state of a sequence that this node has seen, and the store may lack.
type Claim struct {
	key     string
	record  []byte // nil if this node has only seen the sequence renamed
	sharing []byte // nil unless the store may have lost a write of it
	name    naming // its Entry is nil if the name is unknown
	hearsay bool   // it was read from the store, and may be another node's write
	dropped bool   // later, so the claim holds only if the store has brought it back
}

// Memories returns what this node remembers of every sequence. Take them before
// Reload, which replaces them with what the store says.
func (r *Registry) Memories() []Claim {
	var claims []Claim
	for _, s := range r.all() {
		if c := s.engine.Load().counter; c != nil {
			claims = append(claims, Claim{key: s.key(), record: c.Evidence(), name: s.naming(), hearsay: true})
		}
	}
	return claims
}

// Claims returns the notes that the store may have lost: those above its count of
// this node's writes, and those that its records contradict. Call Reload first.
func (r *Registry) Claims(notes map[string]evidence.Note, count int64) []Claim {
	keys := map[string]bool{}
	for key := range notes {
		if key := strings.TrimPrefix(key, namePrefix); strings.HasPrefix(key, counterPrefix) {
			keys[key] = true
		}
	}
	var claims []Claim
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		note, name := notes[key], notes[namePrefix+key]
		c := Claim{key: key, record: note.Value, dropped: note.Retired || name.Retired}
		if json.Unmarshal(name.Value, &c.name) != nil {
			c.name = naming{}
		}
		if c.record == nil {
			if name.Count > count && r.lacksRename(c) {
				claims = append(claims, c)
			}
			continue
		}
		if shared := notes[sharingKeyOf(key)]; shared.Count > count {
			c.sharing = shared.Value
		}
		if max(note.Count, name.Count) > count || c.sharing != nil || r.contradicts(c) {
			claims = append(claims, c)
		}
	}
	return claims
}

func (r *Registry) contradicts(c Claim) bool {
	s := r.byKey(c.key)
	if s == nil {
		return false
	}
	counter := s.engine.Load().counter
	return counter == nil || counter.Check(c.record) != nil
}

func (r *Registry) byKey(key string) *Sequence {
	if s := r.byOID(counterOID(key)); s != nil && s.key() == key {
		return s
	}
	return nil
}

// heir returns the sequence that a claim is about: its own, or else one of the
// same name and kind, which clients would take for it.
func (r *Registry) heir(c Claim) *Sequence {
	if s := r.byKey(c.key); s != nil || c.dropped || c.name.Entry == nil {
		return s
	}
	if s := r.Find(c.name.name()); s != nil && s.Spec() == c.name.Entry.Spec() {
		return s
	}
	return nil
}

// lacksRename reports whether the store has a claim's sequence under an earlier name.
func (r *Registry) lacksRename(c Claim) bool {
	s := r.byKey(c.key)
	if s == nil || c.dropped || c.name.Entry == nil {
		return false
	}
	stored := s.naming()
	return stored.name() != c.name.name() && c.name.Serial > stored.Serial
}

// Covered reports whether the latest recovery left every sequence past the claims.
func (r *Registry) Covered(claims []Claim) bool {
	return !slices.ContainsFunc(claims, func(c Claim) bool {
		s := r.heir(c)
		if s == nil {
			return !c.dropped
		}
		if r.lacksRename(c) {
			return true // another sequence may have been issuing under its name
		}
		if s.Spec().Kind == kind.Keyed && !c.hearsay {
			return true // nothing tells where the recovery left each key
		}
		counter := s.engine.Load().counter
		return counter == nil || !counter.Covers(c.record) && (!c.hearsay || r.contradicts(c))
	})
}

// Reload forgets the journal and every range, and reads the store again, even if
// that has gone backward.
func (r *Registry) Reload(ctx context.Context) error {
	if err := r.enter(ctx); err != nil {
		return err
	}
	defer r.leave()
	j := journal.New(r.store, counterPrefix)
	err := j.Sync(ctx, func(log []journal.Change, _ bool) error {
		final, fresh := map[uint32]journal.Change{}, map[uint32]*Sequence{}
		for _, c := range log {
			final[c.OID] = c
		}
		for oid, c := range final {
			if c.Sequence != nil {
				fresh[oid] = newSequence(r, oid, c.Sequence, "")
			}
		}
		err := r.load(ctx, slices.Collect(maps.Values(fresh)))
		if err == nil {
			r.replaceTable(slices.Collect(maps.Values(final)), fresh)
		}
		return err
	})
	if err != nil {
		return err
	}
	r.journal, r.syncErr = j, nil
	r.loaded.Store(true)
	r.oidMu.Lock()
	defer r.oidMu.Unlock()
	r.nextOID = r.endOID // the store may have lost this block
	return nil
}

// replaceTable keeps the *Sequence of each sequence that stays, for the sessions
// that hold it, and gives it the fresh one's counter.
func (r *Registry) replaceTable(entries []journal.Change, fresh map[uint32]*Sequence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	added := maps.Clone(fresh)
	var kept []*Sequence
	for oid, old := range r.table.sequences {
		old.count()
		s := fresh[oid]
		if s == nil || s.key() != old.key() {
			old.retire()
			continue
		}
		e := s.engine.Load()
		if keys, ok := old.engine.Load().source.(*keyedSource); ok && e.counter != nil {
			e = &engine{counter: e.counter, source: keys} // it holds nothing from the store
		} else {
			old.counted = Totals{}
		}
		old.engine.Swap(e).abandon()
		fresh[oid], kept = old, append(kept, old)
		delete(added, oid)
	}
	r.table, r.fault = newTable(), nil
	r.table.apply(entries, fresh)
	r.touchChanged(added, kept)
	r.stamp.Add(1)
}

// Repair puts claims in the store. It restores the names that the store has lost,
// and moves each counter forward to its claims. Call Reload first.
func (r *Registry) Repair(ctx context.Context, claims []Claim) error {
	named := map[string]Claim{}
	for _, c := range claims {
		if c.name.Entry != nil && !c.dropped && c.name.Serial >= named[c.key].name.Serial {
			named[c.key] = c
		}
	}
	// Renames come first, since a lost sequence may have taken the old name.
	var renamed, absent []Claim
	for _, key := range slices.Sorted(maps.Keys(named)) {
		c := named[key]
		if r.byKey(key) == nil {
			absent = append(absent, c)
		} else if r.lacksRename(c) {
			renamed = append(renamed, c)
		}
	}
	for _, c := range renamed {
		if err := r.reenter(ctx, []Claim{c}); err != nil {
			return err
		}
	}
	for batch := range slices.Chunk(absent, repairBatch) {
		if err := r.reenter(ctx, batch); err != nil {
			return err
		}
	}
	if err := untilError(claims, func(c Claim) error { return r.push(ctx, c) }); err != nil {
		return err
	}
	return r.keeper.Repair(ctx, func(id string) *keyed.Counters {
		c := named[counterPrefix+id]
		c.key = counterPrefix + id
		return r.heir(c).keys()
	})
}

// keys returns the counters of a keyed sequence, and otherwise nil. s may be nil.
func (s *Sequence) keys() *keyed.Counters {
	if s == nil {
		return nil
	}
	if source, ok := s.engine.Load().source.(*keyedSource); ok {
		return source.counters
	}
	return nil
}

// push moves a claim's sequence forward to it, and keeps evidence of that.
func (r *Registry) push(ctx context.Context, c Claim) error {
	s := r.heir(c)
	if s == nil || c.record == nil {
		return nil
	}
	if err := s.restoreSharing(ctx, c.sharing); err != nil {
		return err
	}
	if counter := s.engine.Load().counter; counter != nil && slices.Equal(counter.Evidence(), c.record) {
		return nil
	}
	record, err := segment.Restore(ctx, r.counters, s.key(), c.record)
	if errors.Is(err, segment.ErrDamaged) || errors.Is(err, segment.ErrNewerFormat) {
		return nil // nothing can be drawn from it, and its own error says why
	}
	if err != nil {
		return err
	}
	return r.cfg.Witness.Jot(s.nameNote(), evidence.Note{Key: s.key(), Value: record})
}

// restoreSharing enters the uses of a lost record, unless the store has later ones.
func (s *Sequence) restoreSharing(ctx context.Context, value []byte) error {
	lost, err := sharing.Decode(value)
	if err != nil {
		return nil // there is none
	}
	since := func(u sharing.Use) int64 { return max(u.Range.Since, u.Offer.Since) }
	for {
		record, version, err := s.Sharing(ctx)
		if err != nil {
			return err
		}
		record.Original = cmp.Or(record.Original, lost.Original)
		for _, u := range lost.Uses {
			if stored := record.Find(u.Database, u.OID); stored == nil || since(*stored) <= since(u) {
				record.Put(u)
			}
		}
		if done, err := s.putSharing(ctx, record, version); done || err != nil {
			return err
		}
	}
}

// reenter gives claims their names in the journal, in one transaction. It starts
// again if another node's repair gets in first.
func (r *Registry) reenter(ctx context.Context, claims []Claim) error {
	for attempt := 1; ; attempt++ {
		v := r.NewView()
		err := v.reenter(ctx, claims)
		if err == nil {
			_, err = v.commit(ctx)
		}
		v.Close()
		if err == nil || attempt == 3 {
			return err
		}
		if err := r.sync(ctx); err != nil {
			return err
		}
	}
}

func (v *View) reenter(ctx context.Context, claims []Claim) error {
	for _, c := range claims {
		e := c.name.Entry
		if _, ok := v.Schema(c.name.Schema); !ok {
			if err := v.CreateSchema(ctx, c.name.Schema, e.Owner, false); err != nil {
				return err
			}
		}
		schema, _ := v.Schema(c.name.Schema)
		own, holder := v.reg.byKey(c.key), v.Find(schema.OID, e.Name)
		if holder != nil && (holder == own || own == nil && holder.Spec() == e.Spec()) {
			continue // the holder is its heir
		}
		// Any other holder would repeat the values that were issued under the name.
		if holder != nil {
			aside := fmt.Sprint("displaced_", holder.oid)
			v.reg.cfg.Log.Warn("a sequence takes back a name that the store had lost", "sequence", c.name.name().String(), "other_is_now", aside)
			if err := v.Edit(holder, func(a *Attributes) { a.Name = aside }); err != nil {
				return err
			}
		}
		var err error
		if own != nil {
			err = v.Edit(own, func(a *Attributes) { a.Schema, a.Name = schema.OID, e.Name })
		} else {
			err = v.recreate(ctx, c, schema)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recreate makes a lost sequence again.
func (v *View) recreate(ctx context.Context, c Claim, schema Schema) error {
	e := c.name.Entry
	lost, err := segment.Open(v.reg.counters, store.Record{Key: c.key, Value: c.record})
	if err != nil {
		return err
	}
	s, err := v.create(ctx, Blueprint{Schema: schema, Name: e.Name, Using: e.Spec(), Owner: e.Owner, Unlogged: e.Unlogged}, new(lost.State()))
	if err != nil {
		return err
	}
	return v.Edit(s, func(a *Attributes) { a.Comment = e.Comment })
}
