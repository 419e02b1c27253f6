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

// decode splits the snowflakes in pasted text by this node's layout. A paste
// often holds other numbers too, so those are shown only if it has no snowflake.
func (s *Server) decode(w http.ResponseWriter, r *http.Request, _ bool) {
	text, layout := r.URL.Query().Get("id"), s.cfg.Snowflakes.Layout()
	var likely, doubtful []decoded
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
		d := decoded{id, p.Time.Format(timeFormat), p.Worker, p.Datacenter, p.Machine, p.Sequence, idtext.Doubt(layout, id, time.Now())}
		if d.Doubt == "" {
			likely = append(likely, d)
		} else {
			doubtful = append(doubtful, d)
		}
	}
	if len(likely) == 0 && failure == nil {
		likely = doubtful
	}
	if len(likely) == 0 {
		fail(w, http.StatusBadRequest, "%v", cmp.Or(failure, fmt.Errorf("%.40q is not an ID", text)))
		return
	}
	writeJSON(w, struct {
		decoded
		More []decoded `json:"more,omitempty"`
	}{likely[0], likely[1:]})
}
