package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	recordFormat = 1

	stopKey       = "evidence/stop"
	departuresKey = "evidence/departures"
	memberPrefix  = "evidence/node/"

	// maxDepartures keeps their record under 100 kB.
	maxDepartures = 1000
)

// header is what the records in the store have in common.
type header struct {
	Format int `json:"format,omitempty"`

	version store.Version // 0 if the store has no record
	damaged bool
}

func (h *header) head() *header { return h }

type record interface{ head() *header }

// member is a data directory's record.
type member struct {
	header
	ID      string    `json:"id"`
	Count   int64     `json:"count,omitempty"`
	Address string    `json:"address,omitempty"`
	Host    string    `json:"host,omitempty"`
	Updated time.Time `json:"updated,omitzero"`

	// Term rises each time a process joins under the ID. A departure ends one term,
	// and a process that finds a later term than its own is on a copy of the directory.
	Term int64 `json:"term,omitempty"`

	Heard string `json:"heard,omitempty"` // the last call that it has answered
	Pages int    `json:"pages,omitempty"` // of notes, which it has left for the others

	// Excused stands for a departure in a store of format 2.
	Excused bool `json:"excused,omitempty"`
}

// stop is the record that stops every node. It stays when it is lifted.
type stop struct {
	header
	ID     string `json:"id"` // new with each call to the nodes
	Reason string `json:"reason"`
	Lifted bool   `json:"lifted,omitempty"`
}

func (s stop) stands() bool { return s.ID != "" && !s.Lifted }

// departures are the latest nodes that no recovery waits for. They take the place
// of those nodes' records, so that one which returns does not take that for a loss.
type departures struct {
	header
	Total  int64       `json:"total"` // of those that have left cleanly
	Latest []departure `json:"latest"`
}

type departure struct {
	ID    string `json:"id"`
	Term  int64  `json:"term"`
	Count int64  `json:"count,omitempty"`

	// Excused says that a recovery was forced without the node's notes.
	Excused bool `json:"excused,omitempty"`
}

func (d departures) find(id string) (departure, bool) {
	if i := slices.IndexFunc(d.Latest, func(gone departure) bool { return gone.ID == id }); i >= 0 {
		return d.Latest[i], true
	}
	return departure{}, false
}

func (d departures) include(m member) bool {
	gone, found := d.find(m.ID)
	return m.Excused || found && gone.Term >= m.Term
}

// get leaves r as it is if the key has no record.
func (w *Witness) get(ctx context.Context, key string, r record) error {
	raw, err := w.cfg.Store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return decode(raw, r)
}

func decode(raw store.Record, r record) error {
	var h header
	err := json.Unmarshal(raw.Value, &h)
	if h.Format > recordFormat {
		return fmt.Errorf("record %s has format %d, which needs a newer seqwire", raw.Key, h.Format)
	}
	h.version, h.damaged = raw.Version, err != nil || h.Format != recordFormat || json.Unmarshal(raw.Value, r) != nil
	*r.head() = h
	return nil
}

// put writes a record in the place of the one that it was read as.
func (w *Witness) put(ctx context.Context, key string, r record) (err error) {
	h := r.head()
	h.Format = recordFormat
	h.version, err = storekit.Put(ctx, w.cfg.Store, key, encode(r), h.version)
	return err
}

// untilNoConflict repeats a read and a write until no other node gets in between.
func untilNoConflict(try func() error) error {
	for {
		if err := try(); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// readStop reads a damaged record as a stop that stands. A recovery writes it again.
func (w *Witness) readStop(ctx context.Context) (s stop, err error) {
	err = w.get(ctx, stopKey, &s)
	if s.damaged {
		s.ID, s.Reason, s.Lifted = "damaged", "record "+stopKey+" is damaged", false
	}
	return s, err
}

// readMembers also returns the departures, which some of the members may be among.
func (w *Witness) readMembers(ctx context.Context) (members []member, gone departures, _ error) {
	listed, err := w.cfg.Store.List(ctx, memberPrefix)
	if err != nil {
		return nil, gone, err
	}
	members = make([]member, len(listed))
	for i, raw := range listed {
		if err := decode(raw, &members[i]); err != nil {
			return nil, gone, err
		}
		members[i].ID = strings.TrimPrefix(raw.Key, memberPrefix)
	}
	err = w.get(ctx, departuresKey, &gone)
	return members, gone, err
}

// depart adds to the departures. It counts them if the nodes have only just left.
func (w *Witness) depart(ctx context.Context, counted bool, added ...departure) error {
	return untilNoConflict(func() error {
		var d departures
		if err := w.get(ctx, departuresKey, &d); err != nil {
			return err
		}
		changed := false
		for _, gone := range added {
			earlier, found := d.find(gone.ID)
			if found && earlier.Term >= gone.Term {
				continue
			}
			gone.Count, changed = max(gone.Count, earlier.Count), true
			d.Latest = append(slices.DeleteFunc(d.Latest, func(other departure) bool { return other.ID == gone.ID }), gone)
			if counted {
				d.Total++
			}
		}
		if !changed {
			return nil
		}
		d.Latest = d.Latest[max(0, len(d.Latest)-maxDepartures):]
		return w.put(ctx, departuresKey, &d)
	})
}
