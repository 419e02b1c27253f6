package install

import (
	"embed"
	"io/fs"
	"path"
	"strings"
	"text/template"
	"time"

	"github.com/seqwire/seqwire/snowflake"
	"github.com/seqwire/seqwire/sqlparse"
)

//go:embed sql/*.sql
var sqlFiles embed.FS

// script fills in the files under sql/.
type script struct {
	Layout        snowflake.Layout
	Store         string // its ID
	Database      string // its ID
	Unavailable   string // why dblink cannot be used, if it cannot
	Dblink        string // its schema, quoted
	Stamp         string // changes with the callback, so that sessions reconnect
	Hosts         []int  // the numbers of the callback's hosts, from 1
	TimeoutMillis int64
	Unlogged      string // the keyword, where sequences can be
	Verifier      string // of the proxies' token; empty if seqwire is too old to have one
}

// MissCode is the SQLSTATE of the INFO message by which the database tells a
// proxy that its deposit rested on a wrong guess.
const MissCode = "SW001"

func (script) MissCode() string { return MissCode }
func (script) Marker() string   { return marker }

// AcceptsAnyDeposit reports whether deposits go unchecked, because otherwise no
// insert could get an ID once the proxies are upgraded.
func (s script) AcceptsAnyDeposit() bool { return s.Verifier == "" && s.Unavailable != "" }

// IsNoToken returns SQL for whether a text is other than the token of the proxies on the database's store.
func (s script) IsNoToken(text string) string {
	if s.AcceptsAnyDeposit() {
		return "false"
	}
	return "sha256(textsend(" + text + ")) IS DISTINCT FROM decode('" + s.Verifier + "', 'hex')"
}

// statement returns SQL for a text that changes with each query, and with seed.
func statement(seed string) string {
	return "pg_catalog.hashfloat8extended(pg_catalog.date_part('epoch', pg_catalog.statement_timestamp()), " + seed + ")::pg_catalog.text"
}

// SnowflakeStatement also changes each second where there is a callback, so that
// the time in a snowflake that a slow statement holds stays true.
func (s script) SnowflakeStatement() string {
	if s.Unavailable != "" {
		return statement("0")
	}
	return statement("pg_catalog.date_part('epoch', pg_catalog.timestamptz_mi(pg_catalog.clock_timestamp(), pg_catalog.statement_timestamp()))::bigint")
}

// SnowflakeBatch is the most snowflakes fetched at once: what a worker makes in a few ticks.
func (s script) SnowflakeBatch() int { return min(4096, 4<<s.Layout.SequenceBits) }

func (s script) TimeShift() int    { return s.Layout.WorkerBits() + s.Layout.SequenceBits }
func (s script) UnitMillis() int64 { return s.Layout.Unit.Milliseconds() }
func (s script) Highest() int64    { return s.Layout.Floor(s.Layout.End()) }
func (s script) Epoch() time.Time  { return time.UnixMilli(s.Layout.EpochMillis) }
func (script) Refusal() string     { return Refusal }

// TurnMillis is one host's share of the timeout.
func (s script) TurnMillis() int64 { return max(1, s.TimeoutMillis/int64(len(s.Hosts))) }

// render returns the files in the order to run them. The first defines
// seqwire.ask, which for a draw needs none of the others.
func (s script) render() ([]string, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		// The text goes inside a dollar-quoted body, which a $ could end.
		"literal":   func(text string) string { return sqlparse.QuoteLiteral(strings.ReplaceAll(text, "$", "")) },
		"statement": func() string { return statement("0") },
		"list":      func(items ...string) []string { return items },
		"mask":      func(bits int) int64 { return 1<<bits - 1 },
		"instant":   func(t time.Time) string { return t.UTC().Format("timestamptz '2006-01-02 15:04:05.000+00'") },
	}).ParseFS(sqlFiles, "sql/*.sql")
	if err != nil {
		return nil, err
	}
	names, err := fs.Glob(sqlFiles, "sql/*.sql")
	if err != nil {
		return nil, err
	}
	files := make([]string, len(names))
	for i, name := range names {
		var b strings.Builder
		if err := templates.ExecuteTemplate(&b, path.Base(name), s); err != nil {
			return nil, err
		}
		files[i] = b.String()
	}
	return files, nil
}
