package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	psqlwire "github.com/jeroenrinzema/psql-wire"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/upstream"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/sql/budget"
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
	cfg.Registry, cfg.Memory = new(registry.Registry), budget.New(1<<20)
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

	s := newSession(&Proxy{cfg: Config{Memory: budget.New(1 << 20)}}, &wire.Startup{}, &upstream.Greeting{})
	allocations := testing.AllocsPerRun(100, func() {
		for rest := requests; len(rest) > 0; {
			rest = rest[s.front.message(rest):]
		}
		sent := s.pipe.Take()
		out, _, err := s.replies.Filter(replies)
		if string(sent) != string(requests) || string(out) != string(replies) || err != nil || s.pipe.State().Owed {
			t.Fatalf("sent %q, returned %q, error %v", sent, out, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
