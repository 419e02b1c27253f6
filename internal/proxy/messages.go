package proxy

import (
	"encoding/binary"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
)

func (f *front) query(m []byte, fields wire.Fields) {
	sql := fields.String()
	if f.pipe.Unsynced() && f.wait().Skipping {
		f.pipe.Write(m) // upstream discards it, and still waits for a Sync
		return
	}
	r := unread
	if fields.Done() == nil {
		r = f.read(view(sql), nil, false)
	}
	var to form
	if r.effects.Any(rewrite.Calls) {
		f.inHand = r.effects
		defer func() { f.inHand = 0 }()
		if r.text.idQuery != nil && f.answerQuery(r.text) {
			return
		}
		to = f.reroute(r.text)
	}
	if to.edits != nil {
		m = f.encode('Q', to.sql)
	}
	f.sendQuery(m, to.edits, r)
}

// sendQuery sends a Query, or the header of one that is streamed.
func (f *front) sendQuery(m []byte, edits *rewrite.Edits, r run) {
	// Behind a statement of the proxy's own, a Query needs a Sync. If ours failed,
	// upstream discards all until one comes. If it ran, PostgreSQL 18 has opened an
	// implicit transaction block, which the Query does not end.
	needsSync := f.ownBatch == f.pipe.Batch()+1 && !r.effects.Any(rewrite.Copies)
	f.pipe.Send(m, pipeline.Request{Edits: edits, Unready: needsSync})
	if needsSync && f.since18 {
		// PostgreSQL 18 commits at a Sync only if some message has begun a command since the Query.
		f.parseOwn(nil, "")
		f.sendOwn(f.encode('C', "S"+ownName), nil)
	}
	if needsSync {
		f.pipe.Send([]byte(pipeline.Sync), pipeline.Request{})
	}
	f.unnamedPortal = portal{}
	if e := f.unnamed; e != nil && !e.reusable() {
		f.unnamed = nil
	}
	f.running(r, edits)
}

func (f *front) parse(m []byte, fields wire.Fields) {
	name, sql, declared := fields.String(), fields.String(), fields.Bytes(4*fields.Uint16())
	r := unread
	if fields.Done() == nil {
		r = f.read(view(sql), declared, true)
	}
	if r.text == nil {
		f.pipe.Send(m, pipeline.Request{Result: f.enterPlain(name, r)})
		return
	}
	e := &entry{run: r}
	if r.effects.Any(rewrite.Calls) {
		e.form = f.reroute(r.text)
	}
	if e.edits != nil {
		m = f.encodeParse(view(name), e.sql, declared)
	}
	f.pipe.Send(m, pipeline.Request{Edits: e.edits, Result: f.enter(name, e)})
}

// bind returns how much of m and what follows it has used, or 0 to wait for more.
func (f *front) bind(m []byte, fields wire.Fields, following []byte) (used int) {
	portalName, name := fields.String(), fields.String()
	if e := f.statement(name); e != nil && e.text != nil && e.text.idQuery != nil {
		use, complete := f.readPortalUse(view(portalName), following)
		if !complete {
			return 0
		}
		if a := readBind(e.text, fields); a != nil && use.executes && f.answerPortal(portalName, e.text, a, use) {
			return len(m) + use.bytes
		}
	}
	f.sendBind(m, portalName, name)
	return len(m)
}

// sendBind sends a Bind, or the header of one that is streamed.
func (f *front) sendBind(m, portalName, name []byte) {
	p := portal{run: unread, bound: true}
	if e := f.current(name); e != nil {
		p.run, p.edits = e.run, e.edits
	}
	f.pipe.Send(m, pipeline.Request{Edits: p.edits})
	f.setPortal(portalName, p)
}

func (f *front) describe(m []byte, fields wire.Fields) {
	var r pipeline.Request
	switch what, name := fields.Byte(), fields.String(); {
	case fields.Done() != nil:
	case what == 'P':
		f.portal(name)
	case what == 'S':
		if e := f.current(name); e != nil {
			r.Edits = e.edits
		}
	}
	f.pipe.Send(m, r)
}

func (f *front) execute(m []byte, fields wire.Fields) {
	p := f.portal(fields.String())
	f.pipe.Send(m, pipeline.Request{Edits: p.edits})
	f.running(p.run, p.edits)
}

func (f *front) close(m []byte, fields wire.Fields) {
	var r pipeline.Request
	switch what, name := fields.Byte(), fields.String(); {
	case fields.Done() != nil:
	case what == 'P' && len(name) == 0:
		f.unnamedPortal = portal{}
	case what == 'P':
		delete(f.namedPortals, string(key(name)))
	case what == 'S' && f.latest(name) != nil:
		r.Result = f.enter(name, &entry{closed: true})
	}
	f.pipe.Send(m, r)
}

func (f *front) sync(m []byte) {
	if !f.pipe.Unsynced() && len(m) == wire.HeaderBytes {
		// If upstream has seen none of this batch, it has nothing to commit.
		if s := f.pipe.State(); !s.Owed {
			if s.Status == 'I' {
				f.unnamedPortal.finished = nil
			}
			f.answers = wire.AppendReady(f.answers, s.Status)
			return
		}
	}
	f.pipe.Send(m, pipeline.Request{})
}

// encode returns a message made of strings. It is valid until the next is encoded.
func (f *front) encode(kind byte, texts ...string) []byte {
	m, start := wire.Begin(pipeline.Reuse(f.buffer), kind)
	for _, text := range texts {
		m = append(append(m, text...), 0)
	}
	f.buffer = wire.End(m, start)
	return f.buffer
}

// encodeParse is given the parameters' types as the message has them.
func (f *front) encodeParse(name, sql string, types []byte) []byte {
	f.buffer = framed(append(binary.BigEndian.AppendUint16(f.encode('P', name, sql), uint16(len(types)/4)), types...))
	return f.buffer
}

func (f *front) encodeExecute(portal string, limit uint32) []byte {
	return framed(binary.BigEndian.AppendUint32(f.encode('E', portal), limit))
}

// framed corrects the length of a message that has been added to.
func framed(m []byte) []byte { return wire.End(m, 1) }
