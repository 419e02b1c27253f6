package proxy

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/backend/proxykey"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// database is what the sessions of one upstream database share.
type database struct {
	sessions  int           // guarded by Proxy.mu
	epoch     atomic.Uint64 // raised when a session may have changed the catalog
	installed atomic.Bool   // as last seen by any session
	warned    atomic.Bool   // that it takes no deposits from this node

	mu      sync.RWMutex
	guesses map[guessKey]*guess
}

// guessKey tells apart the sessions for which a name is likely to differ.
type guessKey struct {
	login string
	scope uint64
	name  rewrite.Relation
}

// guess is which IDs a table's defaults or a sequence took when upstream was
// asked. It may be wrong by now, or for this session: upstream checks every ID.
// The exported fields are the answer of seqwire.guess.
type guess struct {
	Relation   uint32
	Columns    []column
	Waits      bool // a statement trigger or a rule may take a lock before the first row
	Sequence   *source
	Callback   bool
	Store      string
	Verifier   string
	AcceptsAny bool

	answered    bool // the install is one that takes deposits
	depositType string
	token       string // empty if upstream would not take this node's IDs
	refusal     error  // why this node's IDs could repeat the database's

	made           time.Time
	epoch, changes uint64
	missed         atomic.Bool
}

type column struct {
	source
	Name     hexText
	Position int
}

// source is a sequence of the store, or the snowflake generator, as upstream knows it.
type source struct {
	Key    string // # and the sequence's name in hex
	Stamp  string // changes when the sequence is set, released or replaced; empty unless it is adopted
	Drawn  *int64 // the furthest value that the database has drawn
	Ticket string // the end of a ticket for it, if it can have one
}

var snowflakes = source{Key: "#"}

// anyName is for a guess that is wanted only for what it says of the database.
var anyName = rewrite.Relation{Schema: "pg_catalog", Name: "pg_class"}

// hexText is text that upstream has sent in hex, which no client encoding alters.
type hexText string

func (h *hexText) UnmarshalText(text []byte) error {
	*h = hexText(unhex(string(text)))
	return nil
}

func unhex(text string) string {
	plain, _ := hex.DecodeString(text)
	return string(plain)
}

func (g *guess) takesIDs() bool { return g.Sequence != nil || len(g.Columns) > 0 }

// lacksCallback reports whether a wrong guess would fail a statement.
func (g *guess) lacksCallback() bool { return g.answered && !g.Callback }

// remembered returns the guess for a name if there is one worth using.
func (f *front) remembered(name rewrite.Relation) *guess {
	f.database.mu.RLock()
	g := f.database.guesses[guessKey{f.login, f.scope, name}]
	f.database.mu.RUnlock()
	if g == nil || g.epoch != f.database.epoch.Load() {
		return nil
	}
	// A sequence that has been set has a new stamp, and one that has been
	// advanced may have been adopted.
	changed := g.changes != f.proxy.cfg.Registry.Changes()
	age := f.proxy.cfg.Now().Sub(g.made)
	if age > guessesLast || changed && (g.takesIDs() || age > factsLast) || g.missed.Load() && age > missRest {
		return nil
	}
	return g
}

// guess returns the guess for a name, or nil if it has none and cannot ask now.
// Where a wrong one would fail a statement, it asks each time.
func (f *front) guess(name rewrite.Relation) *guess {
	g := f.remembered(name)
	if g == nil || g.lacksCallback() || g.refusal != nil {
		return cmp.Or(f.guessAgain(name), g)
	}
	return g
}

func (f *front) guessAgain(name rewrite.Relation) *guess {
	g := &guess{made: f.proxy.cfg.Now(), epoch: f.database.epoch.Load(), changes: f.proxy.cfg.Registry.Changes()}
	if !f.portable(name) || !f.learn() {
		return nil
	}
	if f.facts.Installed && f.facts.depositType != "" {
		rows := f.lookUp("SELECT seqwire.guess($1, $2)", name.Schema, name.Name)
		if len(rows) != 1 || json.Unmarshal([]byte(rows[0][0]), g) != nil {
			return nil
		}
		g.answered, g.depositType = true, f.facts.depositType
		f.sign(g)
		g.refusal = f.check(g)
	}
	d := f.database
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.guesses == nil || len(d.guesses) >= maxGuesses {
		d.guesses = map[guessKey]*guess{}
	}
	d.guesses[guessKey{f.login, f.scope, cloneName(name)}] = g
	return g
}

