package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/seqwire/seqwire/internal/sequence/registry"
)

const (
	segmentRoute   = "/api/segment/get/"
	snowflakeRoute = "/api/snowflake/get/"
)

// Every quick answer shares these header values. net/http only reads them.
var (
	plainText = []string{"text/plain; charset=utf-8"}
	noStore   = []string{"no-store"}
)

// quickDraw answers the request that Leaf's clients send, for one ID, if one is
// in memory and the user may have it. Otherwise it returns false without writing,
// and the usual route answers the request or reports its error.
func (s *Server) quickDraw(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodGet || r.URL.RawQuery != "" || r.URL.RawPath != "" || r.Header["Sec-Fetch-Site"] != nil {
		return false
	}
	var from interface{ TryFill([]int64) int }
	if name, ok := strings.CutPrefix(r.URL.Path, segmentRoute); ok && isOneSegment(name) {
		seq := s.cfg.Registry.Find(registry.Name{Schema: "public", Name: name})
		if seq == nil || s.permit(r, seq) != nil {
			return false
		}
		from = seq
	} else if key, ok := strings.CutPrefix(r.URL.Path, snowflakeRoute); ok && isOneSegment(key) {
		from = s.cfg.Snowflakes
	}
	var id [1]int64
	if from == nil || s.needsTLS(r) || !s.knows(r) || from.TryFill(id[:]) == 0 {
		return false
	}
	h := w.Header()
	h["Content-Type"], h["Cache-Control"] = plainText, noStore
	_, _ = w.Write(strconv.AppendInt(make([]byte, 0, 20), id[0], 10)) // an ID that is not delivered is a gap
	return true
}

// isOneSegment reports whether the mux would take the end of a path as it is.
func isOneSegment(text string) bool { return !strings.ContainsAny(text, "/.") }
