package proxy

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/sqlparse"
)

// prepared is a client's text that the proxy may have to act on.
type prepared struct {
	rewrite.Text
	dialect  dialect
	declared []byte // the parameter types that Parse gave
	idQuery  *rewrite.IDQuery

	form    form // under the facts of this version
	version uint64
}

// form is a text with calls, as upstream is given it.
type form struct {
	sql   string
	edits *rewrite.Edits // nil if it is the client's own
}

// read finds what running a text does. Unless told to keep them, the result lasts
// only as long as sql and declared.
func (f *front) read(sql string, declared []byte, keep bool) run {
	d := f.currentDialect()
	if !d.readable(sql) {
		return unread
	}
	text := rewrite.Read(sql, d.options())
	if text.Effects.Any(rewrite.Begins) {
		f.beforeTransaction()
	}
	if !text.Effects.Any(rewrite.Calls | rewrite.Deallocates) {
		return run{effects: text.Effects}
	}
	if !f.afford(readingBytes(len(sql)) + rewritingBytes(&text)) {
		return unread
	}
	if text.Effects.Any(rewrite.Calls) && !f.facts.valid && dependsOnDialect(sql) {
		// Upstream may have yet to report a SET that changes how the text reads.
		f.inHand = text.Effects
		f.learn()
		f.inHand = 0
		if f.currentDialect() != d {
			return f.read(sql, declared, keep)
		}
	}
	p := &prepared{Text: text, dialect: d, declared: declared}
	if keep {
		p.SQL, p.declared = strings.Clone(sql), slices.Clone(declared)
	}
	if d.portable(sql) {
		var types []uint32
		for oid := range slices.Chunk(declared, 4) {
			types = append(types, binary.BigEndian.Uint32(oid))
		}
		p.idQuery = p.IDQuery(types)
	}
	return run{text.Effects, p}
}

// entry is what a statement's name means, provided that the Parse or Close
// which made it succeeds. Until that is known, the entry before it is kept.
// To lose an entry is safe: its statement then only passes through.
type entry struct {
	run
	form        // what upstream holds, if the text has calls
	absent bool // upstream holds nothing, as the proxy closed it to parse it again
	closed bool
	// outlived says that a local answer has dropped it, and upstream's with it.
	outlived bool

	result   pipeline.Result
	batch    uint64
	previous *entry
	depth    int // of that chain
}

// reusable reports whether it makes no odds if the Parse that replaces e is discarded.
func (e *entry) reusable() bool {
	return e.text == nil && !e.closed && !e.effects.Any(rewrite.Copies) && e.result.Outcome() == pipeline.Succeeded
}

// portal is one that the client has bound.
type portal struct {
	run
	edits *rewrite.Edits
	bound bool

	// local says that the proxy has replaced or dropped the unnamed portal, while
	// upstream still has its own. finished is the one that the proxy ran.
	local    bool
	finished *rewrite.IDQuery
	formats  string
	endings  uint64 // upstream's count at that time
}

// statements tracks the client's prepared statements and portals.
type statements struct {
	unnamed *entry
	named   map[string]*entry

	unnamedPortal portal
	namedPortals  map[string]portal
}

// key cuts a name to the bytes by which upstream tells names apart.
func key(name []byte) []byte { return name[:min(len(name), sqlparse.MaxNameBytes)] }

// latest returns a name's newest entry that is not known to have failed.
func (f *front) latest(name []byte) *entry {
	e := f.unnamed
	if len(name) > 0 {
		e = f.named[string(key(name))]
	}
	for ; e != nil; e = e.previous {
		switch outcome := e.result.Outcome(); {
		case outcome == pipeline.Succeeded:
			e.previous, e.depth = nil, 0
			return e
		case outcome == pipeline.Pending:
			return e
		case outcome == pipeline.Failed && len(name) == 0 && (e.previous == nil || !e.previous.absent):
			return nil // a Parse drops the unnamed statement before it can fail
		}
	}
	return nil
}

