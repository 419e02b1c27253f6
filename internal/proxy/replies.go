package proxy

import (
	"sync"
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

// request is a message that upstream owes a reply to.
type request struct {
	kind    byte // the message's type
	hidden  bool // ours: the client sees nothing of it but an error
	effects sqltext.Effects

	form  *form   // the text it runs, if that is not the client's
	entry *entry  // the prepared statement that it makes, closes or describes
	call  *hidden // where the result of a hidden statement goes
}

// syncs reports whether the reply ends with ReadyForQuery.
func (r *request) syncs() bool { return r.kind == 'S' || r.kind == 'Q' || r.kind == 'F' }

// fate is what came of a request. The back sets it and the front reads it.
type fate struct{ atomic.Uint32 }

const (
	pending = iota
	succeeded
	failed
	skipped // discarded by upstream after an earlier error
)

// hidden is a statement of the proxy's own.
type hidden struct {
	fate fate
	row  []byte // the body of its DataRow, once it has succeeded

	report *sqlerr.Error // sent in place of upstream's error
	quiet  bool          // its error is no concern of the client's
}

// state is upstream's, as of the last reply read.
type state struct {
	status   byte // of the last ReadyForQuery
	inBlock  bool // within BEGIN for certain
	aborted  bool // only ROLLBACK will be accepted
	skipping bool // all is discarded until Sync
	copying  bool // COPY FROM STDIN is waiting for data

	changed sqltext.Effects // of the statements run since it was last idle
	endings uint64          // rises whenever portals may have been dropped
	drops   int             // DEALLOCATE and DISCARD statements completed
}

// usable reports whether upstream would run a statement now.
func (s *state) usable() bool { return !s.aborted && !s.skipping && !s.copying }

// replies is the queue of requests that upstream has yet to answer. The socket
// buffers bound it, since a request is added only as it is written.
type replies struct {
	mu      sync.Mutex
	settled sync.Cond
	queue   []request
	head    int
	stopped bool
	state
}

func (q *replies) init() {
	q.settled.L = &q.mu
	q.status = 'I'
}

// expect adds requests that are about to be written.
func (q *replies) expect(requests []request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.head > len(q.queue)/2 {
		n := copy(q.queue, q.queue[q.head:])
		clear(q.queue[n:])
		q.queue, q.head = q.queue[:n], 0
	}
	q.queue = append(q.queue, requests...)
	q.skip()
}

// wait returns once nothing is owed, or upstream wants COPY data.
func (q *replies) wait() state {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.first() != nil && !q.copying && !q.stopped {
		q.settled.Wait()
	}
	s := q.state
	s.skipping = s.skipping || q.stopped
	return s
}

// peek returns the state, and whether any reply is owed.
func (q *replies) peek() (s state, owed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state, q.first() != nil
}

// endCopy notes that the client has sent the last of its COPY data.
func (q *replies) endCopy() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.copying = false
}

func (q *replies) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	q.settled.Broadcast()
}

// The methods below need the lock held.

func (q *replies) first() *request {
	if q.head == len(q.queue) {
		return nil
	}
	return &q.queue[q.head]
}

// finish removes the first request.
func (q *replies) finish(outcome uint32) {
	r := q.first()
	if r == nil {
		return
	}
	if r.call != nil && (r.syncs() || r.kind == 'E' || outcome != succeeded) {
		r.call.fate.CompareAndSwap(pending, outcome)
	}
	if r.entry != nil && r.kind != 'D' {
		if outcome == succeeded {
			r.entry.previous = nil
		}
		r.entry.fate.Store(outcome)
	}
	*r = request{}
	q.head++
}

// skip drops the requests that upstream is discarding.
func (q *replies) skip() {
	for r := q.first(); q.skipping && r != nil; r = q.first() {
		if r.kind == 'S' {
			q.skipping = false
			return
		}
		q.finish(skipped)
	}
}
