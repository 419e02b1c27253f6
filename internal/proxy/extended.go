package proxy

import (
	"sync/atomic"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

// untracked is assumed of a statement or portal that the proxy does not know.
const untracked = sqltext.Unknown &^ sqltext.Defines

// run is a statement about to run upstream.
type run struct {
	effects sqltext.Effects
	counter *atomic.Uint64
	text    *sqltext.Text // if it has the effect Names
}

// portal is one that upstream holds.
type portal struct {
	run
	form  *form
	bound bool
	// replaced says that the client has replaced it with a local one, so that
	// upstream must not be left to run it.
	replaced bool
}

// portals tracks the client's portals.
type portals struct {
	unnamedPortal portal
	namedPortals  map[string]portal
	local         *localPortal // the unnamed portal, when the proxy holds it
	localSpace    localPortal  // what local points to
}

// started accounts for a statement that has been sent to run.
func (f *front) started(r run) {
	if r.counter != nil {
		r.counter.Add(1)
	}
	f.running(r.effects)
	if r.text == nil {
		return
	}
	for i := range r.text.Statements {
		if use := r.text.Statements[i].Use; use != nil && (use.Drops || use.Sequences) {
			f.dropping, f.pause = append(f.dropping, use), true
		}
	}
}

func (f *front) parse(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	name := fields.String()
	rest := m[min(len(m), wire.HeaderBytes+len(name)+1):]
	if len(name) > 0 {
		if e := f.statement(name); e != nil {
			// The name is taken, and it is for upstream to say so.
			if e.prepared != nil && e.form == nil {
				f.hold(name, e, placeholder)
			}
			if e.prepared != nil {
				f.forward(m, request{kind: 'P', entry: f.enter(name, &entry{effects: untracked})})
				return
			}
		}
	}

	effects, p := untracked, f.cachedText(rest)
	if p == nil {
		var ours bool
		text := fields.String()
		if effects, ours = f.classify(view(text)); ours {
			if declared := readTypes(&fields); fields.Done() == nil {
				if p = f.analyze(string(text), declared); p != nil && len(name) == 0 {
					f.cacheText(rest, p)
				}
			}
		}
	}
	if p == nil || len(p.text.Statements) > 1 {
		f.beforeProcedure(effects, len(name) == 0)
		f.forward(m, request{kind: 'P', entry: f.enterPlain(name, effects)})
		return
	}

	plan := f.plan(p)
	f.exposeNamed(p.text)
	e := &entry{effects: p.text.Effects, prepared: p, described: new(atomic.Pointer[[]uint32])}
	switch {
	case len(name) > 0 && !f.roomFor(len(p.text.SQL)):
		form := plan.floorForm(p)
		f.out = appendParse(f.out, view(name), form, p.declared, p.params())
		f.expect(request{kind: 'P', form: form})
		return
	case plan.local && f.settle().usable() && (len(name) == 0 || f.statement(name) == nil):
		e.fate.Store(succeeded)
		f.enter(name, e)
		f.answers = append(f.answers, wire.ParseComplete...)
		return
	case plan.demand != nil:
		e.form = plan.fastForm(p)
	default:
		e.form = plan.floorForm(p)
	}
	f.out = appendParse(f.out, view(name), e.form, p.declared, p.params())
	f.expect(request{kind: 'P', form: e.form, entry: f.enter(name, e)})
}

// enterPlain tracks a statement that only passes through. The commonest case,
// one unnamed statement after another, allocates nothing.
func (f *front) enterPlain(name []byte, effects sqltext.Effects) *entry {
	if len(name) > 0 {
		if !f.roomFor(0) {
			return nil
		}
	} else if e := f.unnamed; e != nil && e.prepared == nil && !e.closed && e.fate.Load() == succeeded && !(e.effects | effects).Any(sqltext.Copies) {
		e.effects = effects
		return nil
	}
	return f.enter(name, &entry{effects: effects})
}

func (f *front) parseUnread(name []byte) {
	f.expect(request{kind: 'P', entry: f.enterPlain(name, sqltext.Unknown)})
}

// target returns the statement that a Bind or Describe names. If the client
// has no unnamed statement, it makes sure that upstream has none either.
func (f *front) target(name []byte) *entry {
	e := f.statement(name)
	if e == nil && len(name) == 0 {
		f.out = appendClose(f.out, 'S', "")
		f.expect(request{kind: 'C', hidden: true})
	}
	return e
}

func (f *front) bind(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	portalName, name := fields.String(), fields.String()
	e := f.target(name)
	if e == nil || e.prepared == nil {
		if e != nil {
			f.beforeProcedure(e.effects, false)
		}
		f.out = append(f.out, m...)
		f.bindPlain(portalName, e)
		return
	}
	p, plan := e.prepared, f.plan(e.prepared)
	if plan.demand != nil || plan.local {
		if b, ok := readBind(m, fields, p.params()); ok && (f.bindLocal(portalName, &b, p) || f.bindFast(portalName, name, &b, e, plan)) {
			return
		}
	}
	form := f.holdFloor(name, e)
	f.out = append(f.out, m...)
	f.bound(portalName, portal{run: p.plan.floor, form: form})
}

// holdFloor makes upstream hold a statement with the client's parameters alone.
func (f *front) holdFloor(name []byte, e *entry) *form {
	plan := f.plan(e.prepared)
	f.exposeNamed(e.prepared.text)
	return f.hold(name, e, plan.floorForm(e.prepared)).form
}

func (f *front) bindUnread(portalName, name []byte) {
	e := f.target(name)
	if e == nil || e.prepared == nil {
		f.bindPlain(portalName, e)
		return
	}
	form := f.holdFloor(name, e)
	f.bound(portalName, portal{run: e.prepared.plan.floor, form: form})
}

func (f *front) bindPlain(portalName []byte, e *entry) {
	r := run{effects: untracked, counter: &f.proxy.count.passThrough}
	if e != nil {
		r.effects = e.effects
	}
	f.bound(portalName, portal{run: r})
}

// bindFast binds a statement with a fresh value for each parameter of ours.
func (f *front) bindFast(portalName, name []byte, b *bindMessage, e *entry, plan *plan) bool {
	if plan.demand == nil {
		return false
	}
	values, err := f.supply(plan)
	if err != nil {
		f.fail(err)
		return true
	}
	if values == nil {
		return false
	}
	e = f.hold(name, e, plan.fastForm(e.prepared))
	f.out = b.appendWith(f.out, values)
	f.bound(portalName, portal{run: plan.fast, form: e.form})
	return true
}

// bound accounts for a Bind that has been added to out.
func (f *front) bound(name []byte, p portal) {
	f.expect(request{kind: 'B', form: p.form})
	if p.bound = true; len(name) == 0 {
		f.unnamedPortal, f.local = p, nil
		return
	}
	if len(f.namedPortals) >= maxPortals {
		clear(f.namedPortals)
	}
	f.namedPortals[string(key(name))] = p
}

// portal returns what an Execute or Describe names, if the proxy does not hold
// it. If the client has no unnamed portal, it makes sure upstream has none.
func (f *front) portal(name []byte) portal {
	p := f.unnamedPortal
	if len(name) > 0 {
		p = f.namedPortals[string(key(name))]
	} else if p.replaced {
		f.out = appendClose(f.out, 'P', "")
		f.expect(request{kind: 'C', hidden: true})
	}
	if !p.bound {
		p.effects = untracked
	}
	return p
}

func (f *front) describe(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	what, name := fields.Byte(), fields.String()
	r := request{kind: 'D'}
	switch {
	case fields.Done() != nil:
	case what == 'P' && len(name) == 0 && f.keepsLocal():
		f.answers = appendColumns(f.answers, f.local.prepared.batch, f.local.bind.results)
		return
	case what == 'P':
		f.portal(name)
	case what == 'S':
		e := f.target(name)
		if e == nil || e.prepared == nil {
			break
		}
		if e.form == nil || e.form == placeholder {
			if p := e.prepared; f.plan(p).local && f.settle().usable() {
				f.answers = appendColumns(appendParameterTypes(f.answers, p.batch.ParamTypes), p.batch, nil)
				return
			}
			f.holdFloor(name, e)
			e = f.latest(name)
		}
		if e != nil && e.form != nil {
			r.entry, r.form = e, e.form
		}
	}
	f.forward(m, r)
}

func (f *front) execute(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	name, limit := fields.String(), fields.Int32()
	if len(name) == 0 && fields.Done() == nil && f.keepsLocal() {
		f.executeLocal(int64(limit))
		return
	}
	p := f.portal(name)
	if p.effects.Any(sqltext.Evaluates) {
		f.sendCurrvals()
	}
	f.forward(m, request{kind: 'E', effects: p.effects, form: p.form})
	f.started(p.run)
}

func (f *front) close(m []byte) {
	fields := wire.FieldsOf(m[wire.HeaderBytes:])
	what, name := fields.Byte(), fields.String()
	r := request{kind: 'C'}
	switch {
	case fields.Done() != nil:
	case what == 'P' && len(name) == 0:
		f.local = nil
	case what == 'P':
		delete(f.namedPortals, string(key(name)))
	case what == 'S' && f.latest(name) != nil:
		r.entry = f.enter(name, &entry{closed: true})
	}
	f.forward(m, r)
}

func (f *front) sync(m []byte) {
	if !f.settled || f.unsynced || len(m) != wire.HeaderBytes {
		f.forward(m, request{kind: 'S'})
		return
	}
	// Upstream has seen none of this batch, and has nothing to commit.
	if f.state.status == 'I' {
		f.local = nil
	}
	f.answers = wire.AppendReady(f.answers, f.state.status)
}
