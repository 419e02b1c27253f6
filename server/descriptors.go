package server

import (
	"math"
	"syscall"

	"github.com/seqwire/seqwire/internal/web"
)

// ownDescriptors is what the node keeps back for its store, files, listeners
// and event loops, which take about 40 at the most.
const ownDescriptors = 64

// room is how many connections of each kind the process has descriptors for.
type room struct {
	descriptors             int
	clients, arrivals, http int
}

// descriptorLimit returns how many files the process may have open. Go has
// already raised the soft limit to the hard one.
func descriptorLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}

// divideDescriptors divides descriptors so that no number of connections can leave the
// node without any, and a client too many can still be told so.
func divideDescriptors(descriptors int, cfg *Config) room {
	left := descriptors - min(ownDescriptors, descriptors/2)
	r := room{descriptors: descriptors, arrivals: min(maxArrivals, max(left/8, 1))}
	if cfg.HTTP != "" {
		r.http = min(web.MaxConnections, max(left/8, 1))
	}
	left -= r.arrivals + r.http
	if cfg.Upstream != "" {
		left /= 2 // a relayed client has a connection to upstream too
	}
	r.clients = min(cfg.MaxConnections, max(left, 1))
	return r
}

// measureRoom returns the room that there is now, and warns if it has come to
// differ from before and is too little.
func (s *Server) measureRoom(before room) room {
	r := divideDescriptors(descriptorLimit(), &s.cfg)
	if r != before && r.clients < s.cfg.MaxConnections {
		s.log.Warn("the limit on open files lowers --max-connections; raise it with ulimit -n or LimitNOFILE",
			"open_files", r.descriptors, "max_connections", r.clients, "wanted", s.cfg.MaxConnections)
	}
	return r
}
