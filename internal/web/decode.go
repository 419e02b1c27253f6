package web

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/seqwire/seqwire/internal/idtext"
	"github.com/seqwire/seqwire/snowflake"
)

const timeFormat = "2006-01-02 15:04:05.000 UTC"

type decoded struct {
	ID         int64  `json:"id,string"`
	Time       string `json:"time"`
	Worker     int    `json:"worker"`
	Datacenter int    `json:"datacenter"`
	Machine    int    `json:"machine"`
	Sequence   int64  `json:"sequence,string"`
	Doubt      string `json:"doubt,omitempty"` // why it is unlikely to be a snowflake
}

// decode splits the snowflakes in pasted text by this node's layout.
func (s *Server) decode(w http.ResponseWriter, r *http.Request, _ bool) {
	text, layout := r.URL.Query().Get("id"), s.cfg.Snowflakes.Layout()
	var found []decoded
	var failure error
	for id, err := range idtext.Find(text) {
		var p snowflake.Parts
		if err == nil {
			p, err = layout.Decompose(id)
		}
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		found = append(found, decoded{id, p.Time.Format(timeFormat), p.Worker, p.Datacenter, p.Machine, p.Sequence, idtext.Doubt(layout, id, time.Now())})
	}
	if len(found) == 0 {
		fail(w, http.StatusBadRequest, "%v", cmp.Or(failure, fmt.Errorf("%.40q is not an ID", text)))
		return
	}
	writeJSON(w, struct {
		decoded
		More []decoded `json:"more,omitempty"`
	}{found[0], found[1:]})
}
