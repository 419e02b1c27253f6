package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

const reportPrefix = "cluster/node/"

// report is the record that a node keeps of itself.
type report struct {
	Format  int       `json:"format"`
	ID      string    `json:"id"`
	Address string    `json:"address"`
	Host    string    `json:"host"`
	Time    time.Time `json:"time"`

	Directory string `json:"directory,omitempty"`

	Workers []int     `json:"workers,omitempty"`
	Holder  string    `json:"holder,omitempty"`
	Ceiling time.Time `json:"ceiling,omitzero"`

	// Beat is the last one the node saw, and Applied the last change it handled.
	Beat    int64 `json:"beat"`
	Applied int64 `json:"applied"`

	Sighting    sighting `json:"sighting,omitzero"`
	DriftMillis int64    `json:"drift_ms"`
	Drifted     bool     `json:"drifted,omitempty"`

	// These are set by listPeers.
	version store.Version
	live    bool
	expired bool // due for removal
}

func (r report) info() Info {
	return Info{
		ID: r.ID, Address: r.Address, Host: r.Host, Directory: r.Directory, Workers: r.Workers, Reported: r.Time, Ceiling: r.Ceiling,
		Drift: time.Duration(r.DriftMillis) * time.Millisecond, Drifted: r.Drifted, Live: r.live,
	}
}

// seat is what only one process at a time can have.
type seat struct{ directory, host, address string }

func (r report) seat() seat { return seat{r.Directory, r.Host, r.Address} }

// name tells a person which node this is.
func (r report) name() string {
	name := fmt.Sprintf("%s (host %s, node %s", r.Address, r.Host, r.ID)
	if len(r.Workers) > 0 {
		name += fmt.Sprintf(", worker %d", r.Workers[0])
	}
	return name + ")"
}

// listPeers returns the reports of the other nodes, in the order of their IDs.
func (n *Node) listPeers(ctx context.Context, b board) ([]report, error) {
	records, err := n.cfg.Store.List(ctx, reportPrefix)
	if err != nil {
		return nil, err
	}
	var reports []report
	newest, latestPulse := map[string]report{}, map[seat]int64{}
	for _, record := range records {
		var r report
		err := json.Unmarshal(record.Value, &r)
		if r.Format > recordFormat {
			return nil, fmt.Errorf("record %s %w", record.Key, errNewerFormat)
		}
		r.ID, r.version = strings.TrimPrefix(record.Key, reportPrefix), record.Version
		// A damaged report is removed, and written again if its node is alive. So
		// is one from far in the future, which belongs to an earlier board.
		r.expired = err != nil || r.Format != recordFormat || max(b.Beat-r.Beat, r.Beat-b.Beat) > removeBeats
		r.live = !r.expired && b.Beat-r.Beat <= liveBeats
		if r.Holder != "" && r.Sighting.Pulse >= newest[r.Holder].Sighting.Pulse {
			newest[r.Holder] = r
		}
		latestPulse[r.seat()] = max(latestPulse[r.seat()], r.Sighting.Pulse)
		reports = append(reports, r)
	}
	for i, r := range reports {
		// Two reports with one holder name come from one data directory. The newer
		// process has locked that directory, so the older one is dead.
		if r.Holder != "" && r.Sighting.Pulse < newest[r.Holder].Sighting.Pulse {
			reports[i].live, reports[i].expired = false, true
		}
		// A process is also dead if a later one has the same directory and address. This
		// matters because a restored store brings back the reports of stopped processes.
		if r.Directory != "" && r.Sighting.Pulse < latestPulse[r.seat()] {
			reports[i].live, reports[i].expired = false, true
		}
	}
	return slices.DeleteFunc(reports, func(r report) bool { return r.ID == n.id }), nil
}

func livePeers(peers []report) []report {
	return slices.DeleteFunc(slices.Clone(peers), func(r report) bool { return !r.live })
}

// remove deletes reports, except those that have been written again.
func (n *Node) remove(ctx context.Context, reports []report) {
	for _, r := range reports[:min(len(reports), maxRemovals)] {
		// If this fails, a later survey finds the report again.
		if err := n.cfg.Store.Delete(ctx, reportPrefix+r.ID, r.version); err == nil {
			n.cfg.Log.Info("removed the report of a node that has gone", "node", r.name())
		}
	}
}

// writeReport writes this node's report if it has news, or is due.
func (n *Node) writeReport(ctx context.Context) error {
	p, r, now := &n.poller, n.report(), n.monotonic()
	r.Beat = p.board.Beat
	if last := p.reported; last.version != 0 && now-p.reportedAt < lateReport &&
		r.Sighting.Pulse == last.Sighting.Pulse && r.Applied == last.Applied &&
		r.Drifted == last.Drifted && slices.Equal(r.Workers, last.Workers) {
		return nil
	}
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	key := reportPrefix + n.id
	r.version, err = storekit.Put(ctx, n.cfg.Store, key, value, p.reported.version)
	for errors.Is(err, store.ErrConflict) {
		// The report was removed, or a write that seemed to fail has landed.
		var current store.Record
		current, err = n.cfg.Store.Get(ctx, key)
		if err == nil || errors.Is(err, store.ErrNotFound) {
			r.version, err = storekit.Put(ctx, n.cfg.Store, key, value, current.Version)
		}
	}
	if err == nil {
		p.reported, p.reportedAt = r, now
	}
	return err
}
