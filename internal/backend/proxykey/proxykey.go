// Package proxykey keeps the secret by which a database knows that a deposit of
// IDs comes from a proxy on its own store, and not from one of its roles.
//
// The store holds one random key. Each database has a token made from the key
// and its name, so that one database learns nothing of another's. The proxy sends
// the token with each deposit. The database holds only its hash, the verifier,
// which is no secret.
package proxykey

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/seqwire/seqwire/store"
)

const (
	recordKey = "store/proxy-key"
	format    = 1
)

type record struct {
	Format int    `json:"format"`
	Key    string `json:"key"`
}

// Key is the key of one store. It is read when first needed, and made if the
// store has none.
type Key struct {
	store store.Store
	known atomic.Pointer[record]
}

// New returns the key of s.
func New(s store.Store) *Key { return &Key{store: s} }

// Token returns the token of the database of this name.
func (k *Key) Token(ctx context.Context, database string) (string, error) {
	r := k.known.Load()
	if r == nil {
		var err error
		r, err = k.read(ctx)
		if err != nil {
			return "", fmt.Errorf("reading record %s: %w", recordKey, err)
		}
		k.known.Store(r)
	}
	mac := hmac.New(sha256.New, []byte(r.Key))
	mac.Write([]byte(database))
	return hex.EncodeToString(mac.Sum(nil)[:16]), nil
}

// Verifier returns what a database checks a token against.
func Verifier(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func (k *Key) read(ctx context.Context) (*record, error) {
	stored, err := k.store.Get(ctx, recordKey)
	if errors.Is(err, store.ErrNotFound) {
		fresh, _ := json.Marshal(record{Format: format, Key: rand.Text()})
		if _, err := k.store.Create(ctx, recordKey, fresh); err != nil && !errors.Is(err, store.ErrConflict) {
			return nil, err
		}
		stored, err = k.store.Get(ctx, recordKey)
	}
	if err != nil {
		return nil, err
	}
	var r record
	if json.Unmarshal(stored.Value, &r) != nil || r.Format != format || r.Key == "" {
		return nil, errors.New("it is damaged, or a newer seqwire wrote it")
	}
	return &r, nil
}
