package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	psqlwire "github.com/jeroenrinzema/psql-wire"

	"github.com/seqwire/seqwire/internal/database/install"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// scriptedUpstream asks for no password, and fails every statement but "ping".
func scriptedUpstream(t *testing.T) string {
	t.Helper()
	server, err := psqlwire.NewServer(func(_ context.Context, query psqlwire.Query) (psqlwire.PreparedStatements, error) {
		if query.Query != "ping" {
			return nil, errors.New("scripted failure")
		}
		return psqlwire.Prepared(psqlwire.NewStatement(func(_ context.Context, w psqlwire.DataWriter, _ []psqlwire.Parameter) error {
			return w.Complete("PONG")
		})), nil
	}, psqlwire.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		t.Fatal(err)
	}
	l := listen(t)
	go func() { _ = server.Serve(l) }()
	return "postgres://" + l.Addr().String() + "?sslmode=disable"
}

// connect logs in to a new proxy.
func connect(t *testing.T, cfg Config) (*Proxy, *pgconn.PgConn, error) {
	t.Helper()
	cfg.Registry = new(registry.Registry)
	p, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	l := listen(t)
	go func() {
		if conn, err := l.Accept(); err == nil {
			if startup, err := wire.ReadStartup(conn); err == nil {
				p.Serve(t.Context(), conn, startup)
			}
		}
	}()
	conn, err := pgconn.Connect(t.Context(), "postgres://u@"+l.Addr().String()+"/d?sslmode=disable")
	return p, conn, err
}

func TestUnchallengedLoginNeedsTrust(t *testing.T) {
	_, _, err := connect(t, Config{Upstream: scriptedUpstream(t)})
	if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "28000" {
		t.Fatalf("got %v, want 28000", err)
	}
}

func TestFailedLookupStandsForTheStatement(t *testing.T) {
	p, conn, err := connect(t, Config{Upstream: scriptedUpstream(t), Trust: true})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Exec(t.Context(), "SELECT snowflake_id()").ReadAll(); err == nil {
		t.Fatal("it was answered without upstream's word")
	}
	// The client got exactly one reply, so the next one is in step.
	if results, err := conn.Exec(t.Context(), "ping").ReadAll(); err != nil || results[0].CommandTag.String() != "PONG" {
		t.Fatalf("got %v, %v", results, err)
	}
	if got, want := p.Stats(), (Stats{Sessions: 1, PassThrough: 1, Lookups: 1}); got != want {
		t.Errorf("stats %+v, want %+v", got, want)
	}
}

// slowSource stands for a process that is paused as it draws.
type slowSource struct {
	now   *time.Time
	pause time.Duration
}

func (s slowSource) TryFill(dst []int64) int {
	*s.now = s.now.Add(s.pause)
	return len(dst)
}

func (s slowSource) Fill(_ context.Context, dst []int64) (int, error) { return s.TryFill(dst), nil }

func TestValueDrawnAfterTheLeaseIsDropped(t *testing.T) {
	for pause, want := range map[time.Duration]int{install.Lease - 1: 1, install.Lease: 0} {
		now := time.Unix(1e9, 0)
		f := newFront(&session{proxy: &Proxy{cfg: Config{Now: func() time.Time { return now }}}})
		p := &plan{asked: now, demand: &demand{}}
		p.demand.add(&source{values: slowSource{&now, pause}, native: 1})
		if values, err := f.supply(p); len(values) != want || err != nil {
			t.Errorf("after %v: %d values and %v, want %d", pause, len(values), err, want)
		}
	}
}

// changingSource stands for a release that comes just before a draw.
type changingSource struct {
	*registry.Sequence
	t *testing.T
}

func (s changingSource) TryFill([]int64) int {
	if _, _, err := s.Advance(s.t.Context(), 1); err != nil {
		s.t.Fatal(err)
	}
	return 0
}

func TestValueOfANewGenerationIsDropped(t *testing.T) {
	reg, err := registry.Open(t.Context(), registry.Config{Store: faultstore.New()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reg.Close(t.Context()) }()
	view := reg.NewView()
	defer view.Close()
	public, _ := view.Schema("public")
	seq, err := view.Create(t.Context(), registry.Blueprint{Schema: public, Name: "s", Options: registry.DefaultOptions(), First: 1})
	if err != nil {
		t.Fatal(err)
	}
	now := time.Unix(1e9, 0)
	f := newFront(&session{ctx: t.Context(), proxy: &Proxy{cfg: Config{Now: func() time.Time { return now }}}})
	for want, values := range []registry.Snowflakes{changingSource{seq, t}, seq} {
		seq.UnchangedSince(0)
		p := &plan{asked: now, demand: &demand{}}
		p.demand.add(&source{values: values, native: 1, adopted: seq, asked: reg.Now()})
		if got, err := f.supply(p); len(got) != want || err != nil {
			t.Errorf("%d values and %v, want %d", len(got), err, want)
		}
	}
}

func TestPassThroughAllocatesNothing(t *testing.T) {
	encode := func(messages ...pgproto3.Message) (out []byte) {
		for _, m := range messages {
			out = wire.Append(out, m)
		}
		return out
	}
	const sql = "SELECT balance FROM accounts WHERE id = 1"
	requests := encode(&pgproto3.Query{String: sql}, &pgproto3.Parse{Query: sql}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{})
	result := encode(&pgproto3.DataRow{Values: [][]byte{{'1'}}}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")}, &pgproto3.ReadyForQuery{TxStatus: 'I'})
	replies := slices.Concat(result, []byte(wire.ParseComplete+wire.BindComplete), result)

	s := &session{proxy: &Proxy{}}
	s.replies.init()
	f, b := newFront(s), &back{session: s}
	allocations := testing.AllocsPerRun(100, func() {
		for rest := requests; len(rest) > 0; {
			n, _ := f.message(rest)
			rest = rest[n:]
		}
		s.replies.expect(f.requests)
		out, _, err := b.filter(replies)
		if string(f.out) != string(requests) || string(out) != string(replies) || err != nil || s.replies.first() != nil {
			t.Fatalf("sent %q, returned %q, error %v", f.out, out, err)
		}
		f.out, f.requests = f.out[:0], f.requests[:0]
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
