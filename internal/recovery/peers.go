package recovery

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/seqwire/seqwire/internal/bell"
	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/evidence"
)

const (
	// peerPrefix starts the key of the note of another data directory. A restored
	// store knows nothing of a node that joined after the backup, but its peers do.
	peerPrefix = "peer/"

	// joinSubject announces a new data directory.
	joinSubject = "evidence"
)

// Cluster is what a recovery needs of a [cluster.Node].
type Cluster interface {
	Nodes(ctx context.Context) ([]cluster.Info, error)
	Broadcast(ctx context.Context, subjects ...string) (lagging []string, err error)
	BroadcastEverything(ctx context.Context) (lagging []string, err error)
}

// announce introduces this node to the others, and then passes on news of stops.
// A broadcast that fails is retried by the cluster.
func (n *Node) announce(ctx context.Context) {
	for n.meetPeers(ctx, nil, true) != nil && bell.Sleep(ctx, checkInterval, nil) {
	}
	if n.cfg.Witness.IsNew() && ctx.Err() == nil {
		_, _ = n.cfg.Cluster.Broadcast(ctx, joinSubject)
	}
	for {
		select {
		case <-n.announceNow:
			_, _ = n.cfg.Cluster.BroadcastEverything(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// meetPeers notes the other data directories, if the news may be of one.
func (n *Node) meetPeers(ctx context.Context, subjects []string, everything bool) error {
	if !everything && !slices.Contains(subjects, joinSubject) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	nodes, err := n.cfg.Witness.Nodes(ctx)
	if err != nil {
		return err
	}
	n.peersMu.Lock()
	defer n.peersMu.Unlock()
	peers := make(map[string]evidence.Node, len(nodes))
	var notes []evidence.Note
	for _, node := range nodes {
		peer := evidence.Node{ID: node.ID, Address: node.Address, Host: node.Host, Excused: node.Excused}
		if peer != n.peers[peer.ID] && peer.ID != n.cfg.Witness.ID() {
			value, _ := json.Marshal(peer) // strings and numbers
			notes = append(notes, evidence.Note{Key: peerPrefix + peer.ID, Value: value})
		}
		peers[peer.ID] = peer
	}
	// A full disk must not keep this node from hearing of changes.
	if len(notes) == 0 || n.cfg.Witness.Jot(notes...) == nil {
		n.peers = peers
	}
	return nil
}
