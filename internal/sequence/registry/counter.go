package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/memory"
)

const counterPrefix = "sequences/"

// counterKey makes a key that is new even if a restored store repeats the OID.
func counterKey(oid uint32) string {
	return fmt.Sprintf("%s%d-%s", counterPrefix, oid, journal.Token())
}

// counterOID returns the OID in a counter's key, or 0.
func counterOID(key string) uint32 {
	digits, _, _ := strings.Cut(strings.TrimPrefix(key, counterPrefix), "-")
	oid, _ := strconv.ParseUint(digits, 10, 32)
	return uint32(oid)
}

// label holds the options that mean nothing to a counter, in its record, so
// that one write changes all of them.
type label struct {
	Type      Type   `json:"type"`
	Start     int64  `json:"start"`
	CreatedAs string `json:"created_as"` // for an operator who reads the store

	// Blocks says that seqwire.reserve has been called. A node's evidence holds
	// the label, so this outlives the loss of the record of which databases use it.
	Blocks bool `json:"blocks,omitempty"`
}

func readLabel(st segment.State) (l label, ok bool) {
	err := json.Unmarshal(st.Label, &l)
	return l, err == nil && (l.Type == Smallint || l.Type == Integer || l.Type == Bigint)
}

// typeAndStart reads the front of a label in the form that we write. A listing
// does that for every sequence, where the JSON decoder would be most of its cost.
func typeAndStart(text []byte) (l label, ok bool) {
	text, ok = bytes.CutPrefix(text, []byte(`{"type":"`))
	name, text, _ := bytes.Cut(text, []byte(`","start":`))
	digits, _, _ := bytes.Cut(text, []byte(","))
	start, err := strconv.ParseInt(string(digits), 10, 64)
	for _, t := range []Type{Bigint, Integer, Smallint} {
		if string(name) == string(t) {
			return label{Type: t, Start: start}, ok && err == nil
		}
	}
	return l, false
}

func optionsOf(st segment.State) Options {
	l, ok := typeAndStart(st.Label)
	if !ok {
		l, _ = readLabel(st)
	}
	d := st.Definition
	return Options{Type: l.Type, Start: l.Start, Increment: d.Increment, Min: d.Min, Max: d.Max, Cache: d.Cache, Cycle: d.Cycle}
}

func withOptions(st segment.State, o Options, name Name) segment.State {
	l, ok := readLabel(st)
	if !ok {
		l.CreatedAs = name.String()
	}
	l.Type, l.Start = o.Type, o.Start
	st.Label, _ = json.Marshal(l) // strings and a number
	d := &st.Definition
	d.Increment, d.Min, d.Max, d.Cache, d.Cycle = o.Increment, o.Min, o.Max, o.Cache, o.Cycle
	return st
}

// engine is what a sequence draws from: a counter and a source, or else the
// reason that it has none. It is never modified.
type engine struct {
	counter *segment.Counter
	source  kind.Source
	private bool // the counter is in memory: temporary, or not committed yet
	err     error
}

var (
	errDropped  = errors.New("sequence was dropped")
	errUnloaded = errors.New("sequence is not loaded")

	droppedEngine  = &engine{err: errDropped}
	unloadedEngine = &engine{err: errUnloaded}
)

// Counter returns the key of the sequence's counter, which no other sequence ever has.
func (s *Sequence) Counter() string { return s.place.Load().entry.Counter }

// drive wraps a counter in the sequence's kind.
func (s *Sequence) drive(c *segment.Counter, private bool) (*engine, error) {
	if _, ok := readLabel(c.State()); !ok {
		return nil, segment.ErrDamaged
	}
	spec := s.Spec()
	if spec.Kind == kind.Snowflake {
		return &engine{counter: c, source: &snowflakeSource{from: s.reg.cfg.Snowflakes}, private: private}, nil
	}
	if spec.Kind == kind.Keyed {
		return s.keyedEngine(c, private)
	}
	source, err := spec.Wrap(c, s.reg.cfg.Now)
	return &engine{counter: c, source: source, private: private}, err
}

// privateEngine makes a counter that lives in memory.
func (s *Sequence) privateEngine(ctx context.Context, st segment.State) (*engine, error) {
	c, err := segment.Create(ctx, segment.Config{Store: memory.New(), Now: s.reg.cfg.Now, Exclusive: true}, s.Counter(), st)
	if err != nil {
		return nil, err
	}
	return s.drive(c, true)
}

// durableEngine copies the private counter, as far as it has been drawn, to the
// store.
func (s *Sequence) durableEngine(ctx context.Context) (*engine, error) {
	private := s.engine.Load().counter
	st := private.State()
	var err error
	st.Position, err = private.Position(ctx)
	if err != nil {
		return nil, err
	}
	c, err := s.reg.family.Create(ctx, s.Counter(), st)
	if err != nil {
		return nil, err
	}
	return s.drive(c, false)
}

// refresh reads the counter's record again. It fails only if the store does.
func (s *Sequence) refresh(ctx context.Context) error {
	e := s.engine.Load()
	if e == droppedEngine {
		return nil
	}
	rec, err := s.reg.store.Get(ctx, s.Counter())
	switch {
	case err == nil:
		return s.refreshFrom(ctx, rec)
	case !errors.Is(err, store.ErrNotFound):
		return err
	case e.counter != nil:
		defer s.touch()
		return outageOnly(ctx, e.counter.Refresh(ctx))
	}
	s.reopen(rec, segment.ErrNotFound)
	return nil
}

// refreshFrom is refresh with a record that has just been read.
func (s *Sequence) refreshFrom(ctx context.Context, rec store.Record) error {
	if c := s.engine.Load().counter; c != nil {
		return outageOnly(ctx, s.touchIfMoved(c, func() error { return c.RefreshFrom(ctx, rec) }))
	}
	s.reopen(rec, nil)
	return nil
}

// reopen gives a sequence that has no counter the one in rec, or else the
// reason that it still has none.
func (s *Sequence) reopen(rec store.Record, err error) {
	old := s.engine.Load()
	if old == droppedEngine || old.counter != nil {
		return
	}
	var c *segment.Counter
	var e *engine
	if err == nil {
		rec.Key = s.Counter() // the same text, which the counter need not keep a copy of
		c, err = s.reg.family.Open(rec)
	}
	if err == nil {
		e, err = s.drive(c, false)
	}
	if err != nil {
		e = &engine{err: err}
	}
	defer s.touch()
	if s.engine.CompareAndSwap(old, e) && err != nil && old == unloadedEngine {
		s.reg.cfg.Log.Error("sequence cannot be used", "sequence", s.place.Load().entry.Name, "record", s.Counter(), "error", err)
	}
}

// retire stops the sequence for good.
func (s *Sequence) retire() {
	e := s.engine.Swap(droppedEngine)
	e.abandon()
	s.touch()
	if keys, ok := e.source.(*keyedSource); ok && e.private && keys.used.Load() {
		go s.dropKeys(context.Background()) // its CREATE was rolled back
	}
}

// abandon stops the counter without a word to the store.
func (e *engine) abandon() {
	if e.counter != nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		_ = e.counter.Close(ended) // giving back fails, as it is meant to
	}
}

// deleteCounters removes records that the journal does not name. One that is
// left behind is never read again, and costs only its space.
func (r *Registry) deleteCounters(ctx context.Context, keys []string) {
	err := untilError(keys, func(key string) error { return storekit.Remove(ctx, r.store, store.Record{Key: key}) })
	if err != nil {
		r.cfg.Log.Warn("could not delete the records of unused counters", "error", err)
	}
}
