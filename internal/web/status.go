package web

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/metrics"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// status is all that the page shows.
type status struct {
	Version     string `json:"version"`
	NotReady    string `json:"notReady,omitempty"`
	Cause       string `json:"cause,omitempty"`
	Connections int    `json:"connections"`
	Psql        string `json:"psql"`

	Snowflakes snowflakeStatus `json:"snowflakes"`

	Nodes      []nodeRow `json:"nodes"`
	NodesError string    `json:"nodesError,omitempty"`

	Total     int           `json:"total"`
	Troubled  int           `json:"troubled"`
	Matched   int           `json:"matched"`
	Sequences []sequenceRow `json:"sequences"`
}

type snowflakeStatus struct {
	Issued      uint64    `json:"issued,string"`
	Rate        float64   `json:"rate"`
	Past        []float64 `json:"past,omitempty"`
	LeadSeconds float64   `json:"leadSeconds"`
	Layout      string    `json:"layout"`
	EndYear     int       `json:"endYear"`
}

type sequenceRow struct {
	Schema  string    `json:"schema"`
	Name    string    `json:"name"`
	Kind    kind.Kind `json:"kind"`
	Comment string    `json:"comment,omitempty"`
	Error   string    `json:"error,omitempty"`
	Hidden  bool      `json:"hidden,omitempty"`
	NearEnd bool      `json:"nearEnd,omitempty"`

	Current *buffer   `json:"current,omitempty"`
	Standby *buffer   `json:"standby,omitempty"`
	Issued  uint64    `json:"issued,string"`
	Used    float64   `json:"used"`
	Rate    float64   `json:"rate"`
	Past    []float64 `json:"past,omitempty"`

	// Outlook says why there is no SecondsLeft, if there is none.
	Outlook     string  `json:"outlook,omitempty"`
	SecondsLeft float64 `json:"secondsLeft,omitempty"`
}

type buffer struct {
	First int64  `json:"first,string"`
	Last  int64  `json:"last,string"`
	Size  uint64 `json:"size,string"`
	Left  uint64 `json:"left,string"`
}

func bufferOf(r registry.Range) *buffer {
	if r.Left == 0 {
		return nil
	}
	return &buffer{r.First, r.Last, r.Size, r.Left}
}

func (s *Server) status(w http.ResponseWriter, r *http.Request, admin bool) {
	flakes, rates, layout := s.cfg.Snowflakes.Status(), s.monitor.SnowflakeRates(), s.cfg.Snowflakes.Layout()
	st := status{
		Version: s.cfg.Version, Connections: s.cfg.Connections(), Psql: s.cfg.Psql, Sequences: []sequenceRow{},
		NotReady:   errorText(s.monitor.Ready()),
		Cause:      errorText(cmp.Or(s.cfg.Cluster.Drifted(), flakes.Err, s.cfg.Registry.Err())),
		Snowflakes: snowflakeStatus{flakes.Issued, rates.Now, rates.Past, flakes.Lead.Seconds(), layout.String(), layout.End().Year()},
	}
	st.Nodes, st.NodesError = s.nodes()
	live := 0
	for _, n := range st.Nodes {
		if n.Live {
			live++
		}
	}

	words := strings.Fields(strings.ToLower(r.URL.Query().Get("q")))
	top := metrics.NewTop(pageRows, order(r.URL.Query().Get("sort"), strings.Join(words, " ")))
	s.monitor.EachSequence(admin, func(seq metrics.Sequence) {
		st.Total++
		if seq.Urgency() > 0 {
			st.Troubled++
		}
		if matches(&seq, words) {
			st.Matched++
			top.Add(seq)
		}
	})
	for _, seq := range top.Kept() {
		st.Sequences = append(st.Sequences, rowOf(seq, s.monitor.Rates(seq), max(live, 1), time.Until(layout.End())))
	}
	writeJSON(w, st)
}

// matches reports whether each word is in the name, the kind or the comment.
func matches(seq *metrics.Sequence, words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(seq.Name.String() + " " + string(seq.Kind) + " " + seq.Comment)
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// order puts first a sequence whose whole name was searched for, so that it can
// be found among any number that contain it. The default is trouble, then name.
func order(by, search string) func(a, b *metrics.Sequence) int {
	inexact := func(s *metrics.Sequence) int {
		if search != "" && (strings.EqualFold(s.Name.Name, search) || strings.EqualFold(s.Name.String(), search)) {
			return 0
		}
		return 1
	}
	return func(a, b *metrics.Sequence) int {
		chosen := cmp.Compare(b.Urgency(), a.Urgency())
		switch by {
		case "issued":
			chosen = cmp.Compare(b.Issued, a.Issued)
		case "used":
			chosen = cmp.Compare(b.Used, a.Used)
		}
		return cmp.Or(inexact(a)-inexact(b), chosen, strings.Compare(a.Name.Name, b.Name.Name), strings.Compare(a.Name.Schema, b.Name.Schema))
	}
}

// rowOf takes each of the nodes to draw as fast as this one.
func rowOf(seq *metrics.Sequence, rates metrics.Rates, nodes int, layoutLeft time.Duration) sequenceRow {
	row := sequenceRow{
		Schema: seq.Name.Schema, Name: seq.Name.Name, Kind: seq.Kind, Comment: seq.Comment,
		Error: errorText(seq.Err), Hidden: seq.Hidden, NearEnd: seq.NearEnd,
		Current: bufferOf(seq.Current), Standby: bufferOf(seq.Standby),
		Issued: seq.Issued, Used: seq.Used, Rate: rates.Now, Past: rates.Past,
	}
	seconds := float64(seq.Remaining) / (rates.Average * float64(nodes))
	switch {
	case seq.Hidden || seq.Broken:
		row.Outlook = "unknown"
	case seq.Kind == kind.Snowflake:
		row.SecondsLeft = layoutLeft.Seconds()
	case seq.Cycle:
		row.Outlook = "cycles"
	case seq.Remaining == 0:
		row.Outlook = "exhausted"
	case rates.Average == 0:
		row.Outlook = "idle"
	case seq.Kind == kind.Daily && seconds > seq.DayLeft.Seconds():
		row.Outlook = "lasts the day"
	default:
		row.SecondsLeft = seconds
	}
	return row
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
