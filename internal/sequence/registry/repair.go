package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
)

// repairBatch is how many lost sequences one commit enters again.
const repairBatch = 5000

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
	lost, err := holders.Decode(value)
	if err != nil {
		return nil // there is none
	}
	since := func(u holders.Use) int64 { return max(u.Range.Since, u.Offer.Since) }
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
