package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/segment"
)

// Keys are the least and the greatest value of a sequence that tables hold.
type Keys struct{ Low, High int64 }

// Move is what a recovery does to one sequence, after the nodes' repairs.
type Move struct {
	Name      Name
	From, To  int64
	Exhausted bool   // it has no value left, or none today
	Problem   string // why it was not moved as asked
}

// Sync reads the journal and every counter, even during a stop.
func (r *Registry) Sync(ctx context.Context) error { return r.Changed(ctx, nil, true) }

// Resume starts a new generation of every sequence, past its keys and then gap
// values further. It returns the sequences that this moves or fails to move. Call
// Sync first, and tell the other nodes afterwards.
func (r *Registry) Resume(ctx context.Context, keys map[Name]Keys, gap uint64, dryRun bool) ([]Move, error) {
	var mu sync.Mutex
	var moves []Move
	err := untilError(r.Sequences(), func(s *Sequence) error {
		var used *Keys
		if k, ok := keys[s.name()]; ok {
			used = &k
		}
		m, err := s.resume(ctx, used, gap, dryRun)
		if m.From != m.To || m.Problem != "" {
			mu.Lock()
			defer mu.Unlock()
			moves = append(moves, m)
		}
		return err
	})
	if err != nil || dryRun {
		return moves, err
	}
	return moves, r.refreshAll(ctx)
}

func (s *Sequence) resume(ctx context.Context, keys *Keys, gap uint64, dryRun bool) (Move, error) {
	m, spec := Move{Name: s.name()}, s.Spec()
	edit := func(st segment.State) segment.State {
		m.From = st.Position.Value
		if keys != nil {
			past, err := spec.Past(st, keys.Low, keys.High)
			if err != nil {
				m.Problem = err.Error()
			}
			st = past
		}
		st, skipped := spec.Skip(st, gap, s.reg.cfg.Now())
		if skipped < gap && m.Problem == "" {
			m.Problem = fmt.Sprintf("it skips only %d values, half of those it has left", skipped)
		}
		m.To, m.Exhausted = st.Position.Value, st.Exhausted()
		return st
	}
	e := s.engine.Load()
	if e.counter == nil {
		m.Problem = s.describe(e.err).Error()
		return m, nil
	}
	if dryRun {
		edit(e.counter.State())
		return m, nil
	}
	record, err := segment.Resume(ctx, s.reg.counters, s.key(), edit)
	if errors.Is(err, segment.ErrUnavailable) || ctx.Err() != nil {
		return m, err
	}
	if err != nil {
		return Move{Name: m.Name, Problem: err.Error()}, nil
	}
	return m, s.reg.cfg.Witness.Jot(s.nameNote(), evidence.Note{Key: s.key(), Value: record})
}
