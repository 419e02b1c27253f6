package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/sequence/keyed"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/store"
)

// rollCallWait is how long a recovery waits for live nodes to answer. A node that
// has died stops counting as live long before that.
const rollCallWait = time.Minute

// Request is what an admin asks of a recovery. It travels as JSON.
type Request struct {
	Gap uint64 `json:"gap"`

	// KeyGap is Gap for each key of a keyed sequence. It is apart from Gap because
	// those numbers are meant to have no gaps.
	KeyGap *uint64 `json:"key_gap"`

	Keys   []Keys `json:"keys"`
	Force  bool   `json:"force"`
	DryRun bool   `json:"dry_run"`
}

// Keys are the least and the greatest value of a sequence that tables hold.
type Keys struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	Low    int64  `json:"low"`
	High   int64  `json:"high"`
}

// Report is what a recovery found and did. It travels as JSON.
type Report struct {
	Stop  string `json:"stop"` // its reason; empty if there was none
	Nodes []Peer `json:"nodes"`
	Moves []Move `json:"moves"`

	// UncoveredKeyed are the keyed sequences, if evidence may be missing and the
	// request has no KeyGap.
	UncoveredKeyed []string `json:"uncovered_keyed"`

	// Done is false for a dry run, when a node is missing and Force is not set, and
	// when there is any UncoveredKeyed.
	Done bool `json:"done"`

	// Lagging are the nodes that have not acknowledged the recovery.
	Lagging []string `json:"lagging"`
}

// Peer is a node that may have evidence.
type Peer struct {
	ID      string    `json:"id"` // of its data directory; empty if its release keeps no evidence
	Address string    `json:"address"`
	Host    string    `json:"host"`
	Seen    time.Time `json:"seen,omitzero"` // its last write that the store has
	Heard   bool      `json:"heard"`
}

