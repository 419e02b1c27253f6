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
	var form *rewrite.Form
	deposited := false
	if p := r.text; p != nil {
		f.inHand = r.effects
		defer func() { f.inHand = 0 }()
		if p.idQuery != nil && f.answerQuery(p) {
			return
		}
		form = f.reroute(p)
		f.refreshNamed(p.Text)
		deposited = f.deposit(p, form, draws{})
	}
	if form != nil {
		m = f.encode('Q', form.SQL)
	}
	f.sendQuery(m, form, r)
	f.count(r, form, deposited)
}

// sendQuery sends a Query, or the header of one that is streamed.
func (f *front) sendQuery(m []byte, form *rewrite.Form, r run) {
	// Behind a statement of the proxy's own, a Query needs a Sync. If ours failed,
	// upstream discards all until one comes. If it ran, PostgreSQL 18 has opened an
	// implicit transaction block, which the Query does not end.
	needsSync := f.ownBatch == f.pipe.Batch()+1 && !r.effects.Any(rewrite.Copies)
	f.pipe.Send(m, pipeline.Request{Form: form, Unready: needsSync})
	if needsSync && f.since18 {
		// PostgreSQL 18 commits at a Sync only if some message has begun a command since the Query.
		f.parseOwn(nil, "", nil)
		f.sendOwn(f.encode('C', "S"+ownName), nil)
	}
	if needsSync {
		f.pipe.Send([]byte(pipeline.Sync), pipeline.Request{})
	}
	f.unnamedPortal = portal{}
	if e := f.unnamed; e != nil && !e.reusable() {
		f.unnamed = nil
	}
	f.running(r)
}

func (f *front) parse(m []byte, fields wire.Fields) {
	name, sql, declared := fields.String(), fields.String(), fields.Bytes(4*fields.Uint16())
	r := unread
	if fields.Done() == nil {
		r = f.read(view(sql), declared, true)
	}
	p := r.text
	if p == nil {
		f.pipe.Send(m, pipeline.Request{Result: f.enterPlain(name, r)})
		return
	}
	e := &entry{run: r, form: f.reroute(p)}
	if e.form != nil {
		m = f.encodeParse(view(name), e.form.SQL, p.types(e.form))
	}
	f.pipe.Send(m, pipeline.Request{Form: e.form, Result: f.enter(name, e)})
}

// bind returns how much of m and what follows it has used, or 0 to wait for more.
func (f *front) bind(m []byte, fields wire.Fields, following []byte) (used int) {
	portalName, name := fields.String(), fields.String()
	var query draws
	if e := f.statement(name); e != nil && e.text != nil && e.text.idQuery != nil {
		use, complete := f.readPortalUse(view(portalName), following)
		if !complete {
			return 0
		}
		if a := readBind(e.text, fields); a != nil {
			// A named portal must be bound upstream anyway, so upstream runs it if it can.
			local := len(portalName) == 0 || e.form != nil && e.form == e.text.standIn
			if local && use.executes && f.answerPortal(portalName, e.text, a, use) {
				return len(m) + use.bytes
			}
			query = a.draws
		}
	}
	f.sendBind(m, portalName, name, query)
	return len(m)
}

// sendBind sends a Bind, or the header of one that is streamed.
func (f *front) sendBind(m, portalName, name []byte, query draws) {
	p := portal{run: unread}
	if e := f.current(name); e != nil {
		p = portal{run: e.run, form: e.form, left: query}
	}
	p.bound = true
	f.pipe.Send(m, pipeline.Request{Form: p.form})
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
			r.Form = e.form
		}
	}
	f.pipe.Send(m, r)
}

func (f *front) execute(m []byte, fields wire.Fields) {
	name, limit := fields.String(), int64(fields.Int32())
	p, deposited := f.portal(name), false
	if p.text != nil && (!p.started || p.left.rows > 0) {
		f.refreshNamed(p.text.Text)
		query := p.left
		if limit > 0 {
			query.rows = min(query.rows, limit)
		}
		deposited = f.deposit(p.text, p.form, query)
		p.started, p.left.rows = true, p.left.rows-query.rows
		f.setPortal(name, p)
	}
	f.pipe.Send(m, pipeline.Request{Form: p.form})
	chain := f.chain
	f.running(p.run)
	if deposited {
		f.chain = chain
	}
	f.count(p.run, p.form, deposited)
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

// count notes the path of a statement that has been sent to run.
func (f *front) count(r run, form *rewrite.Form, deposited bool) {
	switch c := &f.proxy.count; {
	case deposited:
		c.deposits.Add(1)
	case r.text != nil && f.wantsIDs(r.text, form):
		c.callbacks.Add(1)
	default:
		c.passThrough.Add(1)
	}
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
