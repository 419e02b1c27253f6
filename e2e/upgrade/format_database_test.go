package upgrade

import (
	"flag"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var writeDatabases = flag.String("write-databases", "", "keep what the released install and adopt make, in this `directory` of "+FormatsDir)

// installs are the kinds of database that a fixture has, with the flags that make them.
var installs = map[string][]string{"dblink": nil, "no-dblink": {"--no-dblink"}}

// callbackPort stands in a fixture for the port of the node that its callback reaches.
const callbackPort = "CALLBACK_PORT"

const fixtureTables = `
	CREATE TABLE orders (id bigserial PRIMARY KEY, note text);
	CREATE TABLE tickets (id int GENERATED ALWAYS AS IDENTITY (START 100 INCREMENT 10) PRIMARY KEY, note text);
	INSERT INTO orders (note) VALUES ('native'), ('native');
	INSERT INTO tickets (note) VALUES ('native')`

// TestStoredDatabases restores each database that a release installed in, and
// uses it as it is, after a new install, and after giving everything back.
func TestStoredDatabases(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Glob(filepath.Join(FormatsDir, "*", "database-*"))
	Must(t, err)
	WantEqual(t, "there are fixtures", len(fixtures) >= len(installs), true)
	for _, fixture := range fixtures {
		t.Run(strings.TrimPrefix(fixture, FormatsDir+"/"), func(t *testing.T) {
			t.Parallel()
			flags := installs[strings.TrimPrefix(filepath.Base(fixture), "database-")]
			s := shardOnFixture(t, fixture)
			_, port, err := net.SplitHostPort(s.Node.Addr)
			Must(t, err)
			script := strings.ReplaceAll(string(ContentsOf(t, fixture, "database.sql")), callbackPort, port)
			Psql(t, s.Direct, "-f", WriteFile(t, "database.sql", script)).OK(t)

			last := map[string]int64{}
			for _, table := range []string{"orders", "tickets", "events"} {
				last[table] = Value[int64](t, s.DB, "SELECT max(id) FROM "+table)
			}
			insert := func(conn *pgx.Conn, tables ...string) {
				t.Helper()
				for _, table := range tables {
					id := Value[int64](t, conn, "INSERT INTO "+table+" (note) VALUES ('new') RETURNING id")
					if id <= last[table] {
						t.Fatalf("%s got %d after %d", table, id, last[table])
					}
					last[table] = id
				}
			}
			use := func() {
				t.Helper()
				insert(Connect(t, s.Proxied), "orders", "tickets", "events")
				if flags == nil {
					insert(Connect(t, s.Direct), "orders", "tickets", "events")
				}
				WantEqual(t, "seqwire issued it", Value[int64](t, s.Store, "SELECT last_value FROM orders_id_seq") >= last["orders"], true)
			}
			if flags == nil {
				use()
			} else {
				// With neither deposits nor a callback, it must be installed again first.
				WantText(t, WantError(t, Connect(t, s.Proxied), "0A000", "INSERT INTO orders DEFAULT VALUES").Hint, `Run "seqwire install" again`)
			}
			s.Run(t, "install", flags...).OK(t)
			WantText(t, s.Run(t, "adopt", "--all").OK(t), "adopted already")
			use()
			if flags == nil {
				MustExec(t, s.DB, "ALTER TABLE tickets ALTER id TYPE bigint")
				WantEqual(t, "the store's limit", Value[int64](t, s.Store, "SELECT max_value FROM pg_sequences WHERE sequencename = 'tickets_id_seq'"), 1<<63-1)
			}

			s.Run(t, "release", "--all").OK(t)
			MustExec(t, s.DB, "DROP TABLE events")
			s.Run(t, "uninstall").OK(t)
			insert(Connect(t, s.Direct), "orders", "tickets")
			WantEqual(t, "the identity", Value[string](t, s.DB,
				"SELECT attidentity::text FROM pg_attribute WHERE attrelid = 'tickets'::regclass AND attname = 'id'"), "a")
		})
	}
}

// shardOnFixture returns an empty database behind a node that has the fixture's
// sequences. From format 2 on a database is tied to its store, so the fixture has
// the node's data directory.
func shardOnFixture(t *testing.T, fixture string) *Shard {
	flags := []string{"--upstream", "postgres://" + SharedPostgres(t).Addr}
	if _, err := os.Stat(filepath.Join(fixture, "node")); err == nil {
		return ShardBehind(t, startOnFixture(t, StartNode, filepath.Join(fixture, "node"), flags...), "SELECT")
	}
	n := StartNode(t, flags...)
	Psql(t, n.URL(), "-f", filepath.Join(fixture, "sequences.sql")).OK(t)
	return ShardBehind(t, n, "SELECT")
}

// TestWriteDatabases makes those fixtures with the released binary. To keep them:
//
//	go test ./e2e/upgrade -run TestWriteDatabases -write-databases 2
func TestWriteDatabases(t *testing.T) {
	t.Parallel()
	for name, flags := range installs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := ShardBehind(t, StartReleased(t, "--upstream", "postgres://"+SharedPostgres(t).Addr), fixtureTables)
			released := func(args ...string) string { return RunProgram(t, "", testenv.Released(t), args...).OK(t) }
			released(append([]string{"install", s.Proxied}, flags...)...)
			released("adopt", s.Proxied, "--all", "--force")
			conn := Connect(t, s.Proxied)
			MustExec(t, conn, "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), note text)")
			for _, table := range []string{"orders", "tickets", "events"} {
				MustExec(t, conn, "INSERT INTO "+table+" (note) VALUES ('adopted'), ('adopted')")
			}

			_, port, err := net.SplitHostPort(s.Node.Addr)
			Must(t, err)
			database := RunProgram(t, "", testenv.Need(t, "pg_dump"), s.Direct).OK(t)
			database = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAllString(database, "") // older psql lacks them
			database = regexp.MustCompile(`\b`+port+`\b`).ReplaceAllString(database, callbackPort)
			WantEqual(t, "the dump has a callback", strings.Contains(database, callbackPort), flags == nil)
			if *writeDatabases == "" {
				return
			}
			dir := filepath.Join(FormatsDir, filepath.Base(*writeDatabases), fmt.Sprint("database-", name))
			Must(t, os.MkdirAll(dir, 0o755))
			Must(t, os.WriteFile(filepath.Join(dir, "database.sql"), []byte(database), 0o644))
			Must(t, os.WriteFile(filepath.Join(dir, "sequences.sql"), []byte(released("dump", s.Node.URL())), 0o644))
			s.Node.Kill()
			packDataDir(t, s.Node, filepath.Join(dir, "node"))
		})
	}
}
