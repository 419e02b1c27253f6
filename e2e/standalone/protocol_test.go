package standalone

import (
	"flag"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgproto3/v2"

	. "github.com/seqwire/seqwire/e2e/harness"
)

var update = flag.Bool("update", false, "rewrite the replies in testdata/protocol with PostgreSQL's")

// TestTranscripts replays testdata/protocol against seqwire, and against
// PostgreSQL to show that the replies written there are the right ones.
//
// A line that starts with a space is a reply. Any other is a comment or a
// message, whose fields are split at " | ". Messages are sent in one write, up
// to a Query or a Sync.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("../testdata/protocol/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			t.Run("PostgreSQL", func(t *testing.T) {
				pg := SharedPostgres(t)
				replayTranscript(t, file, LoginRaw(t, pg.Addr, path.Base(strings.Split(pg.NewDatabase(t), "?")[0])), *update)
			})
			EachTransport(t, func(t *testing.T, flags ...string) {
				replayTranscript(t, file, LoginRaw(t, StartNode(t, flags...).Addr, "any"), false)
			})
		})
	}
}

func replayTranscript(t *testing.T, file string, c *RawClient, rewrite bool) {
	text, err := os.ReadFile(file)
	Must(t, err)
	want := strings.Split(string(text), "\n")
	var got []string
	var batch []pgproto3.FrontendMessage
	for _, line := range want {
		if strings.HasPrefix(line, " ") {
			continue
		}
		got = append(got, line)
		if line == "" || line[0] == '#' {
			continue
		}
		kind, fields, _ := strings.Cut(line, " ")
		batch = append(batch, transcriptMessage(t, kind, strings.Split(fields, " | ")))
		if kind == "Query" || kind == "Sync" {
			c.Send(batch...)
			batch = nil
			for _, reply := range c.Until("Ready") {
				got = append(got, "  "+reply)
			}
		}
	}
	if rewrite {
		Must(t, os.WriteFile(file, []byte(strings.Join(got, "\n")), 0o644))
		return
	}
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			excerpt := func(lines []string) string { return strings.Join(lines[max(i-4, 0):min(i+3, len(lines))], "\n") }
			t.Fatalf("%s:%d: got\n%s\n\nwant\n%s", file, i+1, excerpt(got), excerpt(want))
		}
	}
}

// transcriptMessage reads one of these, where "-" is the unnamed one or none:
//
//	Query sql
//	Parse name | sql [| type OIDs]
//	Bind portal | statement [| result formats [| parameter]...]
//	Describe S|P | name        Close S|P | name
//	Execute portal [| rows]    Flush    Sync
//
// A parameter is NULL, text, or a Go string literal for the binary format.
func transcriptMessage(t *testing.T, kind string, fields []string) pgproto3.FrontendMessage {
	field := func(i int) string {
		if i >= len(fields) || fields[i] == "-" {
			return ""
		}
		return fields[i]
	}
	switch kind {
	case "Query":
		return &pgproto3.Query{String: field(0)}
	case "Parse":
		return &pgproto3.Parse{Name: field(0), Query: field(1), ParameterOIDs: transcriptNumbers[uint32](t, field(2))}
	case "Bind":
		bind := &pgproto3.Bind{DestinationPortal: field(0), PreparedStatement: field(1), ResultFormatCodes: transcriptNumbers[int16](t, field(2))}
		for _, parameter := range fields[min(3, len(fields)):] {
			raw, format := []byte(parameter), int16(0)
			if unquoted, err := strconv.Unquote(parameter); err == nil {
				raw, format = []byte(unquoted), 1
			} else if parameter == "NULL" {
				raw = nil
			}
			bind.Parameters, bind.ParameterFormatCodes = append(bind.Parameters, raw), append(bind.ParameterFormatCodes, format)
		}
		return bind
	case "Describe":
		return &pgproto3.Describe{ObjectType: field(0)[0], Name: field(1)}
	case "Close":
		return &pgproto3.Close{ObjectType: field(0)[0], Name: field(1)}
	case "Execute":
		return &pgproto3.Execute{Portal: field(0), MaxRows: append(transcriptNumbers[uint32](t, field(1)), 0)[0]}
	case "Flush":
		return &pgproto3.Flush{}
	case "Sync":
		return &pgproto3.Sync{}
	}
	t.Fatalf("unknown message %q", kind)
	return nil
}

func transcriptNumbers[N int16 | uint32](t *testing.T, text string) (numbers []N) {
	for _, word := range strings.Fields(text) {
		n, err := strconv.Atoi(word)
		Must(t, err)
		numbers = append(numbers, N(n))
	}
	return numbers
}
