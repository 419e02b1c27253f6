package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	stopKey    = "evidence/stop"
	nodePrefix = "evidence/node/"
)

// Node is a data directory's record in the store.
type Node struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Count   int64     `json:"count"`
	Address string    `json:"address"`
	Host    string    `json:"host"`
	Updated time.Time `json:"updated,omitzero"`

	// Heard is the stop during which the node has put its evidence in the store.
	Heard string `json:"heard,omitempty"`

	// Excused says that a recovery was forced without it, and none waits for it
	// until it is back.
	Excused bool `json:"excused,omitempty"`
}

// Stop is the record that stops every node. It stays when it is lifted, so that
// a node which was away can tell that there has been a recovery.
type Stop struct {
	Format int       `json:"format"`
	ID     string    `json:"id"`
	Number int64     `json:"number"` // counts stops; unlike ID, a restore can repeat it
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	Lifted bool      `json:"lifted,omitempty"`

	version store.Version
}

// Stands reports whether the stop is in force. The zero Stop is not.
func (s Stop) Stands() bool { return s.ID != "" && !s.Lifted }

// get returns the zero record if the key has none.
func get[T Node | Stop](ctx context.Context, s store.Store, key string) (record T, _ store.Version, _ error) {
	raw, err := s.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return record, 0, nil
	}
	if err != nil {
		return record, 0, err
	}
	record, err = decode[T](raw)
	return record, raw.Version, err
}

// decode reads a damaged record as one that shows the worst: a count of zero, or
// a stop that stands. A recovery then writes it again.
func decode[T Node | Stop](raw store.Record) (record T, _ error) {
	var head struct{ Format int }
	err := json.Unmarshal(raw.Value, &head)
	if head.Format > format {
		return record, fmt.Errorf("record %s has format %d, which needs a newer seqwire", raw.Key, head.Format)
	}
	if err != nil || head.Format != format || json.Unmarshal(raw.Value, &record) != nil {
		record = *new(T)
		worst, _ := json.Marshal(Stop{ID: strings.TrimPrefix(raw.Key, nodePrefix), Reason: "record " + raw.Key + " is damaged"})
		return record, json.Unmarshal(worst, &record)
	}
	return record, nil
}

// put is storekit.Put for a record that is stored as JSON.
func put[T Node | Stop](ctx context.Context, s store.Store, key string, record T, old store.Version) (store.Version, error) {
	value, err := json.Marshal(record)
	if err != nil {
		return 0, err
	}
	return storekit.Put(ctx, s, key, value, old)
}

// raiseCount writes the node's record with a count that covers every note so far.
// It fails during a stop, and raises the alarm if the store's count is too low. A
// repair skips both checks by passing the verdict that it acted on. It needs the turn.
func (w *Witness) raiseCount(ctx context.Context, repaired *Verdict) (err error) {
	w.mu.Lock()
	own := Node{Format: format, ID: w.id, Count: w.next, Address: w.cfg.Address, Host: w.host, Updated: time.Now().UTC()}
	acknowledged, mustSay := w.state.Count, w.mustSay
	w.next, w.dirty, w.mustSay = w.next+1, false, false
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if err == nil {
			w.state.Count, w.next = own.Count, max(w.next, own.Count+1)
		} else {
			w.dirty, w.mustSay = true, w.mustSay || mustSay
		}
	}()

	if repaired != nil {
		// A conflict may be another restore, of which the repair knew nothing.
		own.Count, own.Heard, w.version = max(own.Count, repaired.own.Count+1), repaired.Stop.ID, 0
		_, err = put(ctx, w.cfg.Store, nodePrefix+w.id, own, repaired.ownVersion)
		return err
	}
	for {
		if w.version == 0 {
			found, version, err := get[Node](ctx, w.cfg.Store, nodePrefix+w.id)
			if err != nil {
				return err
			}
			w.compare(found, acknowledged)
			// The store's count is the higher if the directory is an older copy.
			own.Count, w.version = max(own.Count, found.Count+1), version
		}
		if err := w.Stopped(); err != nil {
			w.version = 0
			return err
		}
		version, err := put(ctx, w.cfg.Store, nodePrefix+w.id, own, w.version)
		w.version = 0
		if err == nil {
			w.version = version
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// Nodes returns the record of every data directory that has used the store.
func (w *Witness) Nodes(ctx context.Context) ([]Node, error) {
	listed, err := w.cfg.Store.List(ctx, nodePrefix)
	if err != nil {
		return nil, err
	}
	nodes := make([]Node, len(listed))
	for i, raw := range listed {
		nodes[i], err = decode[Node](raw)
		if err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// Enrol makes a node known to a store that has no record of it.
func (w *Witness) Enrol(ctx context.Context, n Node) error {
	_, err := put(ctx, w.cfg.Store, nodePrefix+n.ID, Node{Format: format, ID: n.ID, Address: n.Address, Host: n.Host, Excused: n.Excused}, 0)
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// Excuse stops recoveries from waiting for a node, until it is back.
func (w *Witness) Excuse(ctx context.Context, id string) error {
	n, version, err := get[Node](ctx, w.cfg.Store, nodePrefix+id)
	if err != nil || version == 0 {
		return err
	}
	n.Format, n.Excused = format, true
	if _, err := put(ctx, w.cfg.Store, nodePrefix+id, n, version); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // it is back
}
