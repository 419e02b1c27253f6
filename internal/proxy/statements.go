package proxy

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/proxy/pipeline"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/sqlparse"
)

// prepared is a client's text that the proxy may have to act on.
type prepared struct {
	*rewrite.Text
	dialect  dialect
	declared []byte // the parameter types that Parse gave
	idQuery  *rewrite.IDQuery

	form    *rewrite.Form // under the facts of this version
	version uint64
	standIn *rewrite.Form // for an ID query, while upstream has no snowflake_id()

	hashed, hash string // see queryHash
}

// read classifies a text, and analyses it if the proxy may have to act on it. Unless
// told to keep them, the result lasts only as long as sql and declared.
func (f *front) read(sql string, declared []byte, keep bool) run {
	d := f.currentDialect()
	if !d.readable(sql) {
		return unread
	}
	r := run{effects: rewrite.Classify(sql, d.options())}
	if r.effects.Any(rewrite.Calls) && f.facts.version == 0 && dependsOnDialect(sql) {
		// Upstream may have yet to report a SET that changes how the text reads.
		f.inHand = r.effects
		f.learn()
		f.inHand = 0
		if f.currentDialect() != d {
			return f.read(sql, declared, keep)
		}
	}
	if r.effects.Any(rewrite.Begins) && !f.database.installed.Load() && f.idle() {
		// Within the transaction it may be too late to ask whether calls can be rerouted.
		f.guess(anyName)
	}
	if r.effects.Any(rewrite.Resolves) {
		r.scope = maphash.String(scopeSeed, sql)
	}
	if r.effects.Any(rewrite.Calls | rewrite.Inserts | rewrite.Names) {
		if keep {
			sql, declared = strings.Clone(sql), slices.Clone(declared)
		}
		r.text = &prepared{dialect: d, declared: declared}
		r.text.analyze(sql)
	}
	return r
}

func (p *prepared) analyze(sql string) {
	p.Text = rewrite.Analyze(sql, p.dialect.options())
	if p.Effects.Any(rewrite.Calls) && p.dialect.portable(sql) {
		var types []uint32
		for oid := range slices.Chunk(p.declared, 4) {
			types = append(types, binary.BigEndian.Uint32(oid))
		}
		p.idQuery = p.IDQuery(p.dialect.options(), types)
	}
}

// types returns the parameter types with which to parse a form.
func (p *prepared) types(form *rewrite.Form) (types []byte) {
	if form == nil || form != p.standIn {
		return p.declared
	}
	for _, oid := range p.idQuery.ParamTypes {
		types = binary.BigEndian.AppendUint32(types, oid)
	}
	return types
}

// entry is what a statement's name means, provided that the Parse or Close
// which made it succeeds. Until that is known, the entry before it is kept.
// To lose an entry is safe: its statement then only passes through.
type entry struct {
	run
	form   *rewrite.Form // what upstream holds, if not the client's text
	absent bool          // upstream holds nothing, as the proxy closed it to parse it again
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
	form           *rewrite.Form
	bound, started bool
	left           draws // if it is an ID query

	// local says that the proxy has replaced or dropped the unnamed portal, while
	// upstream still has its own. finished is the one that the proxy ran.
	local    bool
	finished *rewrite.IDQuery
	formats  string
	endings  uint64 // upstream's count at that time
}

// statements tracks the client's prepared statements and portals.
type statements struct {
	unnamed    *entry
	named      map[string]*entry
	namedBytes int // at least the size of the texts in named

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
	switch {
	case len(name) == 0:
		f.unnamed = e
	case f.roomFor(e):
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

func (f *front) roomFor(e *entry) bool {
	size := 0
	if e.text != nil {
		size = len(e.text.SQL)
	}
	full := func() bool { return len(f.named) >= maxStatements || f.namedBytes+size > maxStatementBytes }
	if full() {
		f.namedBytes = 0
		for name := range f.named {
			if e := f.latest([]byte(name)); e == nil || e.closed {
				delete(f.named, name)
			} else if e.text != nil {
				f.namedBytes += len(e.text.SQL)
			}
		}
	}
	if full() {
		return false
	}
	f.namedBytes += size
	return true
}

// current is statement for a message that upstream is about to get. A statement
// that calls a sequence function is first parsed again, if an adoption or a
// release has changed which of its calls must be rerouted.
func (f *front) current(name []byte) *entry {
	if e := f.latest(name); e != nil && e.outlived {
		f.sendOwn(f.encode('C', "S"), nil)
	}
	e := f.statement(name)
	if e == nil || e.text == nil || !e.effects.Any(rewrite.Calls) {
		return e
	}
	form := f.reroute(e.text)
	if !e.absent && (form == e.form || form != nil && e.form != nil && form.SQL == e.form.SQL) {
		return e
	}
	types := e.text.types(form)
	if !e.absent && f.facts.Installed && (e.form == nil || e.form != e.text.standIn) {
		// This fails as the client's Bind would if the result's type has changed,
		// and keeps the parameters' types as they were first inferred.
		var described pipeline.Result
		f.sendOwn(f.encode('D', "S"+string(name)), &described)
		if f.wait().Owed || len(described.Rows) == 0 || described.Outcome() != pipeline.Succeeded {
			return e
		}
		types = described.Rows[0][2:]
	}
	f.sendOwn(f.encode('C', "S"+string(name)), f.enter(name, &entry{run: e.run, absent: true}))
	e = &entry{run: e.run, form: form}
	f.pipe.Send(f.encodeParse(view(name), sqlOf(e.text, form), types), pipeline.Request{Own: true, Result: f.enter(name, e)})
	return e
}

func sqlOf(p *prepared, form *rewrite.Form) string {
	if form != nil {
		return form.SQL
	}
	return p.SQL
}

// refreshNamed readies the statements that SQL's EXECUTE names in a text.
func (f *front) refreshNamed(text *rewrite.Text) {
	for _, s := range text.Statements {
		if s.Use != nil && s.Use.Executes && s.Use.Name != "" {
			f.current([]byte(s.Use.Name))
		}
	}
}

// dropNamed forgets the statements that a text may deallocate or replace.
func (f *front) dropNamed(text *rewrite.Text) {
	for _, s := range text.Statements {
		switch {
		case s.Use == nil || s.Use.Executes:
		case s.Use.DropsAll:
			clear(f.named)
		default:
			delete(f.named, s.Use.Name)
		}
	}
}

func (f *front) setPortal(name []byte, p portal) {
	if len(name) == 0 {
		f.unnamedPortal = p
		return
	}
	if len(f.namedPortals) >= maxPortals {
		clear(f.namedPortals)
	}
	f.namedPortals[string(key(name))] = p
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
	f.parseOwn(nil, q.StandIn("0")+" WHERE false", nil)
	m := binary.BigEndian.AppendUint16(append(f.encode('B', name, ownName), 0, 0, 0, 0), uint16(len(formats)/2))
	f.sendOwn(framed(append(m, formats...)), nil)
	f.sendOwn(f.encode('C', "S"+ownName), nil)
}
