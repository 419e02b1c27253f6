package proxy

import (
	"errors"
	"math"
	"unsafe"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

var errUpstreamWrite = errors.New("write to upstream failed")

const (
	flushMessage = "H\x00\x00\x00\x04"
	syncMessage  = "S\x00\x00\x00\x04"
)

// front reads the client's messages, and forwards, rewrites or answers each.
// Its fields belong to one goroutine at a time.
type front struct {
	*session

	out      []byte    // for upstream
	requests []request // those in out
	answers  []byte    // for the client; they precede any reply to out
	failure  error     // ends the front once the message in hand is dealt with

	unfinished int  // bytes still to come of a message being streamed
	partial    bool // part of a message is waiting in the link's buffer

	// state is upstream's. It is current while settled, which means that
	// nothing has been sent since the last reply arrived.
	state   state
	settled bool

	batch    uint64 // counts the requests that end in ReadyForQuery
	unsynced bool   // upstream has had requests since the last of those
	drawing  bool   // a statement that may take IDs is not known to have finished
	pause    bool   // the next message depends on how the last statement went
	copying  bool   // the client is sending COPY data

	query simpleQuery
	statements
	portals
	facts  facts
	unsent unsent
	values []int64 // scratch
}

func newFront(s *session) *front {
	f := &front{session: s, settled: true, state: state{status: 'I'}}
	f.named = map[string]*entry{}
	f.texts = map[string]*prepared{}
	f.namedPortals = map[string]portal{}
	return f
}

// idle reports whether the session could end now without the client losing work.
func (f *front) idle() bool {
	s, owed := f.replies.peek()
	return !owed && s.status == 'I' && !f.unsynced && !f.partial && f.unfinished == 0
}

// Consume implements link.Consumer.
func (f *front) Consume(data []byte) (used int, err error) {
	if len(data) > flushBytes {
		f.client.Block() // there may be much to analyse
	}
	for f.failure == nil && used < len(data) {
		if f.unfinished > 0 {
			n := min(f.unfinished, len(data)-used)
			f.out = append(f.out, data[used:used+n]...)
			f.unfinished, used = f.unfinished-n, used+n
			continue
		}
		n, ok := f.message(data[used:])
		if !ok {
			break
		}
		if used += n; len(f.out) > flushBytes || len(f.answers) > flushBytes {
			f.client.Block()
			f.flush()
		}
	}
	f.partial = used < len(data)
	if f.flush(); f.failure == nil && f.proxy.draining.Load() && f.idle() {
		f.wakeFront()
	}
	return used, f.failure
}

// message deals with the message at the start of data, or reports that too
// little of it has come. It leaves a message it streams to Consume.
func (f *front) message(data []byte) (used int, ok bool) {
	if len(data) < wire.HeaderBytes {
		return 0, false
	}
	size, err := wire.BodyLength(data, math.MaxInt32)
	if err != nil {
		f.failure = err
		return 0, false
	}
	kind, end := data[0], wire.HeaderBytes+size
	whole := false
	switch kind {
	case 'Q', 'P', 'B', 'D', 'E', 'C', 'S', 'H':
		if whole = size <= maxReadBytes; whole && len(data) < end || !whole && len(data) < nameBytes {
			return 0, false
		}
	case 'X':
		f.leaving.Store(true)
	}
	if f.pause {
		f.resume()
	}
	switch {
	case f.replication:
	case f.copying && f.stillCopying(kind):
		if whole && (kind == 'S' || kind == 'H') {
			return end, true
		}
	case whole:
		f.dispatch(kind, data[:end])
		return end, true
	default:
		f.streamed(kind, data[wire.HeaderBytes:min(end, len(data))])
	}
	f.unfinished = end
	return 0, true
}

func (f *front) dispatch(kind byte, m []byte) {
	switch kind {
	case 'Q':
		f.simple(m)
	case 'P':
		f.parse(m)
	case 'B':
		f.bind(m)
	case 'D':
		f.describe(m)
	case 'E':
		f.execute(m)
	case 'C':
		f.close(m)
	case 'S':
		f.sync(m)
	case 'H':
		if !f.settled {
			f.out = append(f.out, m...)
		}
	}
}

// streamed accounts for a message that goes upstream unread, given its start.
func (f *front) streamed(kind byte, head []byte) {
	fields := wire.FieldsOf(head)
	switch kind {
	case 'Q':
		f.queryUnread()
	case 'P':
		f.parseUnread(fields.String())
	case 'B':
		f.bindUnread(fields.String(), fields.String())
	case 'F':
		f.expect(request{kind: kind, effects: sqltext.Opaque})
		f.running(sqltext.Opaque)
	case 'D', 'E', 'C', 'S':
		f.expect(request{kind: kind}) // upstream will refuse one this long
	}
}

// resume waits to learn what a COPY or a DEALLOCATE did.
func (f *front) resume() {
	f.pause = false
	s := f.settle()
	f.copying = s.copying
	f.applyDrops(s.drops)
}

// stillCopying follows a COPY FROM STDIN. Upstream ignores a Sync during one,
// unless the COPY has just failed. The proxy ignores it instead, so that it
// knows which are owed a reply.
func (f *front) stillCopying(kind byte) bool {
	switch kind {
	case 'd':
		return true
	case 'c', 'f':
		f.replies.endCopy()
		f.copying, f.pause = false, true
		return true
	}
	s, _ := f.replies.peek()
	f.copying = s.copying
	return f.copying
}

// expect notes a request whose message the caller adds to out.
func (f *front) expect(r request) {
	f.requests = append(f.requests, r)
	f.settled = false
	if f.unsynced = !r.syncs(); !f.unsynced {
		f.batch++
		if !r.hidden {
			f.facts.transactionMayEnd()
		}
	}
}

func (f *front) forward(m []byte, r request) {
	f.out = append(f.out, m...)
	f.expect(r)
}

// running accounts for a statement that has just been sent to run.
func (f *front) running(effects sqltext.Effects) {
	f.facts.after(effects)
	f.drawing = f.drawing || effects.Any(sqltext.Draws)
	f.pause = f.pause || effects.Any(sqltext.Copies)
}

// settle waits until upstream has answered all it was sent. Where it must, it
// sends Flush, which unlike Sync has no effect on the transaction.
func (f *front) settle() *state {
	if !f.settled {
		if f.unsynced {
			f.out = append(f.out, flushMessage...)
		}
		f.flush()
		if _, owed := f.replies.peek(); owed {
			f.client.Block()
		}
		f.state = f.replies.wait()
		f.settled, f.drawing = !f.state.copying, false
	}
	return &f.state
}

// flush writes all that is waiting, to the client first.
func (f *front) flush() {
	if len(f.answers) > 0 {
		f.lockWriting(f.client)
		err := f.client.Write(f.answers, f.client)
		f.writing.Unlock()
		if f.answers = reuse(f.answers); err != nil {
			f.end(errClosed)
			f.failure = errClosed
		}
	}
	if len(f.requests) > 0 {
		f.replies.expect(f.requests)
		clear(f.requests)
		f.requests = f.requests[:0]
	}
	if len(f.out) > 0 {
		err := f.upstream.Write(f.out, f.client)
		if f.out = reuse(f.out); err != nil && f.ctx.Err() == nil {
			f.failure = errUpstreamWrite
		}
	}
	if f.failure == nil && f.ctx.Err() != nil {
		f.failure = errClosed
	}
}

// reuse empties a buffer, and lets go of one that a large message grew.
func reuse(buf []byte) []byte {
	if cap(buf) > 8*flushBytes {
		return nil
	}
	return buf[:0]
}

// view is b as a string, which must not outlive the message that b is in.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
