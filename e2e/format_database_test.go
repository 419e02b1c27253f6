package e2e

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

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var writeDatabases = flag.String("write-databases", "", "keep what the released install and adopt make, in this `directory` of "+formatsDir)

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
	fixtures, err := filepath.Glob(filepath.Join(formatsDir, "*", "database-*"))
	must(t, err)
	wantEqual(t, "there are fixtures", len(fixtures) >= len(installs), true)
	for _, fixture := range fixtures {
		t.Run(strings.TrimPrefix(fixture, formatsDir+"/"), func(t *testing.T) {
			t.Parallel()
			flags := installs[strings.TrimPrefix(filepath.Base(fixture), "database-")]
			s := newShard(t, "SELECT")
			_, port, err := net.SplitHostPort(s.node.Addr)
			must(t, err)
			psql(t, s.node.URL(), "-f", filepath.Join(fixture, "sequences.sql")).ok(t)
			script := strings.ReplaceAll(string(contentsOf(t, fixture, "database.sql")), callbackPort, port)
			psql(t, s.direct, "-f", writeFile(t, "database.sql", script)).ok(t)

			last := map[string]int64{}
			for _, table := range []string{"orders", "tickets", "events"} {
				last[table] = value[int64](t, s.db, "SELECT max(id) FROM "+table)
			}
			insert := func(conn *pgx.Conn, tables ...string) {
				t.Helper()
				for _, table := range tables {
					id := value[int64](t, conn, "INSERT INTO "+table+" (note) VALUES ('new') RETURNING id")
					if id <= last[table] {
						t.Fatalf("%s got %d after %d", table, id, last[table])
					}
					last[table] = id
				}
			}
			use := func() {
				t.Helper()
				insert(connect(t, s.proxied), "orders", "tickets", "events")
				if flags == nil {
					insert(connect(t, s.direct), "orders", "tickets", "events")
				}
				wantEqual(t, "seqwire issued it", value[int64](t, s.store, "SELECT last_value FROM orders_id_seq") >= last["orders"], true)
			}
			if flags == nil {
				use()
			} else {
				// With neither deposits nor a callback, it must be installed again first.
				wantText(t, wantError(t, connect(t, s.proxied), "0A000", "INSERT INTO orders DEFAULT VALUES").Hint, `Run "seqwire install" again`)
			}
			wantText(t, s.run(t, "adopt", "--all").ok(t), "adopted already")
			s.run(t, "install", flags...).ok(t)
			use()
			if flags == nil {
				mustExec(t, s.db, "ALTER TABLE tickets ALTER id TYPE bigint")
				wantEqual(t, "the store's limit", value[int64](t, s.store, "SELECT max_value FROM pg_sequences WHERE sequencename = 'tickets_id_seq'"), 1<<63-1)
			}

			s.run(t, "release", "--all").ok(t)
			mustExec(t, s.db, "DROP TABLE events")
			s.run(t, "uninstall").ok(t)
			insert(connect(t, s.direct), "orders", "tickets")
			wantEqual(t, "the identity", value[string](t, s.db,
				"SELECT attidentity::text FROM pg_attribute WHERE attrelid = 'tickets'::regclass AND attname = 'id'"), "a")
		})
	}
}

// TestWriteDatabases makes those fixtures with the released binary. To keep them:
//
//	go test ./e2e -run TestWriteDatabases -write-databases 2
func TestWriteDatabases(t *testing.T) {
	t.Parallel()
	for name, flags := range installs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := shardBehind(t, startReleased(t, "--upstream", "postgres://"+sharedPostgres(t).Addr), fixtureTables)
			released := func(args ...string) string { return runProgram(t, "", testenv.Released(t), args...).ok(t) }
			released(append([]string{"install", s.proxied}, flags...)...)
			released("adopt", s.proxied, "--all", "--force")
			conn := connect(t, s.proxied)
			mustExec(t, conn, "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_id(), note text)")
			for _, table := range []string{"orders", "tickets", "events"} {
				mustExec(t, conn, "INSERT INTO "+table+" (note) VALUES ('adopted'), ('adopted')")
			}

			_, port, err := net.SplitHostPort(s.node.Addr)
			must(t, err)
			database := runProgram(t, "", testenv.Need(t, "pg_dump"), s.direct).ok(t)
			database = regexp.MustCompile(`(?m)^\\(un)?restrict .*\n`).ReplaceAllString(database, "") // older psql lacks them
			database = regexp.MustCompile(`\b`+port+`\b`).ReplaceAllString(database, callbackPort)
			wantEqual(t, "the dump has a callback", strings.Contains(database, callbackPort), flags == nil)
			if *writeDatabases == "" {
				return
			}
			dir := filepath.Join(formatsDir, filepath.Base(*writeDatabases), fmt.Sprint("database-", name))
			must(t, os.MkdirAll(dir, 0o755))
			must(t, os.WriteFile(filepath.Join(dir, "database.sql"), []byte(database), 0o644))
			must(t, os.WriteFile(filepath.Join(dir, "sequences.sql"), []byte(released("dump", s.node.URL())), 0o644))
		})
	}
}
