package proxy

import (
	"slices"
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
)

// facts is what a session has learnt from its own upstream connection, where
// search_path, role, temporary tables and uncommitted DDL all apply.
type facts struct {
	version  uint64 // names this set of facts; 0 when there are none
	versions uint64
	asked    time.Time // just before the first of them was asked for
	epoch    uint64    // the database's, at that time

	shaken      bool // code has run since, which could have changed search_path or role
	provisional bool // they may depend on a transaction that is still open
	inBlock     bool // and a Sync does not end it

	installed     bool
	seenInstalled time.Time // zero after anything that may have undone it
	readOnly      bool
	noSnowflake   bool // upstream has no snowflake_id() in sight
	timeout       time.Duration
	general

	relations    map[relationName]*relation
	setFunctions map[string]bool
}

// general is the part of a survey that is about no name in particular.
type general struct {
	SetOperators     bool // some operator returns a set
	Rivals           bool // an unqualified nextval may not be PostgreSQL's
	Snowflake        bool // public.snowflake_id() may be called
	SnowflakeVisible bool // and is what snowflake_id() means
}

type relationName = sqltext.Relation

// relation is what a name resolves to.
type relation struct {
	Table    *table
	Sequence *sequence
	// Unclaimed says that upstream has nothing of the name, so it may be a
	// sequence that only the store has.
	Unclaimed bool

	source *source // of a sequence that we may draw from
}

// table is one without rules, so that each row of VALUES is evaluated once.
type table struct {
	Triggers bool
	Columns  []column
}

type column struct {
	Name    string
	Default *struct { // nil unless it is a call of ours
		Sequence   *sequence // nil for snowflake_id()
		Insertable bool
	}
	source *source // if the proxy may supply the default
}

type sequence struct {
	OID, Shadow  uint32
	Listed       bool // adopted, or on its way in or out
	Fast         bool // this session may draw from it in-process
	Schema, Name string
}

// question is the names that a statement depends on.
type question struct {
	Relations []relationName `json:"relations,omitempty"`
	Functions []string       `json:"functions,omitempty"`
}

// forget drops all facts.
func (k *facts) forget() { k.version, k.seenInstalled, k.provisional = 0, time.Time{}, false }

// after drops what a statement with these effects may have made untrue.
func (k *facts) after(effects sqltext.Effects) {
	if effects.Any(sqltext.Sets) || k.provisional && effects.Any(sqltext.Ends) {
		k.forget()
	}
	k.shaken = k.shaken || effects.Any(sqltext.Opaque)
}

func (k *facts) transactionMayEnd() {
	if k.provisional && !k.inBlock {
		k.forget()
	}
}

// within reports whether less than d has passed since then. It asks both
// clocks, since the monotonic one stands still while a machine is suspended.
func within(d time.Duration, then, now time.Time) bool {
	return now.Sub(then) < d && now.UnixNano()-then.UnixNano() < int64(d)
}

// current reports whether the facts are recent, and no DDL has come through
// this proxy since.
func (f *front) current() bool {
	k := &f.facts
	return k.version != 0 && k.epoch == f.database.epoch.Load() && within(refreshAfter, k.asked, f.proxy.cfg.Now())
}

func (f *front) notInstalled() bool { return !f.facts.installed && f.current() }

// learn makes the facts current, with an answer to q among them. It reports
// false if upstream cannot be asked now.
func (f *front) learn(q question) bool {
	k := &f.facts
	if f.current() && !k.shaken && (!k.installed || k.missing(q).empty()) {
		return true
	}
	if !f.mayAsk() {
		return false
	}
	now, epoch := f.proxy.cfg.Now(), f.database.epoch.Load()
	if !f.current() || k.shaken || len(k.relations)+len(k.setFunctions) > maxNames-2*maxQuestion {
		if k.epoch != epoch {
			k.forget()
		}
		k.versions++
		k.version, k.asked, k.epoch, k.shaken, k.provisional = k.versions, now, epoch, false, false
		k.relations, k.setFunctions, k.general = map[relationName]*relation{}, map[string]bool{}, general{}
	}
	if f.state.changed.Any(sqltext.Sets | sqltext.Opaque) {
		k.provisional, k.inBlock = true, f.state.inBlock
	}

	// Uninstall takes the view away a lease before the functions. So if the
	// floor was there lately, one query can do for two.
	sure := !k.seenInstalled.IsZero() && within((refreshAfter+install.Lease)/2, k.seenInstalled, now)
	ok := sure || f.survey(nil)
	if ok && (sure || k.installed) {
		q = k.missing(q)
		ok = f.survey(&q)
	}
	if !ok {
		k.forget()
		return false
	}
	if k.seenInstalled = (time.Time{}); k.installed {
		k.seenInstalled = now
	}
	f.database.installed.Store(k.installed)
	return true
}

func (q question) empty() bool { return len(q.Relations)+len(q.Functions) == 0 }

func (k *facts) missing(q question) (m question) {
	for _, name := range q.Relations {
		if k.relations[name] == nil {
			m.Relations = append(m.Relations, name)
		}
	}
	for _, name := range q.Functions {
		if _, known := k.setFunctions[name]; !known {
			m.Functions = append(m.Functions, name)
		}
	}
	return m
}

// add puts a name among names, unless it is there or they are too many.
func add[T comparable](names []T, name T) []T {
	if len(names) == maxQuestion || slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
