package standalone

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"
	"github.com/jackc/pgx/v5/pgconn"

	. "github.com/seqwire/seqwire/e2e/harness"
)

var (
	differentialFirst = flag.Uint64("differential.seed", 1, "the first seed of TestDifferential")
	differentialSeeds = flag.Uint64("differential.seeds", 30, "how many seeds TestDifferential runs")
)

const exchangesPerSeed = 150

// TestDifferential sends the same random exchanges to seqwire and PostgreSQL,
// and compares every reply. What it leaves out is in docs/differences.md.
func TestDifferential(t *testing.T) {
	pg := SharedPostgres(t)
	cfg, err := pgconn.ParseConfig(pg.NewDatabase(t))
	Must(t, err)
	n := StartNode(t)
	var compared, failed, rows int
	for seed := *differentialFirst; seed < *differentialFirst+*differentialSeeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ours, theirs := LoginRaw(t, n.Addr, cfg.Database), LoginRaw(t, pg.Addr, cfg.Database)
			for _, c := range []*RawClient{ours, theirs} {
				WantText(t, c.Query(differentialSetUp), "Complete SET\nReady I")
				defer c.Query("DISCARD ALL") // or PostgreSQL's cleanup could race with the next seed
				defer c.Query("ROLLBACK")
			}
			g := &exchanges{dice: dice{rand.New(rand.NewPCG(seed, 0))}, database: cfg.Database}
			var history []string
			for range exchangesPerSeed {
				batch := g.next()
				got, want := repliesTo(ours, batch), repliesTo(theirs, batch)
				if strings.Contains(got, "cannot be rolled back") || strings.Contains(want, "ERROR 55006") {
					return // from here on the two differ, as documented
				}
				history = append(history, describeBatch(batch))
				if got != want {
					t.Fatalf("after:\n%s\n\nseqwire:\n%s\n\nPostgreSQL:\n%s", strings.Join(history, "\n"), got, want)
				}
				g.status = want[len(want)-1]
				g.erred = g.status != 'I' && (g.erred || strings.Contains(want, "ERROR "))
				compared++
				failed += strings.Count(want, "ERROR ")
				rows += strings.Count(want, "Row ")
			}
		})
	}
	t.Logf("%d exchanges compared, with %d rows and %d errors", compared, rows, failed)
	if !t.Failed() && *differentialSeeds > 10 && (rows < compared/10 || failed > compared*3/4) {
		t.Error("too few exchanges succeed for the comparison to mean much")
	}
}

const differentialSetUp = `DROP SCHEMA IF EXISTS public, x, "Y", postgres CASCADE; CREATE SCHEMA public; CREATE SCHEMA x;
	CREATE SEQUENCE a; CREATE SEQUENCE x.a START 100; CREATE SEQUENCE b MAXVALUE 12; SET application_name = ''`

var (
	tempSchemaNumber = regexp.MustCompile(`pg_temp_\d+`)
	notEnforced      = regexp.MustCompile(`^NOTICE 00000 .*not enforced by seqwire`)
)

// repliesTo sends a batch, which ends in its only Query or Sync.
func repliesTo(c *RawClient, batch []pgproto3.FrontendMessage) string {
	c.Send(batch...)
	replies := slices.DeleteFunc(c.Until("Ready"), notEnforced.MatchString)
	// PostgreSQL runs an EXECUTE to its end before it sends the first row.
	if strings.Contains(describeBatch(batch), "EXECUTE") && slices.ContainsFunc(replies, IsError) {
		replies = slices.DeleteFunc(replies, func(r string) bool { return strings.HasPrefix(r, "Row") || strings.HasPrefix(r, "Columns") })
	}
	// The protocol gives the statuses before ReadyForQuery no order.
	end := len(replies) - 1
	start := end
	for start > 0 && strings.HasPrefix(replies[start-1], "Status ") {
		start--
	}
	slices.Sort(replies[start:end])
	return tempSchemaNumber.ReplaceAllString(strings.Join(replies, "\n"), "pg_temp_N")
}

func describeBatch(batch []pgproto3.FrontendMessage) string {
	var parts []string
	for _, message := range batch {
		switch m := message.(type) {
		case *pgproto3.Query:
			parts = append(parts, m.String)
		case *pgproto3.Bind:
			parts = append(parts, fmt.Sprintf("Bind{%q %q %v %q %v}", m.DestinationPortal, m.PreparedStatement, m.ParameterFormatCodes, m.Parameters, m.ResultFormatCodes))
		default:
			parts = append(parts, strings.TrimPrefix(fmt.Sprintf("%T%v", m, m), "*pgproto3."))
		}
	}
	return strings.Join(parts, " | ")
}

// exchanges makes random batches of protocol messages.
type exchanges struct {
	dice
	database string
	status   byte // of the last ReadyForQuery
	erred    bool // the open transaction has had an error since its portals were closed
	hidden   bool // a name may have been hidden since the last DISCARD PLANS
}

var hidesName = regexp.MustCompile(`CREATE|RENAME|SET SCHEMA`)

// next is random, except that PostgreSQL is made to resolve a prepared
// statement's names again, as seqwire always does, once one may be hidden.
func (g *exchanges) next() []pgproto3.FrontendMessage {
	for {
		erred := g.erred
		batch := g.random()
		text := describeBatch(batch)
		hides, reuses := hidesName.MatchString(text), strings.Contains(text, "EXECUTE") || bindsOldStatement(batch)
		if !reuses || !hides && !g.hidden {
			g.hidden = g.hidden || hides
			return batch
		}
		g.erred = erred
		if !hides && g.status != 'E' {
			g.hidden = false
			return simpleQuery("DISCARD PLANS")
		}
	}
}

