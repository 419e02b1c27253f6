package harness

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

// OwnedDatabase is a database that its sequences' owner reaches, who is no superuser.
type OwnedDatabase struct {
	*pgx.Conn
	T        *testing.T
	URL      string
	SuperURL string
}

func NewOwnedDatabase(t *testing.T, schema string) *OwnedDatabase {
	t.Helper()
	return OwnedDatabaseOn(t, SharedPostgres(t), schema)
}

func OwnedDatabaseOn(t *testing.T, server *testenv.Postgres, schema string) *OwnedDatabase {
	t.Helper()
	superURL := server.NewDatabase(t)
	super := Connect(t, superURL)
	name := super.Config().Database
	MustExec(t, super, fmt.Sprintf("CREATE ROLE owner_%s LOGIN; ALTER DATABASE %[1]s OWNER TO owner_%[1]s", name))
	Must(t, super.Close(t.Context()))
	db := &OwnedDatabase{T: t, SuperURL: superURL, URL: WithLogin(t, superURL, url.User("owner_"+name))}
	db.Conn = Connect(t, db.URL)
	db.Do(schema)
	return db
}

// At returns the same role's connection to a copy of the database.
func (d *OwnedDatabase) At(old, replacement string) *OwnedDatabase {
	d.T.Helper()
	c := &OwnedDatabase{T: d.T, URL: strings.Replace(d.URL, old, replacement, 1), SuperURL: strings.Replace(d.SuperURL, old, replacement, 1)}
	c.Conn = Connect(d.T, c.URL)
	return c
}

func (d *OwnedDatabase) Do(sql string) {
	d.T.Helper()
	MustExec(d.T, d.Conn, sql)
}

func (d *OwnedDatabase) Number(sql string) int64 {
	d.T.Helper()
	return Value[int64](d.T, d.Conn, sql)
}

func (d *OwnedDatabase) Insert(table string) int64 {
	d.T.Helper()
	return d.Number("INSERT INTO " + table + " DEFAULT VALUES RETURNING id::bigint")
}

func (d *OwnedDatabase) Address() string {
	c := d.Config()
	return fmt.Sprintf("%s:%d/%s", c.Host, c.Port, c.Database)
}

// Bounds are a sequence's MINVALUE and MAXVALUE.
type Bounds struct{ Min, Max int64 }

func (d *OwnedDatabase) Bounds(sequence string) (b Bounds) {
	d.T.Helper()
	Must(d.T, d.QueryRow(d.T.Context(), "SELECT seqmin, seqmax FROM pg_sequence WHERE seqrelid = $1::regclass", sequence).Scan(&b.Min, &b.Max))
	return b
}

func (b Bounds) Overlaps(o Bounds) bool { return b.Min <= o.Max && o.Min <= b.Max }

// Fleet is a seqwire and the databases that a command is given.
type Fleet struct {
	T         *testing.T
	Node      *Node
	Databases []*OwnedDatabase
}

func NewFleet(t *testing.T, schemas ...string) Fleet {
	t.Helper()
	f := Fleet{T: t, Node: StartNode(t)}
	for _, schema := range schemas {
		f.Databases = append(f.Databases, NewOwnedDatabase(t, schema))
	}
	return f
}

func (f Fleet) Of(databases ...*OwnedDatabase) Fleet {
	f.Databases = databases
	return f
}

func (f Fleet) Run(command string, args ...string) Result {
	f.T.Helper()
	all := []string{command, f.Node.URL()}
	for _, db := range f.Databases {
		all = append(all, "--database", db.URL)
	}
	return Seqwire(f.T, append(all, args...)...)
}

func (f Fleet) Delegate(args ...string) string {
	f.T.Helper()
	return f.Run("delegate", args...).OK(f.T)
}

const UsersTable = "CREATE TABLE users (id bigserial PRIMARY KEY);"

// Spend uses up a database's range.
func (d *OwnedDatabase) Spend(sequence string) {
	d.T.Helper()
	d.Do("SELECT setval(seqrelid, seqmax) FROM pg_sequence WHERE seqrelid = '" + sequence + "'::regclass")
}

// LoseEvidence restores a store, and starts the node on a new data directory.
func (f Fleet) LoseEvidence(restore func(), flags ...string) {
	f.T.Helper()
	f.Node.Kill()
	Must(f.T, os.RemoveAll(f.Node.DataDir))
	restore()
	f.Node.SetFlags(flags...)
	f.Node.Restart()
}

// AwaitBounds waits until a sequence's bounds are as wanted, and returns them.
func (d *OwnedDatabase) AwaitBounds(sequence string, wanted func(Bounds) bool) (b Bounds) {
	d.T.Helper()
	Eventually(d.T, func() error {
		b = d.Bounds(sequence)
		if !wanted(b) {
			return fmt.Errorf("%s has %v in %s", sequence, b, d.Address())
		}
		return nil
	})
	return b
}

type StatusReport struct {
	Sequences []struct {
		Database, Sequence, State string
		Checked                   bool
		Max                       int64 `json:"range_max"`
	}
	Findings []struct{ Kind, Database, Sequence, Problem, Remedy string }
}

// Status runs the command, and checks the kinds of its findings and its exit status.
func (f Fleet) Status(kinds ...string) (report StatusReport) {
	f.T.Helper()
	r := f.Run("status", "--json")
	Must(f.T, json.Unmarshal([]byte(r.Out), &report))
	var got []string
	for _, finding := range report.Findings {
		got = append(got, finding.Kind)
	}
	if !slices.Equal(slices.Compact(got), kinds) || r.status != min(1, len(kinds)) {
		f.T.Fatalf("want findings %q, and got exit status %d with:\n%s%s", kinds, r.status, r.Out, r.Err)
	}
	return report
}

// Cure runs what the first finding says to, in a shell.
func (f Fleet) Cure(report StatusReport) {
	f.T.Helper()
	command, ok := strings.CutPrefix(report.Findings[0].Remedy, "run seqwire")
	if !ok {
		f.T.Fatalf("the remedy is %q", report.Findings[0].Remedy)
	}
	RunProgram(f.T, "", "/bin/sh", "-c", Binary(f.T)+command+" --range=1000").OK(f.T)
}
