package proxy

import (
	"strconv"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

// simpleQuery is the state of the Query message in hand.
type simpleQuery struct {
	active   bool
	isolates bool // a snapshot taken ahead of it, in its transaction, would break it
	answered bool // a hidden statement failed, and its error was this one's reply
}

// interesting are the effects that make a text worth analysing.
const interesting = sqltext.Calls | sqltext.Inserts | sqltext.Names

// classify returns the effects of sql, and whether the proxy may have to act on it.
func (f *front) classify(sql string) (effects sqltext.Effects, ours bool) {
	d := f.currentDialect()
	if !d.readable(sql) {
		return untracked, false
	}
	effects = sqltext.Classify(sql, d.options())
	return effects, effects.Any(interesting)
}

// simple deals with a Query message.
func (f *front) simple(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	text := fields.String()
	if fields.Done() != nil {
		f.queryUnread()
		f.out = append(f.out, m...)
		return
	}
	if f.unsynced && f.settle().skipping {
		f.forward(m, request{kind: 'Q'})
		f.unsynced = true // upstream still waits for a Sync
		return
	}

	var effects sqltext.Effects
	p := f.cachedText(m[wire.HeaderBytes:])
	ours := p != nil
	if ours {
		effects = p.text.Effects
	} else {
		effects, ours = f.classify(view(text))
	}
	f.query.active, f.query.isolates, f.query.answered = true, effects.Any(sqltext.Isolates), false
	defer func() { f.query.active = false }()

	if ours && p == nil && (effects.Any(sqltext.Calls|sqltext.Names) || !f.notInstalled()) {
		if p = f.analyze(string(text), nil); p != nil && p.batch != nil {
			f.cacheText(m[wire.HeaderBytes:], p)
		}
	}
	if p == nil {
		f.runQuery(m, nil, run{effects: effects, counter: &f.proxy.count.passThrough})
		return
	}

	if a := f.answerFor(p, nil); a != nil && !f.unsynced {
		f.answerQuery(p, a)
		return
	}
	plan := f.plan(p)
	if p.text.Effects.Any(sqltext.Names) && p.text.Effects.Any(sqltext.Evaluates) {
		f.sendCurrvals() // while it can still go as a Query
	}
	f.exposeNamed(p.text)
	if plan.demand != nil && p.text.Params == 0 && !f.query.answered {
		values, err := f.supply(plan)
		if err != nil && len(p.text.Statements) == 1 {
			f.fail(err)
			f.finishQuery()
			return
		}
		if values != nil {
			f.runQuery(m, newForm(p.text.SQL, plan.fastEdits, func(dst []byte, n int) []byte { return appendLiteral(dst, values[n]) }), plan.fast)
			return
		}
	}
	f.runQuery(m, plan.floorForm(p), plan.floor)
}

// runQuery sends a Query upstream, as form or else unchanged.
func (f *front) runQuery(m []byte, form *form, r run) {
	if r.effects.Any(sqltext.Evaluates) {
		f.sendCurrvals()
	}
	if f.finishQuery() {
		return
	}
	if form != nil && form.shifts != nil {
		f.out = appendQuery(f.out, form.sql)
	} else {
		f.out, form = append(f.out, m...), nil
	}
	f.expect(request{kind: 'Q', effects: r.effects, form: form})
	f.queryReplacesUnnamed(false)
	f.started(r)
}

// finishQuery reports whether a hidden statement has failed in the client's
// stead, and if so sees that the client gets its ReadyForQuery.
func (f *front) finishQuery() bool {
	if !f.query.answered && f.unsynced && f.settle().skipping {
		// This Sync takes the place of the Query, which would have ended the
		// implicit transaction too.
		f.forward([]byte(syncMessage), request{kind: 'S'})
		f.query.answered = true
	}
	if f.query.answered {
		f.facts.forget()
		f.queryReplacesUnnamed(true)
	}
	return f.query.answered
}

// queryUnread accounts for a Query that the caller is about to send as it is.
func (f *front) queryUnread() {
	f.rememberByQuery()
	f.expect(request{kind: 'Q', effects: sqltext.Unknown})
	f.queryReplacesUnnamed(false)
	f.started(run{effects: sqltext.Unknown, counter: &f.proxy.count.passThrough})
}

// queryReplacesUnnamed drops the unnamed statement and portal, as a Query does.
// After a local one upstream still has its own.
func (f *front) queryReplacesUnnamed(local bool) {
	if e := f.unnamed; e != nil && (local || e.prepared != nil || e.fate.Load() != succeeded) {
		f.unnamed = nil
	}
	f.local, f.unnamedPortal = nil, portal{replaced: local}
}

func appendQuery(dst []byte, sql string) []byte {
	dst, start := wire.Begin(dst, 'Q')
	return wire.End(append(append(dst, sql...), 0), start)
}

// appendLiteral writes an ID so that no sign or neighbour can change its meaning.
func appendLiteral(dst []byte, v int64) []byte {
	if v < 0 {
		return append(strconv.AppendInt(append(dst, '('), v, 10), ')')
	}
	return strconv.AppendInt(dst, v, 10)
}
