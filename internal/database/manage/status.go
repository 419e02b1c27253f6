package manage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/database/status"
	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sleep"
)

const (
	// Keys are compared this often, or less if that would take over 1/surveyRest of the time.
	surveyInterval = 10 * time.Second
	surveyRest     = 20
	surveyTimeout  = 10 * time.Minute
)

// Database is how a managed database stands.
type Database struct {
	Address string
	Label   string // the address, with more if another database has the same
	Err     error  // why it cannot be managed just now; the rest is then as last seen
	Standby bool   // it is left to another node, and has no Ranges here
	Seen    time.Time
	Worker  worker.State

	Moves, Rewinds int
	Ranges         []Range
}

// Range is how one of a database's sequences stands.
type Range struct {
	Sequence, Shared sequence.Name
	Use              holders.Use // as the store has it
	Bounds           holders.Range
	Size             int64 // of its latest block, in values; 0 if it has no range
	Left             uint64
	Err              error // why it lacks a range that it needs

	// Rate is in values a second. Brisk is the highest of the recent rates, so that a forecast errs early.
	Rate, Brisk float64
}

// Share returns the part of the range that is left, up to 1.
func (r Range) Share() float64 { return min(1, float64(r.Left)/float64(max(1, r.Size))) }

// SecondsLeft returns how long the range lasts, which is +Inf if nothing draws from it.
func (r Range) SecondsLeft() float64 {
	if r.Left == 0 {
		return 0
	}
	return float64(r.Left) / r.Brisk
}

// Databases waits for no database. A nil Manager has none.
func (m *Manager) Databases() (all []Database) {
	if m == nil {
		return nil
	}
	for _, w := range m.all() {
		w.update(func(s *state) {
			d := Database{Address: w.address, Label: w.label, Err: s.err, Standby: !s.active, Seen: s.seen, Worker: s.worker, Moves: s.moves, Rewinds: s.rewinds}
			for _, t := range w.inOrder() {
				d.Ranges = append(d.Ranges, t.status(s.err == nil))
			}
			if !w.lists || s.err != nil {
				all = append(all, d)
			}
		})
	}
	return all
}

// inOrder returns the sequences that this node looks after. It needs mu.
func (w *watcher) inOrder() (all []*tracked) {
	for _, oid := range slices.Sorted(maps.Keys(w.tracked)) {
		if w.now.active && w.tracked[oid].standing.Skip == "" {
			all = append(all, w.tracked[oid])
		}
	}
	return all
}

// Findings judges what was last seen, and waits for no database. A nil Manager has none.
func (m *Manager) Findings() []findings.Finding {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	facts, surveyed, shared := findings.Facts{SeqwireURL: m.node.URL}, m.surveyed, maps.Clone(m.shared)
	facts.Node.ListErr = m.listErr
	m.mu.Unlock()
	byName := map[sequence.Name]*findings.Sequence{}
	for _, w := range m.all() {
		w.update(func(s *state) {
			if errors.Is(s.err, errNotTried) {
				return
			}
			db := &findings.Database{Address: w.label, URL: w.url, Managed: true, Err: s.err, RenewErr: s.renewErr, Worker: s.worker}
			facts.Databases = append(facts.Databases, db)
			for _, t := range w.inOrder() {
				if _, waits := errors.AsType[unreadError](t.err); waits {
					db.WaitErr = t.err
				}
				if s.err != nil || db.WaitErr != nil && t.standing.Hold == "" || t.finished.IsZero() {
					continue
				}
				if byName[t.shared] == nil {
					byName[t.shared] = &findings.Sequence{Shared: cmp.Or(shared[t.shared], &sqlclient.Shared{Name: t.shared})}
					facts.Sequences = append(facts.Sequences, byName[t.shared])
				}
				byName[t.shared].Members = append(byName[t.shared].Members, t.facts(db))
			}
		})
	}
	return findings.Merge(findings.Judge(facts), surveyed)
}

// runSurveys reads what a look does not: the tables' keys, and what install made.
func (m *Manager) runSurveys(ctx context.Context) {
	told := map[string]bool{}
	for pause := surveyInterval; sleep.For(ctx, pause) == nil; {
		began := time.Now()
		m.survey(ctx, told)
		pause = max(surveyInterval, surveyRest*time.Since(began))
	}
}

func (m *Manager) survey(ctx context.Context, told map[string]bool) {
	defer panics.Catch(func() {})
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var catalogs []*catalog.Catalog
	for _, w := range m.all() {
		s := w.state()
		same := func(c *catalog.Catalog) bool { return c.Identity.Is(s.cat.Identity) }
		if s.active && s.err == nil && w.db.Every == 0 && !slices.ContainsFunc(catalogs, same) {
			catalogs = append(catalogs, s.cat)
		}
	}
	facts := status.Survey(ctx, catalogs, status.Options{Store: m.node.Sequences, StoreID: m.node.Renewer.Store, SeqwireURL: m.node.URL, Filter: m.cfg.Filter})
	for _, db := range facts.Databases {
		db.Managed = true
	}
	for _, note := range findings.OldOverlaps(facts) {
		if !told[note] {
			told[note] = true
			m.cfg.Log.Warn(note)
		}
	}
	found := slices.DeleteFunc(findings.Judge(facts), func(f findings.Finding) bool { return slices.Contains(seenAtEachLook, f.Kind) })
	m.mu.Lock()
	defer m.mu.Unlock()
	m.surveyed = found
}

// seenAtEachLook are the kinds of which a survey's findings would be out of date.
var seenAtEachLook = []findings.Kind{
	findings.SickNode, findings.Unreadable, findings.RangeLow, findings.RangesOverlap, findings.Rewound,
	findings.BoundsLifted, findings.NotShared, findings.Cycles, findings.WorkerLow,
}
