package registry

import (
	"slices"
)

// check tests a transaction against what has been committed since it began, and
// returns the drafts that are left to commit.
func (t *table) check(drafts []*draft) ([]*draft, error) {
	mine := make(map[uint32]*draft, len(drafts))
	for _, d := range drafts {
		mine[d.OID] = d
	}
	// If another transaction has created a schema first, CREATE SCHEMA IF NOT
	// EXISTS does nothing, and this transaction's sequences go into that schema.
	heirs := map[uint32]uint32{}
	for _, d := range drafts {
		if d.Schema != nil && d.yield {
			if rival := t.named[d.Schema.Name]; rival != nil && mine[rival.oid] == nil {
				heirs[d.OID] = rival.oid
			}
		}
	}
	var left []*draft
	sequences, schemas := 0, 0
	for _, d := range drafts {
		if d.Sequence != nil && heirs[d.Sequence.Schema] != 0 {
			moved, entry := *d, *d.Sequence
			entry.Schema = heirs[entry.Schema]
			moved.Sequence, d = &entry, &moved
		}
		needed, err := t.checkOne(d, mine)
		if err != nil {
			return nil, err
		}
		if !needed {
			continue
		}
		left = append(left, d)
		if d.seq != nil {
			sequences += d.growth()
		} else {
			schemas += d.growth()
		}
	}
	if sequences > 0 && len(t.sequences)+sequences > maxSequences {
		return nil, overLimit("sequences", maxSequences)
	}
	if schemas > 0 && len(t.schemas)+schemas > maxSchemas {
		return nil, overLimit("schemas", maxSchemas)
	}
	return left, nil
}

func (t *table) checkOne(d *draft, mine map[uint32]*draft) (needed bool, err error) {
	what := "schema"
	if d.seq != nil {
		what = "sequence"
	}
	serial, exists := t.serial(d.OID)
	switch {
	case !exists && d.IsDrop():
		return false, nil
	case serial != d.base:
		return false, errConcurrent(what)
	case d.Sequence != nil:
		sc, drafted := t.schemas[d.Sequence.Schema], mine[d.Sequence.Schema]
		if sc == nil && drafted == nil || drafted != nil && drafted.IsDrop() {
			return false, errConcurrent("schema")
		}
		if sc == nil {
			return true, nil
		}
		if rival := sc.members[d.Sequence.Name]; rival != nil && mine[rival.oid] == nil {
			if d.yield && d.seq.untouched() {
				return false, nil
			}
			return false, Duplicate(d.Sequence.Name)
		}
	case d.Schema != nil:
		if rival := t.named[d.Schema.Name]; rival != nil && mine[rival.oid] == nil {
			if d.yield {
				return false, nil
			}
			return false, DuplicateSchema(d.Schema.Name)
		}
	case d.seq == nil:
		for _, s := range t.schemas[d.OID].members {
			if mine[s.oid] == nil {
				return false, errConcurrent(what)
			}
		}
	}
	return true, nil
}

// untouched reports whether nothing has been drawn from a new sequence, nor set.
func (s *Sequence) untouched() bool { return !s.changed.Load() && s.Stats().Issued == 0 }

// onlyNewNames reports whether a small commit only adds sequences under names
// that no schema has. Nothing that another node has resolved can then be wrong,
// and a node that misses a name asks the store, so none needs to be told.
func (t *table) onlyNewNames(drafts []*draft) bool {
	const worthChecking = 4096 // map lookups
	if len(drafts)*len(t.schemas) > worthChecking {
		return false
	}
	return !slices.ContainsFunc(drafts, func(d *draft) bool {
		if d.base != 0 || d.Sequence == nil {
			return true
		}
		for _, sc := range t.schemas {
			if sc.members[d.Sequence.Name] != nil {
				return true
			}
		}
		return false
	})
}
