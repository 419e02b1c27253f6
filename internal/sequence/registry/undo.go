package registry

import (
	"slices"
)

// Mark counts the transaction's changes so far, for RollbackTo.
func (v *View) Mark() int { return len(v.undo) }

// Begin makes Mark positive until the transaction ends, even if it changes nothing.
func (v *View) Begin() {
	if len(v.undo) == 0 {
		v.undo = append(v.undo, undo{})
	}
}

// RollbackTo undoes the changes made since Mark returned mark. It returns the
// sequences that outlive it with an Alter that it could not undo.
func (v *View) RollbackTo(mark int) (altered []*Sequence) {
	for len(v.undo) > mark {
		u := v.undo[len(v.undo)-1]
		v.undo = v.undo[:len(v.undo)-1]
		if u.altered != nil {
			altered = append(altered, u.altered)
		}
		if u.oid == 0 {
			continue
		}
		if d := v.drafts[u.oid]; u.prev == nil && d.base == 0 && d.seq != nil {
			d.seq.retire()
		}
		v.set(u.oid, u.prev)
	}
	if len(v.undo) == 0 {
		v.forget()
	}
	return slices.DeleteFunc(slices.Compact(byOID(altered)), (*Sequence).Dropped)
}

// Close rolls back, and drops the temporary sequences.
func (v *View) Close() {
	v.RollbackTo(0)
	if v.temp != nil {
		for _, s := range v.temp.sequences {
			s.retire()
		}
		v.temp = nil
		v.stamp++
	}
}

func (v *View) forget() {
	v.drafts, v.seqNames, v.schemaNames, v.undo, v.newTemps = nil, nil, nil, nil, 0
}

func (v *View) checkRoom() error {
	if len(v.undo) >= maxPendingChanges {
		return overLimit("changes in one transaction", maxPendingChanges).WithHint("Commit more often.")
	}
	return nil
}

func (v *View) put(d draft) error {
	if err := v.checkRoom(); err != nil {
		return err
	}
	if v.drafts == nil {
		v.drafts, v.seqNames, v.schemaNames = map[uint32]*draft{}, map[member]uint32{}, map[string]uint32{}
	}
	v.undo = append(v.undo, undo{oid: d.OID, prev: v.drafts[d.OID]})
	v.set(d.OID, &d)
	return nil
}

// set replaces or removes a draft, and keeps the indexes true.
func (v *View) set(oid uint32, d *draft) {
	v.stamp++
	if old := v.drafts[oid]; old != nil {
		v.newTemps -= old.tempsAdded()
		if old.Sequence != nil {
			delete(v.seqNames, member{old.Sequence.Schema, old.Sequence.Name})
		} else if old.Schema != nil {
			delete(v.schemaNames, old.Schema.Name)
		}
		delete(v.drafts, oid)
	}
	if d == nil {
		return
	}
	v.drafts[oid] = d
	v.newTemps += d.tempsAdded()
	if d.Sequence != nil {
		v.seqNames[member{d.Sequence.Schema, d.Sequence.Name}] = oid
	} else if d.Schema != nil {
		v.schemaNames[d.Schema.Name] = oid
	}
}

func (d *draft) tempsAdded() int {
	if d.seq == nil || !IsTemp(d.OID) {
		return 0
	}
	return d.growth()
}

// growth is the change in the number of entries: 1, 0 or -1.
func (d *draft) growth() int {
	switch {
	case d.base == 0 && !d.IsDrop():
		return 1
	case d.base != 0 && d.IsDrop():
		return -1
	}
	return 0
}
