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

// filler is anything that IDs are drawn from.
type filler interface {
	TryFill(dst []int64) int
	Fill(ctx context.Context, dst []int64) (int, error)
}

// source is where the proxy draws a column of an ID query from.
type source struct {
	filler filler // nil if upstream must run the query
	handle string // what seqwire.proxy_draw says of the name; empty for a sequence that only the store has
}

// source returns the source of a sequence's name, or of snowflakes for the zero name.
// The facts must be current.
func (f *front) source(name rewrite.Relation) source {
	s, known := f.facts.sources[name]
	if known {
		return s
	}
	if name.Name != "" {
		s = f.sequenceSource(name)
	} else if f.ownsSnowflakes() {
		s.filler = f.proxy.cfg.Snowflakes
	}
	if f.pipe.State().Usable() { // or else upstream may not have answered
		f.facts.sources[rewrite.Relation{Schema: strings.Clone(name.Schema), Name: strings.Clone(name.Name)}] = s
	}
	return s
}

// ownsSnowflakes reports whether the database has no snowflake_id(), or one that draws on this node's store.
func (f *front) ownsSnowflakes() bool {
	if k := &f.facts; !k.hasHandles || k.snowflakeID != publicFunction {
		return !k.installed && k.snowflakeID == noFunction
	}
	row := f.lookUp("SELECT seqwire.store_id()")
	return len(row) == 1 && row[0] == f.proxy.cfg.StoreID
}

// sequenceSource asks the database what a name means to this role, and then the store whether the
// database may draw from that. So what a role can put in a database reaches no other's sequences.
func (f *front) sequenceSource(name rewrite.Relation) source {
	if !f.facts.hasHandles || f.facts.shadowed {
		return source{}
	}
	f.proxy.count.lookups.Add(1)
	handle, drawable := f.askHandle(name, "")
	storeID, storeName, _ := strings.Cut(handle, " ")
	var seq *registry.Sequence
	switch parsed, _ := rewrite.ParseName(storeName); {
	case !drawable:
	case handle == "" && f.ownsSnowflakes():
		seq = f.storeOnly(name)
	case storeID == f.proxy.cfg.StoreID:
		seq = f.stored(parsed)
	}
	if seq == nil || !f.mayDraw(seq) {
		return source{}
	}
	return source{seq, handle}
}

// askHandle reports whether the role could draw by a name now. With a value, it makes
// that the session's currval and lastval.
func (f *front) askHandle(name rewrite.Relation, value string) (handle string, drawable bool) {
	row := f.ask(`SELECT seqwire.proxy_draw(r, NULLIF($3, '')::bigint), r IS NULL AND pg_catalog.current_setting('transaction_read_only') = 'off'
		FROM CAST($1 AS pg_catalog.text) space, CAST($2 AS pg_catalog.text) name, `+resolved, name.Schema, name.Name, value)
	if len(row) != 2 {
		return "", false
	}
	return row[0], row[0] != "" || row[1] == "t"
}

// confirm has upstream check that a name still means the source that a value was drawn from.
func (f *front) confirm(name rewrite.Relation, s source, value int64) bool {
	handle, drawable := f.askHandle(name, strconv.FormatInt(value, 10))
	return drawable && handle == s.handle
}

// mayDraw reports whether the store lets the session's database draw from a sequence. It
// learns which database that is from PostgreSQL's own functions, which no role can replace.
func (f *front) mayDraw(seq *registry.Sequence) bool {
	if f.databaseID == "" {
		row := f.lookUp(`SELECT objid, pg_catalog.has_function_privilege('pg_catalog.pg_control_system()', 'EXECUTE')
			FROM pg_catalog.pg_get_object_address('database', ARRAY[pg_catalog.current_database()::pg_catalog.text], '{}')`)
		cluster := []string{"0"}
		if len(row) == 2 && row[1] == "t" {
			cluster = f.lookUp("SELECT system_identifier FROM pg_catalog.pg_control_system()")
		}
		if len(row) != 2 || len(cluster) != 1 {
			return false
		}
		f.databaseID = cluster[0] + "/" + row[0]
	}
	ctx, cancel := f.storeContext()
	defer cancel()
	open, _ := seq.OpenTo(ctx, f.databaseID) // upstream's callback reports a failure
	return open
}

// storeOnly returns the store's sequence of a name that means no relation. No handle's
// privileges guard it, so it must be open to PUBLIC, and no database's own.
func (f *front) storeOnly(name rewrite.Relation) *registry.Sequence {
	name.Schema = cmp.Or(name.Schema, "public")
	seq := f.stored(name)
	if seq == nil || !seq.MayDraw(acl.Public) {
		return nil
	}
	ctx, cancel := f.storeContext()
	defer cancel()
	if open, _ := seq.OpenTo(ctx, ""); !open {
		return nil
	}
	return seq
}

// stored returns nil if the store has no such sequence, or cannot say.
func (f *front) stored(name rewrite.Relation) *registry.Sequence {
	ctx, cancel := f.storeContext()
	defer cancel()
	seq, _ := f.proxy.cfg.Registry.Lookup(ctx, registry.Name(name))
	return seq
}

func (f *front) storeContext() (context.Context, context.CancelFunc) {
	f.client.Block()
	return context.WithTimeout(f.ctx, storeTimeout)
}