func bindsOldStatement(batch []pgproto3.FrontendMessage) bool {
	parsed := map[string]bool{}
	for _, message := range batch {
		switch m := message.(type) {
		case *pgproto3.Parse:
			parsed[m.Name] = true
		case *pgproto3.Bind:
			if !parsed[m.PreparedStatement] {
				return true
			}
		}
	}
	return false
}

func simpleQuery(sql string) []pgproto3.FrontendMessage {
	return []pgproto3.FrontendMessage{&pgproto3.Query{String: sql}}
}

func (g *exchanges) random() []pgproto3.FrontendMessage {
	switch n := g.IntN(100); {
	case g.status == 'E' && n < 70:
		return simpleQuery(g.pick("ROLLBACK", "COMMIT", "ROLLBACK TO p", "ROLLBACK TO p", "ROLLBACK AND CHAIN"))
	case g.status == 'I' && n < 12, n < 1:
		return simpleQuery(g.alterOptions())
	case g.status == 'I' && n < 14: // rolled back, it would take later draws with it in PostgreSQL
		return simpleQuery("ALTER SEQUENCE " + g.name() + g.pick(" SET LOGGED", " SET UNLOGGED"))
	case n < 62:
		return simpleQuery(g.statement())
	case n < 72:
		return simpleQuery(g.statement() + "; " + g.statement() + g.pick("", ";", "; "+g.statement()))
	}
	var batch []pgproto3.FrontendMessage
	if g.erred { // what is left of a portal that failed differs
		batch = append(batch, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Close{ObjectType: 'P', Name: "p1"})
		g.erred = false
	}
	for range 1 + g.IntN(3) {
		batch = append(batch, g.extended()...)
	}
	return append(batch, &pgproto3.Sync{})
}

// extended returns a well-formed run of a statement, with a message now and
// then left out or aimed at another statement or portal.
func (g *exchanges) extended() []pgproto3.FrontendMessage {
	anyStatement := func() string { return g.pick("", "", "", "s1", "s2") }
	anyPortal := func() string { return g.pick("", "", "", "p1") }
	switch g.IntN(12) {
	case 0:
		return []pgproto3.FrontendMessage{&pgproto3.Close{ObjectType: 'S', Name: anyStatement()}}
	case 1:
		return []pgproto3.FrontendMessage{&pgproto3.Close{ObjectType: 'P', Name: anyPortal()}, &pgproto3.Flush{}}
	case 2:
		return []pgproto3.FrontendMessage{&pgproto3.Execute{Portal: anyPortal(), MaxRows: g.Uint32N(3)}}
	case 3:
		return []pgproto3.FrontendMessage{&pgproto3.Bind{PreparedStatement: g.pick(anyStatement(), "q1")}, &pgproto3.Execute{}}
	}
	statement, portal := anyStatement(), anyPortal()
	parse := &pgproto3.Parse{Name: statement, Query: g.statement()}
	bind := &pgproto3.Bind{DestinationPortal: portal, PreparedStatement: statement}
	if g.IntN(3) == 0 {
		parse.Query, parse.ParameterOIDs, bind.Parameters = g.parameterized()
	} else if !strings.Contains(parse.Query, "regclass") && !strings.Contains(parse.Query, "schema") && g.IntN(3) == 0 {
		bind.ResultFormatCodes = []int16{1} // not for OIDs or temporary schemas' names, which are each server's own
	}
	limit := g.Uint32N(2) * g.Uint32N(4)
	if strings.HasPrefix(parse.Query, "EXECUTE") {
		statement, portal, limit = "", "", 0 // see repliesTo
		parse.Name, bind.PreparedStatement, bind.DestinationPortal = "", "", ""
	}
	all := []pgproto3.FrontendMessage{
		&pgproto3.Close{ObjectType: 'S', Name: statement}, parse, &pgproto3.Describe{ObjectType: 'S', Name: statement},
		bind, &pgproto3.Describe{ObjectType: 'P', Name: portal}, &pgproto3.Execute{Portal: portal, MaxRows: limit},
	}
	return slices.DeleteFunc(all, func(m pgproto3.FrontendMessage) bool {
		return g.IntN(15) == 0 && (m != parse || bind.ResultFormatCodes == nil) && !strings.HasPrefix(parse.Query, "EXECUTE")
	})
}

func (g *exchanges) parameterized() (sql string, types []uint32, values [][]byte) {
	const int4, int8, text, varchar = 23, 20, 25, 1043
	name := []byte(g.name())
	if g.IntN(12) == 0 {
		name = nil
	}
	switch g.IntN(5) {
	case 0:
		return "SELECT setval($1, $2)", nil, [][]byte{name, []byte(g.number())}
	case 1:
		return "SELECT nextval($1) FROM generate_series(1, $2)", []uint32{0, []uint32{0, int4, int8}[g.IntN(3)]}, [][]byte{name, []byte(g.pick("0", "1", "3", "x"))}
	case 2:
		return g.pick("SELECT nextval($1::text)", "SELECT nextval($1::regclass)", "SELECT currval($1)"), nil, [][]byte{name}
	}
	return "SELECT nextval($1)", [][]uint32{nil, {text}, {varchar}}[g.IntN(3)], [][]byte{name}
}
