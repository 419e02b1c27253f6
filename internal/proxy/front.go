package proxy

import (
	"errors"
	"hash/maphash"
	"math"
	"time"
	"unsafe"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
)

var errUpstreamWrite = errors.New("write to upstream failed")

// front is the half of a session that reads the client, and forwards or answers
// each message. Its fields belong to one goroutine at a time.
type front struct {
	*session
	login       string // the user, and the options that it connected with
	since18     bool   // upstream is PostgreSQL 18 or later
	replication bool   // such a connection speaks more than SQL, so it is only relayed

	answers []byte // for the client; they precede any reply to what is staged
	failure error  // ends the front once the message in hand is dealt with

	unfinished int  // bytes still to come of a message being streamed
	partial    bool // part of a message waits in the transport's buffer
	pause      bool // the next message depends on whether a COPY has begun
	copying    bool // the client is sending COPY data
	gone       bool // the client has hung up, so the rest is forwarded without waiting

	waiting  bool   // a statement that may wait for a lock is not known to have finished
	chain    chain  // unless all such are runs of one INSERT
	ownBatch uint64 // 1 more than the last batch that had a statement of the proxy's own

	inHand rewrite.Effects // of the Query for which upstream is being asked

	deposits int // made since counted
	counted  time.Time

	statements
	facts  facts
	scope  uint64  // stands for what the session has done to its search_path and role
	values []int64 // scratch
	buffer []byte  // scratch
}

func newFront(s *session, startup *wire.Startup) *front {
	f := &front{session: s, login: startup.Value("user") + "\x00" + startup.Value("options") + "\x00" + startup.Value("search_path")}
	f.named, f.namedPortals = map[string]*entry{}, map[string]portal{}
	return f
}

// idle reports whether the session could end now without the client losing work.
func (f *front) idle() bool {
	s := f.pipe.State()
	return !s.Owed && s.Status == 'I' && !f.pipe.Unsynced() && !f.partial && f.unfinished == 0
}

// feed deals with the whole messages in data, and returns their length.
func (f *front) feed(data []byte) (used int, err error) {
	if len(data) > flushBytes {
		f.client.Block() // there may be much to analyse
	}
	if f.waiting && !f.pipe.State().Owed {
		f.waiting = false
	}
	for f.failure == nil && used < len(data) {
		if f.unfinished > 0 {
			n := min(f.unfinished, len(data)-used)
			f.pipe.Write(data[used : used+n])
			f.unfinished, used = f.unfinished-n, used+n
			continue
		}
		n := f.message(data[used:])
		if n == 0 {
			break
		}
		used += n
		if f.pipe.Staged() > flushBytes || len(f.answers) > flushBytes {
			f.client.Block()
			f.flush()
		}
	}
	f.partial = used < len(data)
	f.flush()
	f.drain()
	return used, f.failure
}

// message deals with the message at the start of data, and returns how much it
// has used: 0 if too little has come, and only the header of one to be streamed.
func (f *front) message(data []byte) (used int) {
	if len(data) < wire.HeaderBytes {
		return 0
	}
	size, err := wire.BodyLength(data, math.MaxInt32)
	if err != nil {
		f.failure = err
		return 0
	}
	kind, end := data[0], wire.HeaderBytes+size
	whole := false
	switch kind {
	case 'Q', 'P', 'B', 'D', 'E', 'C', 'S', 'H':
		whole = size <= maxReadBytes
		if whole && len(data) < end || !whole && len(data) < nameBytes {
			return 0
		}
	case 'X':
		f.leaving.Store(true)
	}
	if f.pause {
		f.pause, f.copying = false, f.wait().Copying
	}
	switch {
	case f.replication:
		f.pipe.Write(data[:wire.HeaderBytes])
	case f.copying && f.stillCopying(kind):
		if whole && (kind == 'S' || kind == 'H') {
			return end
		}
		f.pipe.Write(data[:wire.HeaderBytes])
	case whole:
		return f.dispatch(data[:end], data[end:])
	default:
		f.streamed(data[:wire.HeaderBytes], wire.FieldsOf(data[wire.HeaderBytes:min(end, len(data))]))
	}
	f.unfinished = size
	return wire.HeaderBytes
}

