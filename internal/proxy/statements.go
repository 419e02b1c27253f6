package proxy

import (
	"encoding/binary"
	"maps"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/sqlparse"
)

// prepared is a client's text that the proxy may have to act on.
type prepared struct {
	text     *sqltext.Text
	dialect  dialect
	declared []uint32 // the parameter types that Parse gave
	batch    *sqltext.Batch
	plan     *plan // the last one made
}

// params is how many parameters the client binds.
func (p *prepared) params() int { return max(p.text.Params, len(p.declared)) }

// form is a client's text as upstream is given it.
type form struct {
	original, sql string
	shifts        []sqltext.Shift // nil if the two are the same
	extra         int             // parameters added after the client's
}

func newForm(original string, edits []sqltext.Edit, value func(dst []byte, n int) []byte) *form {
	if len(edits) == 0 {
		return &form{original: original, sql: original}
	}
	sql, shifts := sqltext.Apply(make([]byte, 0, len(original)+64*len(edits)), original, edits, value)
	return &form{original: original, sql: view(sql), shifts: shifts}
}

// placeholder only keeps a name taken. An empty statement can be parsed in any
// transaction, and takes no snapshot.
var placeholder = &form{}

// entry is what a statement's name means, provided that the Parse or Close
// which made it succeeds. Until that is known, the entry before it is kept.
type entry struct {
	closed   bool
	effects  sqltext.Effects
	prepared *prepared // nil if the statement only passes through
	form     *form     // what upstream holds for prepared; nil for nothing

	// described is the parameter types that the client was told. They are
	// kept when the statement is parsed again.
	described *atomic.Pointer[[]uint32]

	fate     fate
	batch    uint64
	previous *entry // the back clears it on success; read it only after a failure
}

