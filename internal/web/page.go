package web

import (
	"embed"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode"
)

//go:embed page
var page embed.FS

func pageFile(name, contentType string) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ bool) {
		body, err := page.ReadFile("page/" + name)
		if err != nil {
			fail(w, http.StatusInternalServerError, "%v", err)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}
}

// writeJSON sends the page its data. Every 64-bit number in it must be a
// string, since JavaScript rounds those above 2^53.
func writeJSON[T any](w http.ResponseWriter, value T) {
	body, err := json.Marshal(value)
	if err != nil {
		fail(w, http.StatusInternalServerError, "%v", err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}

const timeFormat = "2006-01-02 15:04:05.000 UTC"

// decode splits a snowflake by this node's layout.
func (s *Server) decode(w http.ResponseWriter, r *http.Request, _ bool) {
	text := r.URL.Query().Get("id")
	digits := strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || unicode.In(c, unicode.Cf, unicode.Quotation_Mark) || c == ',' || c == '_' {
			return -1 // what comes along when a number is pasted
		}
		return c
	}, text)
	id, err := strconv.ParseInt(strings.TrimRight(digits, "Ln"), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		fail(w, http.StatusBadRequest, "%.40q does not fit a bigint", text)
		return
	} else if err != nil {
		fail(w, http.StatusBadRequest, "%.40q is not an ID", text)
		return
	}
	p, err := s.cfg.Snowflakes.Layout().Decompose(id)
	if err != nil {
		fail(w, http.StatusBadRequest, "%v", err)
		return
	}
	writeJSON(w, struct {
		ID         int64  `json:"id,string"`
		Time       string `json:"time"`
		Worker     int    `json:"worker"`
		Datacenter int    `json:"datacenter"`
		Machine    int    `json:"machine"`
		Sequence   int64  `json:"sequence,string"`
	}{id, p.Time.Format(timeFormat), p.Worker, p.Datacenter, p.Machine, p.Sequence})
}
