package metrics

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// Five minutes of rates are kept, and only for what was drawn from in that time.
const (
	sampleInterval = 5 * time.Second
	samples        = 60
	recentSamples  = 2 // that make up the present rate, with the interval under way
)

// history is the counts of IDs issued at the last few samples.
type history struct {
	mu         sync.RWMutex
	at         time.Time // of the latest sample
	lengths    []float32 // in seconds, of the intervals that have ended
	sequences  map[*registry.Sequence]track
	snowflakes track
}

// track is one source's history. It is never modified.
type track struct {
	issued uint64    // at the latest sample
	counts []float32 // in the latest intervals; those before had none
}

func (t track) after(issued uint64) track {
	n := t.since(issued)
	if n == 0 && len(t.counts) == 0 {
		return track{issued: issued}
	}
	counts := appendSample(t.counts, float32(n))
	for len(counts) > 0 && counts[0] == 0 {
		counts = counts[1:]
	}
	if len(counts) == 0 {
		counts = nil // lets go of the array
	}
	return track{issued, counts}
}

// since is 0 for a count that was read just before the latest sample.
func (t track) since(issued uint64) uint64 { return issued - min(issued, t.issued) }

func appendSample(past []float32, v float32) []float32 {
	return slices.Concat(past[max(0, len(past)+1-samples):], []float32{v})
}

// Run takes samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	m.sampling.Store(true)
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			m.sample()
		case <-ctx.Done():
			return
		}
	}
}

func (m *Monitor) sample() {
	m.listMu.Lock()
	defer m.listMu.Unlock()
	m.updateList()
	m.history.sample(m.list.listed, m.node.Snowflakes.Status().Issued)
	m.pruneList()
}

func (h *history) sample(sequences map[*registry.Sequence]bool, flakes uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for seq := range sequences {
		t, tracked := h.sequences[seq]
		if issued := seq.Stats().Issued; issued > 0 || tracked {
			h.sequences[seq] = t.after(issued)
		}
	}
	now := time.Now()
	h.lengths = appendSample(h.lengths, float32(now.Sub(h.at).Seconds()))
	h.at, h.snowflakes = now, h.snowflakes.after(flakes)
}

// hasRate reports whether a sequence was drawn from in the time that is kept.
func (h *history) hasRate(s *Sequence) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	t := h.sequences[s.source]
	return len(t.counts) > 0 || t.issued != s.Issued
}

func (h *history) forget(seq *registry.Sequence) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sequences, seq)
}

// Rates are in IDs a second, on this node.
type Rates struct {
	Now     float64   // over the last 10 to 15 seconds
	Average float64   // over the last five minutes, or since the start
	Brisk   float64   // the highest of the recent rates, so that a forecast errs early
	Past    []float64 // in each interval that has ended, oldest first; nil when idle
}

// Rates returns how fast a sequence is being drawn from, unless that is hidden.
func (m *Monitor) Rates(s *Sequence) Rates {
	if s.Issued == 0 {
		return Rates{}
	}
	m.history.mu.RLock()
	defer m.history.mu.RUnlock()
	return m.history.rates(m.history.sequences[s.source], s.Issued, time.Now())
}

// SnowflakeRates is Rates for the snowflake generator.
func (m *Monitor) SnowflakeRates() Rates {
	issued := m.node.Snowflakes.Status().Issued
	m.history.mu.RLock()
	defer m.history.mu.RUnlock()
	return m.history.rates(m.history.snowflakes, issued, time.Now())
}

func (h *history) rates(t track, issued uint64, now time.Time) (r Rates) {
	count, seconds := float64(t.since(issued)), now.Sub(h.at).Seconds()
	if count == 0 && len(t.counts) == 0 {
		return r
	}
	perSecond := func(count, seconds float64) float64 { return count / max(seconds, 1) }
	r.Now, r.Past = perSecond(count, seconds), make([]float64, len(h.lengths))
	// Draws that have only just begun may all have come in the last second.
	switch {
	case len(t.counts) == 0:
		r.Brisk = count
	case len(t.counts) == 1 && seconds < 1:
		r.Brisk = float64(t.counts[0])
	}
	r.Brisk = max(r.Brisk, r.Now)
	for back := 1; back <= len(h.lengths); back++ {
		n, length := 0.0, float64(h.lengths[len(h.lengths)-back])
		if back <= len(t.counts) {
			n = float64(t.counts[len(t.counts)-back])
		}
		r.Past[len(r.Past)-back] = perSecond(n, length)
		count, seconds = count+n, seconds+length
		if back <= recentSamples {
			r.Now, r.Brisk = perSecond(count, seconds), max(r.Brisk, perSecond(n, length))
		}
	}
	r.Average = perSecond(count, seconds)
	r.Brisk = max(r.Brisk, r.Average)
	return r
}
