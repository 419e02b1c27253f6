package proxy

import (
	"strconv"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/sqlparse"
)

// plan is what to do with a text, given one set of facts.
type plan struct {
	version uint64 // of the facts; 0 if upstream could not be asked
	asked   time.Time
	// nameFree says that nothing would be different if the names in the text
	// resolved differently, except that the floor might be used needlessly.
	nameFree bool

	// The floor form has the calls of sequence functions pointed at the floor.
	floor      run
	floorEdits []sqltext.Edit

	// The fast form has a value in each place that demand lists. There is none
	// if demand is nil.
	fast      run
	fastEdits []sqltext.Edit
	demand    *demand

	// local says that the text is a batch which may be answered in-process.
	local  bool
	answer *answer // kept when no parameter affects it

	forms struct{ floor, fast *form }
}

func (p *plan) floorForm(of *prepared) *form {
	if p.forms.floor == nil {
		p.forms.floor = newForm(of.text.SQL, p.floorEdits, nil)
	}
	return p.forms.floor
}

// fastForm has parameters where a Query would have literals, so that every
// Bind brings values of its own.
func (p *plan) fastForm(of *prepared) *form {
	if p.forms.fast == nil {
		p.forms.fast = newForm(of.text.SQL, p.fastEdits, func(dst []byte, n int) []byte {
			return strconv.AppendInt(append(dst, '$'), int64(of.params()+n+1), 10)
		})
		p.forms.fast.extra = len(p.demand.slots)
	}
	return p.forms.fast
}

// plan returns the plan for a text under current facts, which it may ask for.
func (f *front) plan(p *prepared) *plan {
	if plan := f.planOnce(p); plan.demand == nil || !plan.demand.overtaken() {
		return plan
	}
	f.facts.forget()
	return f.planOnce(p)
}

func (f *front) planOnce(p *prepared) *plan {
	k := &f.facts
	if old := p.plan; old != nil && old.version == k.version && (!k.shaken || old.nameFree) && f.current() {
		return old
	}
	pl := planner{front: f, prepared: p, plan: &plan{}}
	if p.text.Effects.Any(sqltext.Calls | sqltext.Inserts) {
		q := pl.question()
		if pl.known = pl.nothingOfOurs(q) || f.learn(q); pl.known {
			pl.plan.version, pl.plan.asked = k.version, k.asked
		}
	}
	pl.build()
	p.plan = pl.plan
	return p.plan
}

type planner struct {
	*front
	prepared *prepared
	plan     *plan
	known    bool // the facts are current
}

func (p *planner) question() (q question) {
	portable := p.prepared.dialect.portable
	ask := func(name relationName) {
		if portable(name.Schema) && portable(name.Name) {
			q.Relations = add(q.Relations, name)
		}
	}
	for _, s := range p.prepared.text.Statements {
		if s.Target.Name != "" {
			ask(s.Target)
		}
		if s.Insert != nil {
			for _, name := range s.Insert.Functions {
				if portable(name) {
					q.Functions = add(q.Functions, name)
				}
			}
		}
		for i := range s.Calls {
			if name, ok := literalName(&s.Calls[i]); ok {
				ask(name)
			}
		}
	}
	return q
}

// nothingOfOurs reports whether the text only inserts into tables that had no
// default of ours. Shaken facts are good enough for that: at worst the floor serves.
func (p *planner) nothingOfOurs(q question) bool {
	if p.prepared.text.Effects.Any(sqltext.Calls) {
		return false
	}
	if len(q.Relations) > 0 && !p.current() {
		return false
	}
	for _, name := range q.Relations {
		if r := p.facts.relations[name]; p.facts.installed && (r == nil || r.Table.hasOurs()) {
			return false
		}
	}
	return true
}

func (t *table) hasOurs() bool {
	for i := 0; t != nil && i < len(t.Columns); i++ {
		if t.Columns[i].Default != nil {
			return true
		}
	}
	return false
}

func literalName(c *sqltext.Call) (relationName, bool) {
	if !c.HasLiteral() {
		return relationName{}, false
	}
	return parseName(c.Literal.Value())
}

// parseName reads a name as regclass does. It declines an OID, and a name that
// includes the database.
func parseName(text string) (relationName, bool) {
	name, err := sqlparse.ParseName(text)
	ok := err == nil && name.Catalog == "" && name.Name != "" && strings.Trim(text, "0123456789") != "" && !strings.Contains(text, "\x00")
	return relationName{Schema: name.Schema, Name: name.Name}, ok
}

