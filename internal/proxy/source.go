package proxy

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// source is what the proxy draws a column of an ID query from.
type source interface {
	TryFill(dst []int64) int
	Fill(ctx context.Context, dst []int64) (int, error)
}

// source returns the node's snowflakes for the zero name, and otherwise a sequence
// that only the store has. With nil, upstream must draw. The facts must be current.
func (f *front) source(name rewrite.Relation) source {
	k := &f.facts
	s, known := k.sources[name]
	switch {
	case known, k.foreign:
		return s
	case name.Name == "" && k.ownsSnowflakes():
		return f.proxy.cfg.Snowflakes
	case name.Name == "" || !k.hasHandles || !k.tied || k.shadowed:
		return nil
	}
	if f.findRelations([]rewrite.Relation{name}) == string(noRelation) {
		s = f.storeOnly(name)
	}
	if f.pipe.State().Usable() { // or else upstream may not have answered
		k.sources[rewrite.Relation{Schema: strings.Clone(name.Schema), Name: strings.Clone(name.Name)}] = s
	}
	return s
}

// storeOnly returns the store's sequence of a name that means no relation. The proxy
// takes no database's word for who is asking, so the sequence must be open to PUBLIC and
// to every database. A handle is drawn from by the callback, with its credential.
func (f *front) storeOnly(name rewrite.Relation) source {
	f.client.Block()
	ctx, cancel := context.WithTimeout(f.ctx, storeTimeout)
	defer cancel()
	seq, err := f.proxy.cfg.Registry.Lookup(ctx, registry.Name{Schema: cmp.Or(name.Schema, "public"), Name: name.Name})
	if err != nil || seq == nil || !seq.MayDraw(acl.Public) {
		return nil
	}
	if open, _ := seq.OpenTo(ctx, ""); !open {
		return nil
	}
	return seq
}

// confirm makes a value the session's currval and lastval, or reports that upstream
// would not have drawn it from the store: the name means a relation, or the transaction is read-only.
func (f *front) confirm(name rewrite.Relation, value int64) bool {
	return len(f.ask(`SELECT seqwire.note_currval($3, $4) FROM CAST($1 AS pg_catalog.text) space, CAST($2 AS pg_catalog.text) name, `+resolved+`
		WHERE r IS NULL AND pg_catalog.current_setting('transaction_read_only') = 'off'`,
		name.Schema, name.Name, name.String(), strconv.FormatInt(value, 10))) == 1
}
