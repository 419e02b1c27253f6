package session

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/ddl"
	"github.com/seqwire/seqwire/internal/sql/pgcatalog"
)

// host is the session as its scope and the catalog's functions see it.
type host struct{ s *Session }

func (h host) User() string                { return h.s.user }
func (h host) Database() string            { return h.s.database }
func (h host) Admin() bool                 { return h.s.admin }
func (h host) Restoring() bool             { return h.s.settings.ForwardOnly }
func (h host) PID() int32                  { return h.s.pid }
func (h host) SearchPath() []string        { return h.s.settings.SearchPath }
func (h host) Location() *time.Location    { return h.s.settings.Location }
func (h host) TransactionStart() time.Time { return h.s.tx.start }
func (h host) Scope() *ddl.Scope           { return h.s.scope }
func (h host) Notice(e *sqlerr.Error)      { h.s.notice(e) }

func (h host) Nextval(_ context.Context, seq *registry.Sequence) (int64, error) {
	return h.takeOne(h.s.counters.of(seq))
}

func (h host) SnowflakeID(context.Context) (int64, error) { return h.takeOne(&h.s.counters.snowflakes) }

func (h host) takeOne(c *counter) (int64, error) {
	_, err := h.s.take(c, h.s.block[:1])
	return h.s.block[0], err
}

func (h host) Currval(seq *registry.Sequence) (int64, error) {
	if err := h.s.scope.Need(seq, acl.ToRead); err != nil {
		return 0, err
	}
	if c := h.s.counters.bySequence[seq]; c != nil && c.drawn {
		return c.current, nil
	}
	return 0, sqlerr.New(codes.ObjectNotInPrerequisiteState,
		`currval of sequence "%s" is not yet defined in this session`, h.s.scope.Info(seq).Name.Name)
}

func (h host) Lastval() (int64, error) {
	if c := h.s.counters.last; c != nil && h.s.scope.Exists(c.sequence) {
		return c.current, h.s.scope.Need(c.sequence, acl.ToRead)
	}
	return 0, sqlerr.New(codes.ObjectNotInPrerequisiteState, "lastval is not yet defined in this session")
}

func (h host) Setval(ctx context.Context, seq *registry.Sequence, v int64, called bool) error {
	info := h.s.scope.Info(seq)
	if h.s.settings.ReadOnly() && !info.Temp {
		return sqlerr.ReadOnly("setval()")
	}
	if h.s.settings.ForwardOnly {
		return h.moveForward(ctx, seq, info.Options, v, called)
	}
	if err := h.s.scope.Setval(ctx, seq, v, called); err != nil {
		return err
	}
	if called {
		c := h.s.counters.of(seq)
		c.current, c.drawn = v, true
	}
	return nil
}

// moveForward is setval under seqwire.forward_only.
func (h host) moveForward(ctx context.Context, seq *registry.Sequence, o registry.Options, v int64, called bool) error {
	if !called {
		before := v - o.Increment
		if overflowed := before < v != (o.Increment > 0); !overflowed && before >= o.Min && before <= o.Max {
			one := []registry.Advance{{Sequence: seq, To: before}}
			if err := h.Advance(ctx, one); err != nil || one[0].Position == before {
				return err
			}
		}
		// The sequence may still stand less than one increment before v. Unless v is its
		// next value, advance past v.
		if last, drawn, err := seq.Position(ctx); err != nil || last == v && !drawn {
			return err
		}
	}
	return h.Advance(ctx, []registry.Advance{{Sequence: seq, To: v}})
}

func (h host) Advance(ctx context.Context, all []registry.Advance) error {
	for _, a := range all {
		if h.s.settings.ReadOnly() && !registry.IsTemp(a.Sequence.OID()) {
			return sqlerr.ReadOnly("seqwire.advance()")
		}
	}
	return h.s.scope.Advance(ctx, all)
}

func (h host) Setting(name string) (string, error) {
	_, value, err := h.s.settings.Show(name)
	return value, err
}

func (h host) SetConfig(name string, value *string, local bool) (string, error) {
	if err := h.s.settings.Set(name, value, local); err != nil {
		return "", err
	}
	return h.Setting(name)
}

func (h host) Settings() []pgcatalog.Setting {
	var list []pgcatalog.Setting
	for _, e := range h.s.settings.Entries() {
		list = append(list, pgcatalog.Setting{Name: e.Name, Value: e.Value, Default: e.Reset, Unit: e.Unit, Type: e.Type, ReadOnly: e.Fixed})
	}
	return list
}

func (h host) Prepared() []pgcatalog.Prepared {
	var list []pgcatalog.Prepared
	for _, name := range slices.Sorted(maps.Keys(h.s.statements.named)) {
		p := h.s.statements.named[name]
		list = append(list, pgcatalog.Prepared{Name: name, SQL: p.text, Time: p.made, Params: p.params, FromSQL: p.fromSQL})
	}
	return list
}