// relation returns what a name resolves to, or nil if that is not known.
func (p *planner) relation(name relationName) *relation {
	if !p.known || !p.facts.installed {
		return nil
	}
	return p.facts.relations[name]
}

func (p *planner) build() {
	text, plan, count := p.prepared.text, p.plan, &p.proxy.count
	installed := p.facts.installed
	if !p.known {
		installed = p.database.installed.Load()
	}
	var (
		demand  demand
		earlier sqltext.Effects // of the statements so far, in their fast form
		wanted  bool            // the text is seen to want IDs of ours
	)
	for i := range text.Statements {
		s := &text.Statements[i]
		var edits []sqltext.Edit
		if installed {
			edits = p.floorEdits(s.Calls, s.Life, earlier)
			wanted = wanted || p.wantsOurs(s)
		}
		plan.floorEdits = append(plan.floorEdits, edits...)

		effects := s.Effects
		// The values are drawn before any of the text runs, so nothing ahead of
		// the INSERT may draw, or change what its names mean.
		if s.Insert != nil && !earlier.Any(sqltext.Draws|sqltext.Sets|sqltext.Ends) {
			if fast, complete := p.fastEdits(s, &demand); complete {
				edits, effects = fast, effects&^(sqltext.Calls|sqltext.Fills)
			}
		}
		plan.fastEdits = append(plan.fastEdits, edits...)
		earlier |= effects
	}
	sqltext.SortEdits(plan.floorEdits)
	sqltext.SortEdits(plan.fastEdits)

	plan.floor = run{effects: text.Effects, counter: &count.passThrough}
	if text.Effects.Any(sqltext.Names) {
		plan.floor.text = text
	}
	if wanted {
		plan.floor.counter = &count.floor
	}
	if n := len(demand.slots); n > 0 && (len(text.Statements) > 1 || p.prepared.params()+n <= sqltext.MaxParams) {
		plan.demand, plan.fast = &demand, run{effects: earlier, counter: &count.fastPath, text: plan.floor.text}
	} else if n == 0 {
		plan.floor.effects = earlier
	}
	plan.local = p.prepared.batch != nil && p.mayAnswer()
	plan.nameFree = !wanted && !text.Effects.Any(sqltext.Calls)
}

// wantsOurs reports whether a statement is seen to take IDs of ours.
func (p *planner) wantsOurs(s *sqltext.Statement) bool {
	if r := p.relation(s.Target); r != nil && r.Table.hasOurs() {
		return true
	}
	for i := range s.Calls {
		c := &s.Calls[i]
		if s.Life != sqltext.Stored && (c.Func == sqltext.SnowflakeID || c.Func == sqltext.Nextval && !p.callee(c).isNative()) {
			return true
		}
	}
	return false
}

// callee returns the relation that a call names in its text, if that is known.
func (p *planner) callee(c *sqltext.Call) *relation {
	if name, ok := literalName(c); ok {
		return p.relation(name)
	}
	return nil
}

// callSource returns where a call of nextval or snowflake_id gets its values,
// or nil if it is not for the proxy to draw them. r is the sequence it names.
func (f *front) callSource(c *sqltext.Call, r *relation) *source {
	k := &f.facts
	switch {
	case c.Func == sqltext.SnowflakeID && k.installed:
		if k.Snowflake && (c.Qualified || k.SnowflakeVisible) {
			return f.proxy.snowflakes
		}
	case c.Func == sqltext.SnowflakeID:
		if k.noSnowflake && !c.Qualified {
			return f.proxy.snowflakes
		}
	case c.Func == sqltext.Nextval && r != nil && !k.readOnly && (c.Qualified || !k.Rivals):
		return r.source
	}
	return nil
}

// mayAnswer reports whether a batch draws only from us, as far as its text shows.
func (p *planner) mayAnswer() bool {
	if !p.known {
		return false
	}
	calls := p.prepared.text.Statements[0].Calls
	for i, column := range p.prepared.batch.Calls {
		if column.Sequence.Param != 0 && p.facts.installed {
			continue
		}
		if p.callSource(&calls[i], p.callee(&calls[i])) == nil {
			return false
		}
	}
	return true
}