// statements tracks the client's prepared statements.
type statements struct {
	unnamed    *entry
	named      map[string]*entry
	namedBytes int // at least the size of the texts in named

	texts     map[string]*prepared // by the part of a message that they came from
	textBytes int

	dropping []*sqltext.Reference // sent, with their outcome unknown
	drops    int                  // the last count seen of those completed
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
		switch fate := e.fate.Load(); {
		case fate == pending, fate == succeeded:
			return e
		case fate == failed && len(name) == 0:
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
	if e != nil && e.batch != f.batch && e.fate.Load() == pending {
		f.settle()
		e = f.latest(name)
	}
	if e == nil || e.closed {
		return nil
	}
	return e
}

// enter gives a name a new entry.
func (f *front) enter(name []byte, e *entry) *entry {
	if e.batch = f.batch; e.fate.Load() == pending {
		e.previous = f.latest(name)
	}
	if len(name) == 0 {
		f.unnamed = e
	} else {
		f.named[string(key(name))] = e
	}
	return e
}

// roomFor reports whether another named statement of this size can be tracked.
func (f *front) roomFor(size int) bool {
	full := func() bool { return len(f.named) >= maxStatements || f.namedBytes+size > maxStatementBytes }
	if full() {
		f.namedBytes = 0
		for name := range maps.Keys(f.named) {
			if e := f.latest([]byte(name)); e == nil || e.closed && e.fate.Load() == succeeded {
				delete(f.named, name)
			} else if e.prepared != nil {
				f.namedBytes += len(e.prepared.text.SQL)
			}
		}
	}
	if full() {
		return false
	}
	f.namedBytes += size
	return true
}

// hold makes upstream hold a statement as want, parsing it again out of the
// client's sight if it holds something else.
func (f *front) hold(name []byte, e *entry, want *form) *entry {
	if e.form != nil && e.form.extra == want.extra && e.form.sql == want.sql {
		return e
	}
	next := func(form *form) *entry {
		return f.enter(name, &entry{effects: e.effects, prepared: e.prepared, described: e.described, form: form})
	}
	f.out = appendClose(f.out, 'S', view(name))
	f.expect(request{kind: 'C', hidden: true, entry: next(nil)})

	types := e.prepared.declared
	if told := e.described.Load(); told != nil {
		types = *told
	}
	if want == placeholder {
		types = nil
	}
	f.out = appendParse(f.out, view(name), want, types, e.prepared.params())
	held := next(want)
	f.expect(request{kind: 'P', hidden: true, entry: held, form: want})
	return held
}

// exposeNamed readies the statements that a text refers to by name. SQL's
// EXECUTE cannot bind our parameters, and DEALLOCATE needs something to drop.
func (f *front) exposeNamed(text *sqltext.Text) {
	for i := range text.Statements {
		use := text.Statements[i].Use
		if use == nil || use.Name == "" {
			continue
		}
		name := []byte(use.Name)
		switch e := f.statement(name); {
		case e == nil || e.prepared == nil:
		case use.Executes:
			f.hold(name, e, f.plan(e.prepared).floorForm(e.prepared))
		case e.form == nil:
			f.hold(name, e, placeholder)
		}
	}
}

// applyDrops acts on those of the statements in dropping that completed.
func (f *front) applyDrops(completed int) {
	n := min(completed-f.drops, len(f.dropping))
	for _, use := range f.dropping[:n] {
		switch {
		case use.Drops && use.Name == "":
			clear(f.named)
		case use.Drops:
			delete(f.named, use.Name)
		}
		if use.Sequences {
			f.unsent = unsent{}
		}
	}
	f.dropping, f.drops = f.dropping[n:], completed
	if !f.copying {
		f.dropping = nil
	}
}

func (f *front) cachedText(message []byte) *prepared {
	if p := f.texts[string(message)]; p != nil && p.dialect == f.currentDialect() && !f.dialectInDoubt(p.text.SQL) {
		return p
	}
	return nil
}

func (f *front) cacheText(message []byte, p *prepared) {
	if len(message) > maxTextBytes/16 {
		return
	}
	if f.textBytes += len(message); len(f.texts) >= maxTexts || f.textBytes > maxTextBytes {
		clear(f.texts)
		f.textBytes = len(message)
	}
	f.texts[string(message)] = p
}

// dialectInDoubt reports whether a SET that upstream has yet to report could
// change how sql reads.
func (f *front) dialectInDoubt(sql string) bool {
	return (!f.settled || f.unsynced) && f.facts.version == 0 && dependsOnDialect(sql)
}

// analyze reads a text in full. It returns nil if the text cannot be trusted
// to mean to upstream what it means to us.
func (f *front) analyze(sql string, declared []uint32) *prepared {
	if f.dialectInDoubt(sql) {
		if effects, _ := f.classify(sql); effects.Any(sqltext.Evaluates) {
			f.learn(question{})
		}
	}
	d := f.currentDialect()
	if !d.readable(sql) {
		return nil
	}
	p := &prepared{text: sqltext.Analyze(sql, d.options()), dialect: d, declared: declared}
	if len(p.text.Statements) == 0 || p.params() > sqltext.MaxParams {
		return nil
	}
	if p.text.Effects.Any(sqltext.Calls) && d.portable(sql) {
		p.batch = p.text.Batch(d.options(), declared)
	}
	return p
}

// appendParse appends a Parse of form, whose own parameters follow the client's.
func appendParse(dst []byte, name string, form *form, types []uint32, params int) []byte {
	dst, start := wire.Begin(dst, 'P')
	dst = append(append(append(append(dst, name...), 0), form.sql...), 0)
	if form.extra == 0 {
		params = len(types)
	}
	dst = binary.BigEndian.AppendUint16(dst, uint16(params+form.extra))
	for i := range params + form.extra {
		var t uint32
		if i >= params {
			t = pgtype.Int8OID
		} else if i < len(types) {
			t = types[i]
		}
		dst = binary.BigEndian.AppendUint32(dst, t)
	}
	return wire.End(dst, start)
}

func appendClose(dst []byte, what byte, name string) []byte {
	dst, start := wire.Begin(dst, 'C')
	return wire.End(append(append(append(dst, what), name...), 0), start)
}
