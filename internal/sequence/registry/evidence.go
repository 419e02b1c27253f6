package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/segment"
)

// A sequence has up to three notes in the data directory. One has its counter's key
// and holds that record. Another has namePrefix before the key, and holds a naming.
// The third holds its sharing record, if this node has written that.
const namePrefix = "name/"

// naming is what it takes to enter a sequence in the journal again.
type naming struct {
	Schema string            `json:"schema"`
	Entry  *journal.Sequence `json:"entry"`
	Serial int64             `json:"serial"` // of the last change to the entry or to its schema
}

func (n naming) name() Name { return Name{n.Schema, n.Entry.Name} }

func (s *Sequence) naming() naming {
	s.reg.mu.RLock()
	defer s.reg.mu.RUnlock()
	p := s.place.Load()
	schemaSerial, _ := s.reg.table.serial(p.entry.Schema)
	return naming{p.schema, p.entry, max(p.serial, schemaSerial)}
}

func (s *Sequence) nameNote() evidence.Note {
	value, _ := json.Marshal(s.naming()) // strings and numbers
	return evidence.Note{Key: namePrefix + s.key(), Value: value}
}

// Stopped returns the error that every draw and change gets because the store
// has lost writes, or nil.
func (r *Registry) Stopped() error {
	if err := r.cfg.Witness.Stopped(); err != nil {
		return sqlerr.From(err)
	}
	return nil
}

// counterWitness takes the counters' evidence to the data directory.
type counterWitness struct {
	*evidence.Witness
	reg *Registry
}

func (w counterWitness) Note(ctx context.Context, key string, record []byte, sync bool) error {
	note := evidence.Note{Key: key, Value: record}
	if !sync {
		return w.Jot(note)
	}
	s := w.reg.byOID(counterOID(key))
	if s == nil || s.nameNoted.Load() {
		return w.Commit(ctx, note)
	}
	err := w.Commit(ctx, s.nameNote(), note)
	s.nameNoted.Store(err == nil)
	return err
}

func (w counterWitness) Lost(reason error) {
	if e, ok := errors.AsType[*segment.RewoundError](reason); ok {
		reason = rewound(e)
	}
	w.Witness.Lost(reason)
}

// rewound leaves the positions out, since every client is told the reason.
func rewound(e *segment.RewoundError) error {
	return fmt.Errorf("record %s lacks a reservation or a change", e.Key)
}

// witnessed runs a use of a keyed sequence. The keys have notes of their own, so
// this notes only that the sequence was used, once for each of the node's counts.
func (s *Sequence) witnessed(ctx context.Context, e *engine, use func() error) error {
	w := s.reg.cfg.Witness
	if w == nil || e.private {
		return use()
	}
	if err := w.Admit(ctx); err != nil {
		return err
	}
	if err := use(); err != nil {
		return err
	}
	if count, first := w.NextCount(), !s.nameNoted.Load(); first || s.keysNoted.Load() != count {
		if err := (counterWitness{w, s.reg}).Note(ctx, s.key(), e.counter.Evidence(), first); err != nil {
			return err
		}
		s.keysNoted.Store(count)
	}
	return w.Stopped()
}

// noteCreated keeps evidence of new sequences. It waits for the disk only if
// their own transaction has drawn from them.
func (r *Registry) noteCreated(ctx context.Context, created []*Sequence) {
	if r.cfg.Witness == nil || len(created) == 0 {
		return
	}
	var notes []evidence.Note
	drawn := false
	for _, s := range created {
		if c := s.engine.Load().counter; c != nil {
			notes = append(notes, s.nameNote(), evidence.Note{Key: s.key(), Value: c.Evidence()})
			drawn = drawn || c.State().Position.Called || s.changed.Load()
		}
	}
	err := r.cfg.Witness.JotNew(notes...)
	if err == nil && drawn && r.Stopped() == nil {
		err = r.cfg.Witness.Commit(ctx)
	}
	if err != nil {
		r.cfg.Log.Warn("could not keep evidence of new sequences", "error", err)
	}
}

// renamedBy returns the sequences whose names the changes alter. It needs the gate.
func (t *table) renamedBy(changes []journal.Change) (renamed []*Sequence) {
	for _, c := range changes {
		if s := t.sequences[c.OID]; s != nil && c.Sequence != nil {
			if old := s.place.Load().entry; old.Name != c.Sequence.Name || old.Schema != c.Sequence.Schema {
				renamed = append(renamed, s)
			}
		}
		if sc := t.schemas[c.OID]; sc != nil && c.Schema != nil && sc.entry.Name != c.Schema.Name {
			for _, s := range sc.members {
				renamed = append(renamed, s)
			}
		}
	}
	return renamed
}

// noteNames brings the evidence up to date with renames and drops.
func (r *Registry) noteNames(renamed, dropped []*Sequence) {
	if r.cfg.Witness == nil || len(renamed)+len(dropped) == 0 {
		return
	}
	var notes []evidence.Note
	for _, s := range renamed {
		notes = append(notes, s.nameNote())
	}
	for _, s := range dropped {
		notes = append(notes, retirement(s.key())...)
	}
	if err := r.cfg.Witness.Jot(notes...); err != nil {
		r.cfg.Log.Warn("could not keep evidence of renamed or dropped sequences", "error", err)
	}
}

func retirement(key string) []evidence.Note {
	return []evidence.Note{{Key: key}, {Key: namePrefix + key}, {Key: sharingKeyOf(key)}}
}

// audit compares the sequences that a start has loaded with the data directory,
// before anything is drawn from them.
func (r *Registry) audit(ctx context.Context, loaded map[uint32]*Sequence) error {
	w := r.cfg.Witness
	if w == nil {
		return nil
	}
	if _, err := w.Verify(ctx); err != nil {
		return err
	}
	notes, err := w.OpeningNotes()
	if err != nil {
		return err
	}
	var gone []evidence.Note
	for key, note := range notes {
		if !strings.HasPrefix(key, counterPrefix) {
			continue
		}
		// A retired note counts too, since the store may have lost the DROP.
		s := loaded[counterOID(key)]
		if s == nil || s.key() != key {
			if !note.Retired {
				gone = append(gone, retirement(key)...)
			}
		} else if c := s.engine.Load().counter; c != nil {
			if e, ok := errors.AsType[*segment.RewoundError](c.Check(note.Value)); ok {
				w.Lost(rewound(e))
			}
		}
	}
	// A store that has all of this node's writes lacks only what others have dropped.
	if w.Stopped() == nil && len(gone) > 0 {
		return w.Jot(gone...)
	}
	return nil
}
