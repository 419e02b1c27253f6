package keyed

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	recordFormat = 2

	countPrefix   = "keyed/count/"   // then a sequence's ID
	droppedPrefix = "keyed/dropped/" // the same
)

// recordName names a key's record by a hash of the key, so that no store has to
// cope with the key's text, and so that records can be listed in even pages.
func recordName(id, key string) string {
	sum := sha256.Sum256([]byte(key))
	return pagePrefix(id, hex.EncodeToString(sum[:16]))
}

// pagePrefix starts the names of the records whose hashes start with two or more
// digits. Two come before the first slash, because the ZooKeeper store reads
// every name that shares that part in order to list any of them.
func pagePrefix(id, digits string) string {
	return "keys-" + digits[:2] + "/" + id + "/" + digits[2:]
}

// history is what a key has issued.
type history struct {
	// Floor closes the periods before it that have no counter: numbers may have been
	// issued in them, and nobody knows how many.
	Floor    kind.Day `json:"floor,omitempty"`
	Counters periods  `json:"counters,omitempty"`
	Tokens   tokens   `json:"tokens,omitempty"`
}

// record is a key's record. That of a removed key has no Key and no Day.
type record struct {
	Format     int      `json:"format"`
	Key        string   `json:"key,omitempty"`
	Generation int64    `json:"generation,omitempty"` // of new counters; a removal raises it above all the old ones
	Day        kind.Day `json:"day,omitempty"`        // today, by the furthest clock that has written the key
	history

	Archive int64 `json:"archive,omitempty"` // the serial of the archive, when the record last saw it
	Partial bool  `json:"partial,omitempty"` // the history is only what has happened since that archive

	// Format 1 has one counter, which is here.
	Period kind.Day `json:"period,omitempty"`
	Last   int64    `json:"last,omitempty"`

	version  store.Version // 0 if the store has no record
	damage   error         // set if the store's record cannot be read
	archived archive       // set if the record is Partial
	toNote   []kind.Day    // the periods that have been edited since the record was read
}

func (r *record) exists() bool { return r.Day != 0 }

// counter returns a period's counter. If there is none, it returns a new one,
// and whether the period may start with that.
func (r *record) counter(period kind.Day) (c Counter, open bool) {
	if c, found := r.Counters.find(period); found {
		return c, true
	}
	if c, found := r.archived.Counters.find(period); found {
		return c, true
	}
	return Counter{Period: period, Generation: r.Generation}, period >= max(r.Floor, r.archived.Floor)
}

// set stores a counter, and has it noted once the record is written.
func (r *record) set(c Counter) {
	r.Counters = r.Counters.with(c)
	if !slices.Contains(r.toNote, c.Period) {
		r.toNote = append(r.toNote, c.Period)
	}
}

// closeBefore raises the floor, and forgets the counters under it, which may be out of date.
func (r *record) closeBefore(floor kind.Day) {
	if floor > r.Floor {
		r.Floor = floor
		r.Counters = slices.DeleteFunc(r.Counters, func(c Counter) bool { return c.Period < floor })
	}
}

func decodeRecord(stored store.Record) (record, error) {
	var r record
	err := json.Unmarshal(stored.Value, &r)
	if r.Format > recordFormat {
		return record{}, errNewerFormat(stored.Key)
	}
	if r.Format == 1 && r.exists() {
		r.Floor, r.Counters = r.Period, periods{{Period: r.Period, Generation: r.Generation, Last: r.Last, Day: r.Day}}
	}
	live := r.Key != "" && r.Day.Valid() && (r.Partial || len(r.Counters) > 0)
	removed := r.Key == "" && !r.exists() && r.Generation > 0
	if err != nil || r.Format < 1 || r.Last < 0 || !live && !removed {
		r = record{damage: errDamaged(stored.Key)}
	}
	r.Format, r.Period, r.Last, r.version = recordFormat, 0, 0, stored.Version
	return r, nil
}

// readHead reads a key's record without its archive.
func readHead(ctx context.Context, s store.Store, name string) (record, error) {
	stored, err := s.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return record{Format: recordFormat}, nil
	}
	if err != nil {
		return record{}, err
	}
	return decodeRecord(stored)
}

// put is storekit.Put for a record that is stored as JSON.
func put[T record | archive | count](ctx context.Context, s store.Store, name string, content T, old store.Version) (store.Version, error) {
	value, err := json.Marshal(content)
	if err != nil {
		return 0, err
	}
	return storekit.Put(ctx, s, name, value, old)
}