// dispatch is message for a whole one, m. It may use some of what follows too.
func (f *front) dispatch(m, following []byte) (used int) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	switch m[0] {
	case 'Q':
		f.query(m, fields)
	case 'P':
		f.parse(m, fields)
	case 'B':
		return f.bind(m, fields, following)
	case 'D':
		f.describe(m, fields)
	case 'E':
		f.execute(m, fields)
	case 'C':
		f.close(m, fields)
	case 'S':
		f.sync(m)
	case 'H':
		if f.pipe.State().Owed {
			f.pipe.Write(m)
			f.mayWait()
		}
	}
	return len(m)
}

// streamed sends the header of a message that goes upstream unread.
func (f *front) streamed(header []byte, start wire.Fields) {
	defer f.mayWait()
	switch header[0] {
	case 'Q':
		f.sendQuery(header, nil, unread)
	case 'P':
		f.pipe.Send(header, pipeline.Request{Result: f.enterPlain(start.String(), unread)})
	case 'B':
		f.sendBind(header, start.String(), start.String(), draws{})
	case 'F', 'D', 'E', 'C', 'S':
		f.pipe.Send(header, pipeline.Request{})
	default:
		f.pipe.Write(header)
	}
}

// stillCopying follows a COPY FROM STDIN. Upstream ignores a Sync during one,
// unless the COPY has just failed. The proxy ignores it instead, so that it
// knows which are owed a reply.
func (f *front) stillCopying(kind byte) bool {
	switch kind {
	case 'd':
		return true
	case 'c', 'f':
		f.pipe.EndCopy()
		f.copying, f.pause = false, true
		return true
	}
	f.copying = f.pipe.State().Copying
	return f.copying
}

// run is what running a text does, as far as the proxy cares.
type run struct {
	effects rewrite.Effects
	scope   uint64    // the session's afterwards, if it has the effect Resolves
	text    *prepared // nil if the proxy need not act on it
}

// unread is assumed of a statement that the proxy does not know.
var unread = run{effects: rewrite.Unknown}

var scopeSeed = maphash.MakeSeed()

// running accounts for a statement that has just been sent to run.
func (f *front) running(r run) {
	f.facts.after(r.effects)
	f.pause = f.pause || r.effects.Any(rewrite.Copies)
	if r.effects.Any(rewrite.Waits | rewrite.Ends) {
		f.mayWait()
	}
	if r.effects.Any(rewrite.Resolves) {
		f.scope = r.scope
	}
	if r.effects.Any(rewrite.Defines) {
		f.database.epoch.Add(1)
		f.defining.Store(true)
	}
	if r.effects.Any(rewrite.Names) && r.text != nil {
		f.dropNamed(r.text.Text)
	}
}

// mayWait notes that upstream has been sent something that may wait for a lock.
func (f *front) mayWait() { f.waiting, f.chain = true, chain{} }

// wait returns once upstream has answered all that it was sent. Where it must, it
// sends Flush, which unlike Sync has no effect on the transaction. If the client
// hangs up it returns early, so that upstream learns of that in time.
func (f *front) wait() pipeline.State {
	s := f.pipe.State()
	if s.Owed && !f.gone {
		// PgBouncer gives its server away at a ReadyForQuery, even with half of the next batch on it.
		f.pipe.HoldBack(f.settle)
		if f.pipe.Unsynced() {
			f.pipe.Write([]byte(pipeline.Flush))
		}
		f.settle()
		s = f.pipe.State()
	}
	f.waiting = f.waiting && s.Owed
	return s
}

func (f *front) settle() {
	f.flush()
	f.client.Block()
	f.pipe.Wait(func() bool {
		f.gone = f.client.HungUp()
		return f.gone
	})
}

// flush writes all that is waiting, to the client first.
func (f *front) flush() {
	if len(f.answers) > 0 {
		f.writeAnswers()
	}
	if f.pipe.MidStatement() {
		f.mayWait() // a Parse or a Bind takes locks too
	}
	if out := f.pipe.Take(); len(out) > 0 && f.upstream.Write(out, f.client) != nil && f.failure == nil {
		f.failure = errUpstreamWrite
	}
	if f.ctx.Err() != nil {
		f.failure = errClosed
	}
}

func (f *front) writeAnswers() {
	f.lockWriting(f.client)
	defer f.writing.Unlock()
	if f.ctx.Err() != nil || f.client.Write(f.answers, f.client) != nil {
		f.failure = errClosed
	}
	f.answers = pipeline.Reuse(f.answers)
}

// view is b as a string, which must not outlive the message that b is in.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