// statement returns what a name will mean to the next message, or nil.
func (f *front) statement(name []byte) *entry {
	e := f.latest(name)
	// Within one batch there is no need to know: if the Parse fails, upstream
	// discards what follows.
	if e != nil && !e.outlived && e.batch != f.pipe.Batch() && e.result.Outcome() == pipeline.Pending {
		f.wait()
		e = f.latest(name)
	}
	if e == nil || e.closed {
		return nil
	}
	return e
}

// enter gives a name a new entry, and returns where its message's outcome goes.
func (f *front) enter(name []byte, e *entry) *pipeline.Result {
	e.batch = f.pipe.Batch()
	if previous := f.latest(name); previous != nil && previous.depth < maxUnanswered {
		e.previous, e.depth = previous, previous.depth+1
	}
	switch room := f.keep(e.run); {
	case len(name) == 0:
		f.unnamed = e
	case room:
		f.named[string(key(name))] = e
	default:
		delete(f.named, string(key(name)))
	}
	return &e.result
}

// enterPlain tracks a statement that only passes through. The commonest case,
// one unnamed statement after another, allocates nothing.
func (f *front) enterPlain(name []byte, r run) *pipeline.Result {
	if e := f.unnamed; len(name) == 0 && e != nil && e.reusable() && !r.effects.Any(rewrite.Copies) {
		e.run = r
		return nil
	}
	return f.enter(name, &entry{run: r})
}

// current is statement for a message that upstream is about to get. A statement with
// calls is first parsed again, if an install or an uninstall has changed its form.
func (f *front) current(name []byte) *entry {
	if e := f.latest(name); e != nil && e.outlived {
		f.sendOwn(f.encode('C', "S"), nil)
	}
	e := f.statement(name)
	if e == nil || !e.effects.Any(rewrite.Calls) {
		return e
	}
	to := f.reroute(e.text)
	if !e.absent && to.sql == e.sql {
		return e
	}
	types := e.text.declared
	if !e.absent && f.facts.installed {
		// This fails as the client's Bind would if the result's type has changed,
		// and keeps the parameters' types as they were first inferred.
		var described pipeline.Result
		f.sendOwn(f.encode('D', "S"+string(name)), &described)
		if f.wait().Owed || len(described.Row) < 2 || described.Outcome() != pipeline.Succeeded {
			return e
		}
		types = described.Row[2:]
	}
	f.sendOwn(f.encode('C', "S"+string(name)), f.enter(name, &entry{run: e.run, absent: true}))
	e = &entry{run: e.run, form: to}
	f.pipe.Send(f.encodeParse(view(name), to.sql, types), pipeline.Request{Own: true, Result: f.enter(name, e)})
	return e
}

// forget drops a named statement, or all of them for "".
func (f *front) forget(name string) {
	if name == "" {
		clear(f.named)
	}
	delete(f.named, name)
}

func (f *front) setPortal(name []byte, p portal) {
	switch {
	case len(name) == 0:
		f.unnamedPortal = p
	case f.keep(p.run):
		f.namedPortals[string(key(name))] = p
	default:
		clear(f.namedPortals) // most have ended with their transactions
	}
}

// portal returns what an Execute or Describe names. After a local answer, it
// first leaves upstream's unnamed portal as that would have.
func (f *front) portal(name []byte) portal {
	p := f.unnamedPortal
	switch {
	case len(name) > 0:
		p = f.namedPortals[string(key(name))]
	case !p.local:
	case p.finished != nil && f.wait().Endings == p.endings:
		f.bindFinished("", p.finished, p.formats)
	default:
		f.sendOwn(f.encode('C', "P"), nil)
	}
	if !p.bound {
		p.run = unread
	}
	return p
}

// bindFinished gives upstream a portal like that of an ID query which has no rows left.
func (f *front) bindFinished(name string, q *rewrite.IDQuery, formats string) {
	f.parseOwn(nil, q.Empty())
	m := binary.BigEndian.AppendUint16(append(f.encode('B', name, ownName), 0, 0, 0, 0), uint16(len(formats)/2))
	f.sendOwn(framed(append(m, formats...)), nil)
	f.sendOwn(f.encode('C', "S"+ownName), nil)
}
