package keyed

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/seqwire/seqwire/store"
)

// A draw does not rewrite all that its key remembers. Now and then the key's
// history is copied to a second record, its archive, and from then on the key's
// record is partial: it holds only the counters and tokens of later draws.
//
// The archive is only ever a copy of what the record has already said, so writing
// it issues nothing. If the record's own write then fails, the two overlap, and
// still add up to the same history. An edit that is not a draw may take something
// back, so it makes the record whole again, and the archive is then not read.

const archiveSuffix = "-archive"

type archive struct {
	Serial int64 `json:"serial"` // rises with each copy
	history

	version store.Version
}

// readArchive gives serial 0 for an archive that is missing or damaged.
func readArchive(ctx context.Context, s store.Store, name string) (archive, error) {
	stored, err := s.Get(ctx, name+archiveSuffix)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return archive{}, err
	}
	var a archive
	if json.Unmarshal(stored.Value, &a) != nil {
		a = archive{}
	}
	a.version = stored.Version
	return a, nil
}

// readRecord reads a key's record, and its archive if it needs that.
func readRecord(ctx context.Context, s store.Store, name string) (record, error) {
	r, err := readHead(ctx, s, name)
	for err == nil && r.Partial {
		var a archive
		a, err = readArchive(ctx, s, name)
		if err != nil || a.Serial == r.Archive {
			r.archived = a
			break
		}
		// The two belong together only if the record has not changed meanwhile.
		before := r.version
		r, err = readHead(ctx, s, name)
		if err == nil && r.version == before {
			if a.Serial < r.Archive {
				return record{Format: recordFormat, version: before, damage: errDamaged(name + archiveSuffix)}, nil
			}
			r.archived = a
			break
		}
	}
	return r, err
}

func (h history) size() int { return len(h.Counters) + len(h.Tokens) }

// makeWhole moves what the archive has into the record.
func (r *record) makeWhole() {
	all := r.archived.history
	all.Counters = slices.Clone(all.Counters) // a copy of the record as it was read shares them
	for _, c := range r.Counters {
		all.Counters = all.Counters.with(c)
	}
	overlap := 0
	if n := len(all.Tokens); n > 0 {
		overlap = slices.Index(r.Tokens, all.Tokens[n-1]) + 1
	}
	all.Floor, all.Tokens = max(all.Floor, r.Floor), append(all.Tokens, r.Tokens[overlap:]...)
	r.history, r.Partial, r.archived = all, false, archive{}
}

// trim makes a record whole, and forgets what is over its limits.
func (r *record) trim(keepTokens int) {
	r.makeWhole()
	r.Tokens = r.Tokens.newest(keepTokens)
	if extra := len(r.Counters) - maxPeriods; extra > 0 {
		r.Counters = r.Counters[extra:]
		r.Floor = max(r.Floor, r.Counters[0].Period)
	}
}

// archive copies the history of a record that has not been edited to its archive,
// and leaves the record partial and empty.
func (c *Counters) archive(ctx context.Context, name string, r *record) error {
	s := c.keeper.cfg.Store
	old, err := readArchive(ctx, s, name)
	if err != nil {
		return err
	}
	// Unless the record is still the latest, the old archive may be the newer one.
	again, err := readHead(ctx, s, name)
	if err != nil {
		return err
	}
	if again.version != r.version {
		return store.ErrConflict
	}
	r.trim(c.Tokens)
	a := archive{Serial: max(old.Serial, r.Archive) + 1, history: r.history}
	a.version, err = put(ctx, s, name+archiveSuffix, a, old.version)
	r.history, r.Partial, r.Archive, r.archived = history{Floor: r.Floor}, true, a.Serial, a
	return err
}
