package manage

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// look reads the catalog and the positions, and brings what is tracked up to date.
func (w *watcher) look(ctx context.Context) error {
	began := time.Now()
	cat, err := w.db.Look(ctx)
	if err != nil {
		return err
	}
	wanted := w.wanted(cat)
	var oids []uint32
	for _, n := range wanted {
		if n.Mine && !n.Cycle {
			oids = append(oids, n.OID)
		}
	}
	positions, err := w.db.Glance(ctx, oids)
	if err != nil {
		return err
	}
	renames := w.manager.renames.Load()
	renamed := w.renamed(cat)
	directory := sync.OnceValues(func() (*delegate.Directory, error) { return w.readDirectory(ctx, cat) })
	all, byShared := make(map[uint32]*tracked, len(wanted)), map[sequence.Name][]*tracked{}
	for _, n := range wanted {
		t, err := w.follow(cat, n, renamed || renames != w.renames, directory)
		if err != nil {
			return err
		}
		all[n.OID], byShared[t.shared] = t, append(byShared[t.shared], t)
	}
	claim := w.claim(cat.Identity)
	w.update(func(s *state) {
		if s.claim != claim || s.err != nil {
			s.claim, s.unclaimedSince = claim, time.Now()
		}
		if renamed { // under mu, so that whoever sees it read sees the count too
			w.manager.renames.Add(1)
			renames++
		}
		s.read, s.cat, s.seen, w.tracked, w.byShared = true, cat, began, all, byShared
		for _, n := range wanted {
			t := all[n.OID]
			glimpse, unlocked := positions[n.OID]
			if glimpse.Last != nil {
				n.Last, n.Called = *glimpse.Last, true
			}
			if unlocked && t.loads.detect(n, glimpse.Inserted, began) {
				t.stale = true
			}
			t.observe(n, began)
		}
	})
	w.renames = renames
	if cat.ReadOnly {
		return errReadOnly
	}
	return nil
}

// claim names a database, and what this manager does for it. A manager that logs in as
// another role, or picks other sequences, does other work.
func (w *watcher) claim(db holders.Database) string {
	who := fmt.Sprint(db.ID, " ", db.Started)
	if w.db.Every > 0 { // it starts afresh whenever a node wakes it
		who = w.url
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %t %q", who, w.user, w.db.Delegates, w.manager.cfg.Filter))
	return hex.EncodeToString(sum[:8])
}

// renamed reports whether the sequences' names or columns differ from the last look's.
func (w *watcher) renamed(cat *catalog.Catalog) bool {
	old := w.state().cat
	return old == nil || !slices.EqualFunc(old.Sequences, cat.Sequences, func(a, b catalog.Native) bool { return a.Name == b.Name && a.Feeds == b.Feeds })
}

func (w *watcher) readDirectory(ctx context.Context, cat *catalog.Catalog) (*delegate.Directory, error) {
	d, err := delegate.ReadDirectory(ctx, w.manager.node.Sequences)
	d.Link("", cat)
	for _, o := range w.manager.all() {
		if theirs := o.state().cat; o != w && theirs != nil && o.db.Delegates {
			d.Link("", theirs)
		}
	}
	return d, err
}

// follow returns what tracks a sequence. It starts afresh if the sequence, or the
// one that it shares, may be another than before. Only the goroutine that looks
// changes which sequences are tracked, and their names.
func (w *watcher) follow(cat *catalog.Catalog, n catalog.Native, inDoubt bool, directory func() (*delegate.Directory, error)) (*tracked, error) {
	w.mu.Lock()
	old := w.tracked[n.OID]
	same := old != nil && old.name == n.Name && w.now.cat.Identity.Is(cat.Identity) && !errors.Is(old.err, delegate.ErrUnlisted)
	w.mu.Unlock()
	if same && !inDoubt && (old.lookupAt.IsZero() || time.Now().Before(old.lookupAt)) {
		return old, nil
	}
	d, err := directory()
	if err != nil {
		return nil, err
	}
	fresh := track(d, cat, n)
	if same && fresh.shared == old.shared && (fresh.nameErr == nil) == (old.nameErr == nil) {
		if !old.lookupAt.IsZero() {
			old.doubt()
		}
		return old, nil
	}
	return fresh, nil
}

// wanted leaves out the sequences that are not to be delegated. One that was
// delegated and then made to cycle stays, to be shown as failing.
func (w *watcher) wanted(cat *catalog.Catalog) (wanted []catalog.Native) {
	skipped := map[uint32]string{}
	for _, n := range cat.Sequences {
		reason := delegate.Unfit(n)
		switch {
		case !w.db.Delegates || !w.manager.cfg.Filter.Allows(n.Name):
		case reason == "" || n.Cycle && w.tracked[n.OID] != nil:
			wanted = append(wanted, n)
		default:
			skipped[n.OID] = reason
			if w.skipped[n.OID] != reason {
				w.log.Info("skipped a sequence, as "+reason, "sequence", n.Name.String())
			}
		}
	}
	w.skipped = skipped
	return wanted
}
