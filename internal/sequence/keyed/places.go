package keyed

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/store"
)

const countFormat = 1

// count is the record that limits a sequence's keys. No number depends on it.
type count struct {
	Format  int   `json:"format"`
	Taken   int64 `json:"taken"`   // places that keys have, or that nodes hold for new ones
	Removed int64 `json:"removed"` // keys that gave up their places, but still have records
}

func readCount(ctx context.Context, s store.Store, name string) (count, store.Version, error) {
	stored, err := s.Get(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return count{}, 0, err
	}
	var n count
	_ = json.Unmarshal(stored.Value, &n) // a missing or damaged count starts again
	if n.Format > countFormat {
		return count{}, 0, errNewerFormat(name)
	}
	n.Format = countFormat
	return n, stored.Version, nil
}

// places is the room for new keys that one node holds. A key takes its place
// before it is written, so a failure can waste a place but never exceed the limit.
type places struct {
	store store.Store
	name  string
	limit int64

	mu    sync.Mutex // held while a block is taken, which all that wait then share
	held  int64
	block int64 // the size of the last block

	vacated atomic.Int64          // places of removed keys that the store does not know of yet
	failure atomic.Pointer[error] // the latest error in taking a block
}

func (p *places) take(ctx context.Context, overLimit bool) error {
	earlier := p.failure.Load()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held == 0 {
		if failure := p.failure.Load(); failure != earlier && !overLimit {
			return *failure // or each caller in the queue would wait out its own time-out
		}
		var block int64
		err := p.edit(ctx, func(n *count) error {
			if n.Taken >= p.limit && !overLimit {
				return sqlerr.New(codes.ProgramLimitExceeded, "too many keys").WithDetail("The sequence's max_keys is %d.", p.limit).
					WithHint("An admin can make room with seqwire.remove_key.")
			}
			// Blocks shrink toward the limit, so that little room is stranded on other nodes.
			block = max(1, min(2*p.block, maxPlaceBlock, (p.limit-n.Taken)/maxPlaceBlock))
			n.Taken += block
			return nil
		})
		if err != nil {
			p.failure.Store(&err)
			return err
		}
		p.held, p.block = block, block
	}
	p.held--
	return nil
}

func (p *places) putBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held++
}

func (p *places) vacate() { p.vacated.Add(1) }

// release returns the places of removed keys, and those that this node holds.
func (p *places) release(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	removed := p.vacated.Swap(0)
	free := p.held + removed
	if free == 0 {
		return nil
	}
	p.held = 0
	return p.edit(ctx, func(n *count) error {
		n.Taken, n.Removed = max(0, n.Taken-free), n.Removed+removed
		return nil
	})
}

func (p *places) edit(ctx context.Context, edit func(*count) error) error {
	for {
		n, version, err := readCount(ctx, p.store, p.name)
		if err == nil {
			err = edit(&n)
		}
		if err == nil {
			_, err = put(ctx, p.store, p.name, n, version)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}