// sign gives a guess the database's token, if the database was installed under
// its present name and with this node's store.
func (f *front) sign(g *guess) {
	if g.AcceptsAny {
		g.token = "none"
		return
	}
	ctx, cancel := context.WithTimeout(f.ctx, guessTimeout)
	defer cancel()
	f.client.Block()
	token, err := f.proxy.cfg.Key.Token(ctx, f.facts.database)
	switch {
	case err != nil:
		g.missed.Store(true)
	case proxykey.Verifier(token) == g.Verifier:
		g.token = token
	case !f.database.warned.Swap(true):
		f.proxy.cfg.Log.Warn("the database takes no IDs from this proxy, as it was installed under another name, with another store "+
			"or through an older node; check --store, and run seqwire install again", "database", f.facts.database)
	}
}

// check fails if a guess shows that this node is on another store
// than the database's, or on one that stands behind it.
func (f *front) check(g *guess) error {
	if g.Store != "" && g.Store != f.proxy.cfg.StoreID {
		return sqlerr.New(codes.ObjectNotInPrerequisiteState, "the database was installed with another store than this proxy's").
			WithHint("Check the node's --store, --namespace and --data-dir. After a move to another store, run seqwire install --new-store.")
	}
	sources := []*source{g.Sequence}
	for i := range g.Columns {
		sources = append(sources, &g.Columns[i].source)
	}
	for _, s := range sources {
		if s == nil || s.Drawn == nil {
			continue
		}
		if seq, ok := f.filler(*s).(*registry.Sequence); ok {
			f.client.Block()
			if err := seq.CheckDrawn(f.ctx, *s.Drawn); err != nil && sqlerr.From(err).Code == codes.DataCorrupted {
				return err
			}
		}
	}
	return nil
}

// filler is anything that IDs are drawn from.
type filler interface {
	TryFill(dst []int64) int
	Fill(ctx context.Context, dst []int64) (int, error)
}

// filler returns nil if the store has no such sequence for this database, or
// cannot say. The callback then gives the error.
func (f *front) filler(s source) filler {
	if s.Key == snowflakes.Key {
		return f.proxy.cfg.Snowflakes
	}
	name, _ := rewrite.ParseName(unhex(strings.TrimPrefix(s.Key, "#")))
	seq := f.stored(registry.Name(name))
	if seq == nil {
		return nil
	}
	// Any role may draw by name alone, so that reaches only what no database has made its own.
	if s.Stamp == "" {
		f.client.Block()
		if open, _ := seq.OpenTo(f.ctx, ""); !open || f.proxy.cfg.EnforceGrants && !seq.MayDraw(acl.Public) {
			return nil
		}
	}
	return seq
}

func (f *front) stored(name registry.Name) *registry.Sequence {
	seq := f.proxy.cfg.Registry.Find(name)
	if seq == nil {
		f.client.Block()
		ctx, cancel := context.WithTimeout(f.ctx, guessTimeout)
		defer cancel()
		seq, _ = f.proxy.cfg.Registry.Lookup(ctx, name)
	}
	return seq
}

// fill draws len(dst) values. It calls slow for a context only if it must wait.
func (f *front) fill(from filler, dst []int64, slow func() (context.Context, func())) error {
	dst = dst[from.TryFill(dst):]
	if len(dst) == 0 {
		return nil
	}
	f.client.Block()
	ctx, done := slow()
	defer done()
	for len(dst) > 0 {
		n, err := from.Fill(ctx, dst)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		dst = dst[n:]
	}
	return nil
}
