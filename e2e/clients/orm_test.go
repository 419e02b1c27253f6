package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// ormRows is how many rows an ORM inserts in each table in a round.
const ormRows = 5

// testORM runs an ORM on a direct connection, and then through the proxy with its keys
// adopted. Each round migrates, then inserts rows named round+"1" and up in table events,
// whose key is a snowflake, and in the adopted tables. It returns the lines
// "table name id", with the IDs as the ORM read them back.
func testORM(t *testing.T, adopted []string, round func(address, round string) string) {
	t.Parallel()
	s := NewShard(t, "")
	s.Run(t, "install").OK(t)
	last := map[string]int64{"events": Value[int64](t, s.DB, "SELECT snowflake_id()")}
	wantRound := func(address, name string) {
		t.Helper()
		printed := round(address, name)
		var stored []string
		for _, table := range append([]string{"events"}, adopted...) {
			ids := Column[int64](t, s.DB, "SELECT id FROM "+table+" WHERE starts_with(name, $1) ORDER BY name", name)
			WantAscending(t, table, append([]int64{last[table]}, ids...), ormRows+1)
			last[table] = ids[ormRows-1]
			for i, id := range ids {
				stored = append(stored, fmt.Sprintf("%s %s%d %d", table, name, i+1, id))
			}
		}
		WantSteps(t, printed, stored...)
	}
	wantRound(s.Direct, "native")

	s.Run(t, "adopt", "--all").OK(t)
	for _, table := range adopted {
		if table != "invoices" { // whose identity is delegated
			last[table] = Value[int64](t, s.Store, "SELECT setval('"+table+"_id_seq', 1000000)") // where only seqwire's sequence can be
		}
	}
	definition := s.Definition(t)
	wantRound(s.Proxied, "adopted")
	WantDefinition(t, "after migrating again", s.Definition(t), definition)
}

func TestORMSQLAlchemy(t *testing.T) {
	t.Parallel()
	for _, driver := range []string{"psycopg2", "psycopg", "asyncpg"} {
		t.Run(driver, func(t *testing.T) {
			testORM(t, []string{"orders", "invoices", "tickets"}, func(address, round string) string {
				return RunPython(t, "orm_sqlalchemy.py", driver, address, round)
			})
		})
	}
}

func TestORMDjango(t *testing.T) {
	migrations := t.TempDir()
	testORM(t, []string{"invoices"}, func(address, round string) string {
		return RunPython(t, "orm_django.py", migrations, address, round)
	})
}

func TestORMSequelize(t *testing.T) {
	testORM(t, []string{"orders", "invoices"}, func(address, round string) string {
		return RunNode(t, "orm_sequelize.js", address, round)
	})
}

// These have only a snowflake key. Their ordinary keys are for delegation.
func TestORMRails(t *testing.T) {
	testORM(t, nil, func(address, round string) string { return RunRuby(t, "orm_rails.rb", address, round) })
}

func TestORMTypeORM(t *testing.T) {
	testORM(t, nil, func(address, round string) string { return RunNode(t, "orm_typeorm.js", address, round) })
}

func TestORMJDBCGeneratedKeys(t *testing.T) {
	testORM(t, []string{"orders", "invoices"}, func(address, round string) string {
		return RunJDBC(t, "keys", address, round)
	})
}

func TestORMHibernateStatements(t *testing.T) {
	t.Parallel()
	s := NewShard(t, "")
	s.Run(t, "install").OK(t)
	WantSteps(t, RunJDBC(t, "hibernate", s.Proxied), hibernateBoot, "block 1", "block 51")
	s.Run(t, "adopt", "book_seq").OK(t)
	WantEqual(t, "seqwire's next block", Value[int64](t, s.Store, "SELECT nextval('book_seq')"), 101)
	// Of a handle's options, Hibernate checks only the increment.
	WantText(t, RunJDBC(t, "hibernate", s.Proxied), " 50\nblock 151\nblock 201\n")
}

// A block of docs/guides/clients.md that follows a link to a test's file is taken from it.
func TestORMRecipesAreTheTestedCode(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join("../../docs/guides", path))
		Must(t, err)
		return string(text)
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	recipes := regexp.MustCompile("(?s)\\]\\((\\.\\./\\.\\./e2e/[^)]+)\\):\n\n```\\w+\n(.*?)```").FindAllStringSubmatch(read("clients.md"), -1)
	WantEqual(t, "recipes", len(recipes), 9)
	for _, recipe := range recipes {
		if !strings.Contains(words(read(recipe[1])), words(recipe[2])) {
			t.Errorf("%s does not have:\n%s", recipe[1], recipe[2])
		}
	}
}
