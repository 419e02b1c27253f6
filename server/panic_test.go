package server

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// trap is a log that keeps its text, and panics at a record with a chosen word.
// That puts a bug wherever the server logs.
type trap struct {
	word atomic.Pointer[string]
	mu   sync.Mutex
	text strings.Builder
}

func (l *trap) Write(p []byte) (int, error) {
	if word := l.word.Load(); word != nil && strings.Contains(string(p), *word) {
		panic("a planted bug")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *trap) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

type brokenSnowflakes struct{ registry.Snowflakes }

func (brokenSnowflakes) TryFill([]int64) int { panic("a planted bug") }

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	for name, noLoop := range map[string]bool{"loop": false, "goroutines": true} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			ctx, log := t.Context(), new(trap)
			s, err := New(Config{Listen: []string{"127.0.0.1:0"}, HTTP: "127.0.0.1:0", DataDir: t.TempDir(), NoEventLoop: noLoop,
				Log: slog.New(slog.NewTextHandler(log, nil))})
			must(err)
			s.backend.Snowflakes = brokenSnowflakes{}
			s.backend.OnError = func(codes.Code) { panic("a planted bug") }
			go func() { _ = s.Serve() }()
			defer func() { must(s.Shutdown(context.Background())) }()

			url := "postgres://u@" + s.Addr().String() + "/d?sslmode=disable&default_query_exec_mode=simple_protocol"
			bystander, err := pgx.Connect(ctx, url)
			must(err)
			defer bystander.Close(ctx)
			_, err = bystander.Exec(ctx, "CREATE SEQUENCE s")
			must(err)

			run := func(url, sql string) error {
				conn, err := pgx.Connect(ctx, url)
				if err != nil {
					return err
				}
				defer conn.Close(ctx)
				_, err = conn.Exec(ctx, sql)
				return err
			}
			for place, err := range map[string]error{
				"a statement":   run(url, "SELECT snowflake_id()"),
				"a transaction": run(url, "BEGIN; ALTER SEQUENCE s INCREMENT 5; SELECT 1/0"),
				"a login":       run(url+"&statement_timeout=soon", "SELECT 1"),
			} {
				if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "XX000" || e.Severity != "FATAL" {
					t.Errorf("a panic in %s: got %v, want FATAL XX000", place, err)
				}
			}
			for deadline := time.Now().Add(time.Minute); s.clients.count() != 1; time.Sleep(time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%d clients still count toward the limit", s.clients.count())
				}
			}
			_, err = bystander.Exec(ctx, "ALTER SEQUENCE s INCREMENT 2; SELECT nextval('s')")
			must(err)

			reply, err := http.Get("http://" + s.HTTPAddr().String() + "/metrics")
			must(err)
			defer reply.Body.Close()
			metrics, err := io.ReadAll(reply.Body)
			must(err)
			if logged := log.count(`panic="a planted bug" stack=`); logged != 3 || !strings.Contains(string(metrics), "\nseqwire_panics_total 3\n") {
				t.Errorf("want 3 panics logged and counted; %d are logged, and the metrics are:\n%s", logged, metrics)
			}
		})
	}
}

func TestPanicInAnHTTPRequestEndsOnlyThatRequest(t *testing.T) {
	log := new(trap)
	users := t.TempDir() + "/users"
	if err := os.WriteFile(users, []byte(`"u" "right"`), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := New(Config{Listen: []string{"127.0.0.1:0"}, HTTP: "127.0.0.1:0", DataDir: t.TempDir(), AuthFile: users,
		Log: slog.New(slog.NewTextHandler(log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = s.Serve() }()
	defer func() { _ = s.Shutdown(context.Background()) }()

	log.word.Store(new("refused an HTTP request"))
	if reply, err := http.Get("http://u:wrong@" + s.HTTPAddr().String() + "/metrics"); err == nil {
		reply.Body.Close()
		t.Fatalf("the request that panicked got %s", reply.Status)
	}
	reply, err := http.Get("http://u:right@" + s.HTTPAddr().String() + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if metrics, _ := io.ReadAll(reply.Body); !strings.Contains(string(metrics), "\nseqwire_panics_total 1\n") || log.count("a planted bug") != 1 {
		t.Errorf("the panic was not logged and counted once:\n%s", metrics)
	}
}
