package registry

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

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

// heir returns the sequence that a claim applies to: the one with its key, or else
// one of the same name and kind, since clients now draw from that in its place.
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
