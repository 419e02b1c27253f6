package proxy

import (
	"errors"
	"math"
	"unsafe"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sql/budget"
)

var errUpstreamWrite = errors.New("write to upstream failed")

// front is the half of a session that reads the client, and forwards or answers
// each message. Its fields belong to one goroutine at a time.
type front struct {
	*session
	database    string
	since18     bool // upstream is PostgreSQL 18 or later
	replication bool // such a connection speaks more than SQL, so it is only relayed

	answers []byte // for the client; they precede any reply to what is staged
	failure error  // ends the front once the message in hand is dealt with

	unfinished int  // bytes still to come of a message being streamed
	partial    bool // part of a message waits in the transport's buffer
	pause      bool // the next message depends on whether a COPY has begun
	copying    bool // the client is sending COPY data
	gone       bool // the client has hung up, so the rest is forwarded without waiting

	executing bool   // a statement has been sent to run, and is not known to have finished
	ownBatch  uint64 // 1 more than the last batch that had a statement of the proxy's own

	inHand rewrite.Effects // of the Query for which upstream is being asked

	statements
	memory                  *budget.Account
	keptBytes, countedBytes int // by statements: at most now, and exactly when last counted

	facts  facts
	buffer []byte // scratch
}

func newFront(s *session) *front {
	f := &front{session: s, memory: s.proxy.cfg.Memory.Open()}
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
	if !f.partial || used > 0 {
		f.memory.Settle(f.keptBytes)
	}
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
	case 'Q', 'P':
		whole = size <= maxReadBytes && f.afford(readingBytes(min(len(data), end)))
	case 'B', 'D', 'E', 'C', 'S', 'H':
		whole = size <= maxBindBytes
	case 'X':
		f.leaving.Store(true)
	}
	if whole && len(data) < end || (kind == 'P' || kind == 'B') && len(data) < min(end, nameBytes) {
		return 0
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
		}
	}
	return len(m)
}

// streamed sends the header of a message that goes upstream unread.
func (f *front) streamed(header []byte, start wire.Fields) {
	switch header[0] {
	case 'Q':
		f.sendQuery(header, nil, unread)
	case 'P':
		f.pipe.Send(header, pipeline.Request{Result: f.enterPlain(start.String(), unread)})
	case 'B':
		f.sendBind(header, start.String(), start.String())
	case 'F', 'D', 'E', 'C', 'S':
		f.pipe.Send(header, pipeline.Request{})
		f.executing = true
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
	text    *prepared // nil if the proxy need not act on it
}

// unread is assumed of a statement that the proxy does not know.
var unread = run{effects: rewrite.Unknown}

// running accounts for a statement that has just been sent to run.
func (f *front) running(r run, edits *rewrite.Edits) {
	f.facts.after(r.effects)
	f.executing, f.pause = true, f.pause || r.effects.Any(rewrite.Copies)
	if r.effects.Any(rewrite.Deallocates) && r.text != nil {
		r.text.Deallocated(f.forget)
	}
	if edits != nil {
		f.proxy.count.rewritten.Add(1)
	} else {
		f.proxy.count.passThrough.Add(1)
	}
}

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
	f.executing = f.executing && s.Owed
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
