package web

import (
	"context"
	"sync"
	"time"
)

type nodeRow struct {
	Address      string  `json:"address"`
	Host         string  `json:"host"`
	Workers      []int   `json:"workers"`
	Reported     string  `json:"reported"`
	DriftSeconds float64 `json:"driftSeconds"`
	Drifted      bool    `json:"drifted"`
	Live         bool    `json:"live"`
	Self         bool    `json:"self"`
}

// peers is the latest list of nodes, which every open page shares so that pages
// put no load on the store.
type peers struct {
	mu    sync.Mutex
	until time.Time
	rows  []nodeRow
	err   error
}

// nodes returns the nodes as last seen, and why that is stale if it is.
func (s *Server) nodes() (rows []nodeRow, failure string) {
	p := &s.peers
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.until) {
		ctx, cancel := context.WithTimeout(s.lifetime, peersTimeout)
		defer cancel()
		nodes, err := s.cfg.Cluster.Nodes(ctx)
		p.err, p.until = err, time.Now().Add(peersInterval)
		if err == nil {
			p.rows = make([]nodeRow, len(nodes))
			for i, n := range nodes {
				p.rows[i] = nodeRow{
					n.Address, n.Host, n.Workers, n.Reported.UTC().Format(time.TimeOnly + " UTC"), n.Drift.Seconds(), n.Drifted, n.Live, n.Self,
				}
			}
		}
	}
	return p.rows, errorText(p.err)
}
