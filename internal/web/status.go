package web

import (
	"cmp"
	"net/http"
	"regexp"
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

	Managed *managedStatus `json:"managed,omitempty"`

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
	NearEnd bool      `json:"nearEnd,omitempty"` // by the share that is used, or by the time left

	Type      registry.Type `json:"type,omitempty"`
	Remaining uint64        `json:"remaining,string,omitempty"`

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
		Version: s.cfg.Version, Connections: s.cfg.Connections(), Psql: s.psql(r, admin), Sequences: []sequenceRow{},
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

	layoutLeft := time.Until(layout.End())
	words := strings.Fields(searchable(r.URL.Query().Get("q")))
	st.Managed = s.managed(words)
	top := metrics.NewTop(metrics.PageRows, order(r.URL.Query().Get("sort"), strings.Join(words, " ")))
	withForecast := func(seq metrics.Sequence) metrics.Sequence {
		seq.SecondsLeft, _ = forecast(&seq, s.monitor.Rates(&seq), max(live, 1), layoutLeft)
		return seq
	}
	othersTroubled := s.monitor.Notable(admin, func(seq metrics.Sequence) {
		seq = withForecast(seq)
		if seq.Urgency() > 0 {
			st.Troubled++
		}
		if len(words) == 0 {
			top.Add(seq)
		}
	})
	st.Total, st.Troubled = s.cfg.Registry.Len(), st.Troubled+othersTroubled
	if len(words) == 0 {
		st.Matched = st.Total
	} else {
		s.monitor.Search(admin, func(seq registry.Info) bool { return matches(seq, words) }, func(seq metrics.Sequence) {
			st.Matched++
			top.Add(withForecast(seq))
		})
	}
	for _, seq := range top.Kept() {
		st.Sequences = append(st.Sequences, rowOf(seq, s.monitor.Rates(seq), max(live, 1), layoutLeft))
	}
	writeJSON(w, st)
}

var withoutQuotes = strings.NewReplacer(`"`, "", "'", "", "`", "", "“", "", "”", "")

// searchable drops case and quotes, since names are often pasted from SQL.
func searchable(text string) string { return strings.ToLower(withoutQuotes.Replace(text)) }

// matches reports whether each word is in the name, the kind or the comment.
func matches(seq registry.Info, words []string) bool {
	text := searchable(seq.Name.String() + " " + string(seq.Kind) + " " + seq.Comment)
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// order puts first a sequence whose whole name was searched for, so that it can
// be found among any number that contain it. The default is the worst
// trouble first, and then name.
func order(by, search string) func(a, b *metrics.Sequence) int {
	inexact := func(s *metrics.Sequence) int {
		if search != "" && (strings.EqualFold(s.Name.Name, search) || strings.EqualFold(s.Name.String(), search)) {
			return 0
		}
		return 1
	}
	chosen := metrics.ByTrouble
	switch by {
	case "issued":
		chosen = metrics.ByIssued
	case "used":
		chosen = metrics.ByUsed
	}
	return func(a, b *metrics.Sequence) int { return cmp.Or(inexact(a)-inexact(b), chosen(a, b)) }
}

func rowOf(seq *metrics.Sequence, rates metrics.Rates, nodes int, layoutLeft time.Duration) sequenceRow {
	row := sequenceRow{
		Schema: seq.Name.Schema, Name: seq.Name.Name, Kind: seq.Kind, Comment: seq.Comment,
		Error: errorText(seq.Err), Hidden: seq.Hidden, NearEnd: seq.NearEnd || seq.RunsOutSoon(),
		Current: bufferOf(seq.Current), Standby: bufferOf(seq.Standby),
		Issued: seq.Issued, Used: seq.Used, Rate: rates.Now, Past: rates.Past,
	}
	if !seq.Hidden && !seq.Broken {
		row.Type, row.Remaining = seq.Type, seq.Remaining
	}
	row.SecondsLeft, row.Outlook = forecast(seq, rates, nodes, layoutLeft)
	return row
}

// forecast returns the seconds until a sequence runs out, or else why there is
// no such figure. It takes each of the nodes to draw as fast as this one.
func forecast(seq *metrics.Sequence, rates metrics.Rates, nodes int, layoutLeft time.Duration) (seconds float64, outlook string) {
	seconds = float64(seq.Remaining) / (rates.Brisk * float64(nodes))
	switch {
	case seq.Hidden || seq.Broken:
		return 0, "unknown"
	case seq.Kind == kind.Snowflake:
		return layoutLeft.Seconds(), ""
	case seq.Kind == kind.Keyed:
		return 0, "counts by key"
	case seq.Cycle:
		return 0, "cycles"
	case seq.Remaining == 0:
		return 0, "exhausted"
	case rates.Brisk == 0:
		return 0, "idle"
	case seq.Kind == kind.Daily && seconds > seq.DayLeft.Seconds():
		return 0, "lasts the day"
	}
	return seconds, ""
}

var plainWord = regexp.MustCompile(`^[\w.@-]+$`)

// psql returns a command with which the viewer can create a sequence.
func (s *Server) psql(r *http.Request, admin bool) string {
	user, _, loggedIn := r.BasicAuth()
	switch {
	case !loggedIn:
		return s.cfg.Psql
	case !admin:
		user = "ADMIN_USER"
	case !plainWord.MatchString(user):
		user = "'" + strings.ReplaceAll(user, "'", `'\''`) + "'"
	}
	return s.cfg.Psql + " -U " + user
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
