package keyed

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"

	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	format = 1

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

// position is how far a key has come. Every write leaves it as it was or later,
// so a store that shows an earlier one has lost a write.
type position struct {
	Generation int64    `json:"generation,omitempty"` // raised when an admin sets or removes the key
	Period     kind.Day `json:"period,omitempty"`
	Last       int64    `json:"last"`
	Day        kind.Day `json:"day,omitempty"` // of the last draw; 0 if the key does not exist
}

func (p position) exists() bool { return p.Day != 0 }

func (p position) before(q position) bool {
	return cmp.Or(cmp.Compare(p.Generation, q.Generation), cmp.Compare(p.Period, q.Period), cmp.Compare(p.Last, q.Last)) < 0
}

// record is a key's record. That of a removed key keeps only its generation.
type record struct {
	Format int    `json:"format"`
	Key    string `json:"key,omitempty"`
	position
	Tokens tokens `json:"tokens,omitempty"`

	version store.Version // 0 if the store has no record
	damage  error         // set if the store's record cannot be read
}

func decodeRecord(stored store.Record) (record, error) {
	var r record
	err := json.Unmarshal(stored.Value, &r)
	if r.Format > format {
		return record{}, errNewerFormat(stored.Key)
	}
	if err != nil || r.Format != format || r.Last < 0 || r.exists() != (r.Key != "") || !r.exists() && r.Generation == 0 {
		r = record{damage: errDamaged(stored.Key)}
	}
	r.version = stored.Version
	return r, nil
}

func readRecord(ctx context.Context, s store.Store, name string) (record, error) {
	stored, err := s.Get(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return record{}, nil
	}
	if err != nil {
		return record{}, err
	}
	return decodeRecord(stored)
}

// put is storekit.Put for a record that is stored as JSON.
func put[T record | count](ctx context.Context, s store.Store, name string, content T, old store.Version) (store.Version, error) {
	value, err := json.Marshal(content)
	if err != nil {
		return 0, err
	}
	return storekit.Put(ctx, s, name, value, old)
}
