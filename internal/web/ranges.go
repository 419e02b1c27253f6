package web

import (
	"math"
	"slices"
	"strings"

	"github.com/seqwire/seqwire/internal/metrics"
)

// managedStatus is the page's section on the databases of --manage.
type managedStatus struct {
	Databases []databaseRow `json:"databases"`
	Total     int           `json:"total"`
	Ranges    []rangeRow    `json:"ranges"`
}

type databaseRow struct {
	Address string `json:"address"`
	Error   string `json:"error,omitempty"`
}

type rangeRow struct {
	Database    string   `json:"database"`
	Schema      string   `json:"schema"`
	Name        string   `json:"name"`
	Error       string   `json:"error,omitempty"`
	Range       *buffer  `json:"range,omitempty"`
	Rate        float64  `json:"rate"`
	SecondsLeft *float64 `json:"secondsLeft,omitempty"` // nil if nothing draws from it
}

// managed returns nil without --manage. It lists the ranges that have every word.
func (s *Server) managed(words []string) *managedStatus {
	databases := s.cfg.Manager.Databases()
	if len(databases) == 0 {
		return nil
	}
	st := &managedStatus{Ranges: []rangeRow{}}
	for _, d := range databases {
		st.Databases = append(st.Databases, databaseRow{d.Address, errorText(d.Err)})
		st.Total += len(d.Ranges)
	}
	for _, r := range metrics.WorstRanges(databases, metrics.PageRows, func(r metrics.ManagedRange) bool {
		text := searchable(r.Database + " " + r.Sequence.String())
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}) {
		row := rangeRow{Database: r.Database, Schema: r.Sequence.Schema, Name: r.Sequence.Name, Error: errorText(r.Err), Rate: r.Rate}
		if r.Size > 0 {
			row.Range = &buffer{r.Bounds.Min, r.Bounds.Max, max(uint64(r.Size), r.Left), r.Left}
			if seconds := r.SecondsLeft(); !math.IsInf(seconds, 0) {
				row.SecondsLeft = &seconds
			}
		}
		st.Ranges = append(st.Ranges, row)
	}
	return st
}
