package segment

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/store"
)

const recordFormat = 1

// record is one state of a counter in the store.
type record struct {
	history
	def     Definition
	mark    mark // the high-water mark: no node holds a value past it
	step    int64
	updated time.Time
	label   json.RawMessage
	writers *writers
	resumed *Position // where the latest Resume left it, unless it has been moved back since
}

// storedPosition is the JSON form of a Position.
type storedPosition struct {
	Value  int64 `json:"value"`
	Called bool  `json:"called"`
}

// history holds the numbers that show whether a record is a later state of the
// one we know, or an older one from a backup.
type history struct {
	ID         string `json:"id"`                   // random; tells apart counters made at one key
	Revision   int64  `json:"revision"`             // rises with every write
	Generation int64  `json:"generation"`           // rises when held ranges become void
	LastSet    int64  `json:"last_set,omitempty"`   // the generation that the latest Set started
	GiveBacks  int64  `json:"give_backs,omitempty"` // rises when Close lowers the mark
}

// storedRecord is the JSON form. The position's fields are pointers because
// their absence must not read as zero.
type storedRecord struct {
	Format int `json:"format"`
	history
	Mark      *int64          `json:"high_water"`
	Called    *bool           `json:"called"`
	Lap       int64           `json:"lap,omitempty"`
	Increment int64           `json:"increment"`
	Min       int64           `json:"min"`
	Max       int64           `json:"max"`
	Cache     int64           `json:"cache,omitempty"`
	Cycle     bool            `json:"cycle,omitempty"`
	Ordered   bool            `json:"ordered,omitempty"`
	Step      int64           `json:"step"`
	Updated   time.Time       `json:"updated"`
	Label     json.RawMessage `json:"label,omitempty"`
	Resumed   *storedPosition `json:"resumed,omitempty"`
	Writers   *writers        `json:"writers,omitempty"`
}

func (r *record) encode() ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // keeps the label as the caller wrote it
	err := enc.Encode(storedRecord{
		Format: recordFormat, history: r.history,
		Mark: &r.mark.Value, Called: &r.mark.Called, Lap: r.mark.lap,
		Increment: r.def.Increment, Min: r.def.Min, Max: r.def.Max,
		Cache: r.def.Cache, Cycle: r.def.Cycle, Ordered: r.def.Ordered,
		Step: r.step, Updated: r.updated, Label: r.label, Resumed: (*storedPosition)(r.resumed), Writers: r.writers,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return bytes.TrimSpace(buf.Bytes()), nil
}

func decode(from store.Record) (record, error) {
	var s storedRecord
	err := json.Unmarshal(from.Value, &s)
	switch {
	case s.Format > recordFormat: // first, since its other fields may have new types
		return record{}, fmt.Errorf("%w: %q has format %d, and this release reads %d; upgrade this node",
			ErrNewerFormat, from.Key, s.Format, recordFormat)
	case err != nil:
		return record{}, damaged(from.Key, err)
	case s.Format < 1 || s.ID == "" || s.Revision < 1 || s.Generation < 1 || s.Mark == nil || s.Called == nil:
		return record{}, damaged(from.Key, errors.New("a required field is missing"))
	}
	r := record{
		history: s.history,
		def:     Definition{Increment: s.Increment, Min: s.Min, Max: s.Max, Cache: s.Cache, Cycle: s.Cycle, Ordered: s.Ordered},
		mark:    mark{Position{*s.Mark, *s.Called}, s.Lap},
		step:    s.Step, updated: s.Updated, label: s.Label, resumed: (*Position)(s.Resumed), writers: s.Writers,
	}
	if err := (State{Definition: r.def, Position: r.mark.Position}).validate(); err != nil {
		return record{}, damaged(from.Key, err)
	}
	return r, nil
}

// follows reports whether writes by Counters can have led from old to r.
func (r *record) follows(old *record) bool {
	switch {
	case r.Revision < old.Revision || r.Generation < old.Generation || r.GiveBacks < old.GiveBacks || r.writers.lacks(old.writers):
		return false
	case r.Revision > old.Revision && (r.Generation > old.Generation || r.GiveBacks > old.GiveBacks):
		return true
	}
	return r.def == old.def && !r.def.before(r.mark, old.mark)
}

// behind reports whether r would hand out values that old had reserved.
func (r *record) behind(old *record) bool {
	m := r.mark
	if r.Generation > old.Generation {
		m.lap = old.mark.lap // laps are counted within a generation
	}
	return old.def.before(m, old.mark)
}
