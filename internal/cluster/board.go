package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const (
	recordFormat = 1
	boardKey     = "cluster/board"
)

var errNewerFormat = errors.New("was written by a newer seqwire: upgrade this node")

// board is the record that every node polls.
type board struct {
	Format int `json:"format"`

	// ID changes when the board is made anew, as after the store was wiped.
	ID string `json:"id"`

	// Beat counts surveys. Pulse counts them too, and newcomers' calls for reports.
	Beat  int64 `json:"beat"`
	Pulse int64 `json:"pulse"`

	// The last survey's findings: who made it, how many nodes were live, and
	// what some of their clocks read.
	Surveyor string     `json:"surveyor,omitempty"`
	Nodes    int        `json:"nodes"`
	Sample   []sighting `json:"sample,omitempty"`

	// Changes are the latest, oldest first. There is always at least one.
	Changes []change `json:"changes"`

	version store.Version // zero if there is no record
	text    []byte        // of the record, if the board is as it was read
}

// change is one broadcast.
type change struct {
	Number int64  `json:"number"`
	ID     string `json:"id"` // unlike Number, not reused if the store is put back
	Beat   int64  `json:"beat"`
	From   string `json:"from,omitempty"`

	Subjects   []string `json:"subjects,omitempty"`
	Everything bool     `json:"everything,omitempty"`
}

// readBoard returns the board. One that is missing or damaged comes back as a
// new one, not yet written: it holds nothing that cannot be learnt again, and
// every node reloads everything when it sees it. Most polls find the last board again,
// which need not be decoded.
func readBoard(ctx context.Context, s store.Store, last board) (board, error) {
	r, err := s.Get(ctx, boardKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return board{}, err
	}
	if last.text != nil && r.Version == last.version && bytes.Equal(r.Value, last.text) {
		return last, nil
	}
	b := board{text: r.Value}
	err = json.Unmarshal(r.Value, &b)
	if b.Format > recordFormat {
		return board{}, fmt.Errorf("record %s %w", boardKey, errNewerFormat)
	}
	if err != nil || b.Format != recordFormat || b.ID == "" || len(b.Changes) == 0 {
		b = board{Changes: []change{{ID: newID()}}}
	}
	b.version = r.Version
	return b, nil
}

// editBoard applies an edit to the latest board, and returns the result. The
// edit may run many times, and reports whether it changed anything.
func editBoard(ctx context.Context, s store.Store, last board, edit func(*board) bool) (board, error) {
	for backoff := time.Millisecond; ; backoff = min(2*backoff, minPoll) {
		b, err := readBoard(ctx, s, last)
		if err != nil || !edit(&b) {
			return b, err
		}
		if b.ID == "" {
			b.Format, b.ID = recordFormat, newID()
		}
		b.trim()
		b.text = nil
		value, err := json.Marshal(b)
		if err != nil {
			return b, err
		}
		b.version, err = storekit.Put(ctx, s, boardKey, value, b.version)
		if !errors.Is(err, store.ErrConflict) {
			return b, err
		}
		if sleep.For(ctx, rand.N(backoff)) != nil {
			return b, ctx.Err()
		}
	}
}

func (b *board) last() change { return b.Changes[len(b.Changes)-1] }

// trim drops the changes that every live node should be past. A node finds its
// place by the last change it saw, so a change is kept until the one after it is
// old too.
func (b *board) trim() {
	total := 0
	for _, c := range b.Changes {
		total += size(c.Subjects)
	}
	for len(b.Changes) > 1 && (len(b.Changes) > maxChanges || total > maxSubjectBytes || b.Beat-b.Changes[1].Beat > keepBeats) {
		total -= size(b.Changes[0].Subjects)
		b.Changes = b.Changes[1:]
	}
}

func size(subjects []string) (bytes int) {
	for _, s := range subjects {
		bytes += len(s)
	}
	return bytes
}