// Move is what a recovery does to one sequence, beyond the nodes' own repairs.
type Move struct {
	Sequence  string `json:"sequence"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	Exhausted bool   `json:"exhausted"`
	Problem   string `json:"problem"`
}

// Missing counts the nodes that have not been heard from.
func (r Report) Missing() (missing int) {
	for _, p := range r.Nodes {
		if !p.Heard {
			missing++
		}
	}
	return missing
}

// Recover moves every sequence past the evidence, the keys and the gap, and lifts
// the stop. It also works when there is none, as after a restore that no node
// has evidence of.
func (n *Node) Recover(ctx context.Context, req Request) (Report, error) {
	if err := n.recovering.Acquire(ctx, 1); err != nil {
		return Report{}, err
	}
	defer n.recovering.Release(1)
	stop, peers, err := n.callRoll(ctx)
	if err != nil {
		return Report{}, err
	}
	report := Report{Nodes: peers}
	if stop.Stands() {
		report.Stop = stop.Reason
	}
	if err := n.cfg.Registry.Sync(ctx); err != nil {
		return report, err
	}
	// With no stop, a gap or keys show that the admin knows of a loss that no node does.
	if req.KeyGap == nil && (report.Missing() > 0 || !stop.Stands() && (req.Gap > 0 || len(req.Keys) > 0)) {
		for _, s := range n.keyedSequences() {
			report.UncoveredKeyed = append(report.UncoveredKeyed, s.Info().Name.String())
		}
	}
	if refused := report.Missing() > 0 && !req.Force || len(report.UncoveredKeyed) > 0; refused && !req.DryRun {
		return report, nil
	}
	report.Moves, err = n.move(ctx, req)
	if err != nil || req.DryRun {
		return report, err
	}

	for _, p := range peers {
		if !p.Heard && p.ID != "" {
			err = errors.Join(err, n.cfg.Witness.Excuse(ctx, p.ID))
		}
	}
	if err == nil {
		err = n.cfg.Witness.Lift(ctx, stop)
	}
	if errors.Is(err, store.ErrConflict) {
		return report, errors.New("a stop was raised or lifted in the meantime; run the recovery again")
	}
	if err != nil {
		return report, err
	}
	n.cfg.Log.Warn("an admin has recovered the store", "gap", req.Gap, "missing_nodes", report.Missing())
	report.Done = true
	if _, err := n.check(ctx); err != nil || n.cfg.Cluster == nil {
		return report, err
	}
	report.Lagging, err = n.cfg.Cluster.BroadcastEverything(ctx)
	return report, err
}

func (n *Node) keyedSequences() (found []*registry.Sequence) {
	for _, s := range n.cfg.Registry.Sequences() {
		if s.Spec().Kind == kind.Keyed {
			found = append(found, s)
		}
	}
	return found
}

// skipKeys moves every key of every keyed sequence on by the request's KeyGap.
func (n *Node) skipKeys(ctx context.Context, req Request) (moves []Move, _ error) {
	if req.KeyGap == nil || *req.KeyGap == 0 {
		return nil, nil
	}
	gap := int64(min(*req.KeyGap, math.MaxInt64))
	for _, s := range n.keyedSequences() {
		name := s.Info().Name.String()
		if !req.DryRun {
			if err := s.ManageKeys(ctx, func(c *keyed.Counters) error { return c.Skip(ctx, gap) }); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		moves = append(moves, Move{Sequence: name, Problem: fmt.Sprintf("each key in the store skips %d numbers, and any other starts at 1", gap)})
	}
	return moves, nil
}

func (n *Node) move(ctx context.Context, req Request) ([]Move, error) {
	keys := make(map[registry.Name]registry.Keys, len(req.Keys))
	for _, k := range req.Keys {
		name := registry.Name{Schema: k.Schema, Name: k.Name}
		s := n.cfg.Registry.Find(name)
		if s == nil {
			continue // it was dropped since the command looked
		}
		if other, ok := keys[name]; ok {
			k.Low, k.High = min(k.Low, other.Low), max(k.High, other.High)
		}
		keys[name] = registry.Keys{Low: k.Low, High: k.High}
		if s.Spec().Kind == kind.Snowflake {
			if parts, err := n.cfg.Snowflakes.Layout().Decompose(k.High); err == nil && time.Until(parts.Time) > 0 {
				return nil, fmt.Errorf("%s has a key from %s, which this node's clock has not reached; correct the clock, or recover after that time",
					name, parts.Time.UTC().Format(time.RFC3339))
			}
		}
	}
	moves, err := n.skipKeys(ctx, req)
	if err != nil {
		return nil, err
	}
	moved, err := n.cfg.Registry.Resume(ctx, keys, req.Gap, req.DryRun)
	for _, m := range moved {
		moves = append(moves, Move{m.Name.String(), m.From, m.To, m.Exhausted, m.Problem})
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return moves, err
}

// callRoll has every live node check the store, and says which nodes have.
func (n *Node) callRoll(ctx context.Context) (evidence.Stop, []Peer, error) {
	for deadline := time.Now().Add(rollCallWait); ; {
		var lagging []string
		var reports []cluster.Info
		var err error
		if n.cfg.Cluster != nil {
			lagging, err = n.cfg.Cluster.BroadcastEverything(ctx)
			if err == nil {
				reports, err = n.cfg.Cluster.Nodes(ctx)
			}
		}
		if err != nil {
			return evidence.Stop{}, nil, err
		}
		v, err := n.check(ctx)
		if err != nil {
			return v.Stop, nil, err
		}
		nodes, err := n.cfg.Witness.Nodes(ctx)
		if err != nil {
			return v.Stop, nil, err
		}
		peers, awaited := roll(v.Stop, n.cfg.Witness.ID(), nodes, reports, len(lagging) == 0)
		if !awaited || time.Now().After(deadline) || !bell.Sleep(ctx, 100*time.Millisecond, nil) {
			return v.Stop, peers, ctx.Err()
		}
	}
}

// roll lists the known nodes, and reports whether one that seems alive has yet to
// answer. During a stop, a node has answered when its evidence is in the store.
// Without one, the live nodes have if all of them acknowledged the call.
func roll(stop evidence.Stop, self string, nodes []evidence.Node, reports []cluster.Info, acknowledged bool) (peers []Peer, awaited bool) {
	for _, node := range nodes {
		live := slices.ContainsFunc(reports, func(r cluster.Info) bool { return r.Live && r.Directory == node.ID })
		heard := node.ID == self || live && acknowledged
		if stop.Stands() {
			heard = node.Heard == stop.ID
		}
		if heard || live || !node.Excused {
			peers = append(peers, Peer{node.ID, node.Address, node.Host, node.Updated, heard})
			awaited = awaited || live && !heard
		}
	}
	// A report without a directory is of a release that keeps no evidence, unless
	// the node at that address has been upgraded since.
	for _, r := range reports {
		if r.Directory == "" && !slices.ContainsFunc(peers, func(p Peer) bool { return p.Address == r.Address && p.Host == r.Host }) {
			peers = append(peers, Peer{Address: r.Address, Host: r.Host, Seen: r.Reported})
		}
	}
	slices.SortFunc(peers, func(a, b Peer) int { return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Address, b.Address)) })
	return peers, awaited
}
