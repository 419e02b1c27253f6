package manage

import (
	"time"

	"github.com/seqwire/seqwire/internal/database/catalog"
)

// loadInterval is the least time between two jobs that explicit keys set off.
const loadInterval = 2 * time.Second

// loadDetector notices that a table has gained more rows than its sequence gave values. The
// others came with keys, as when a tenant moves in, and some sequence may yet issue those.
type loadDetector struct {
	before   catalog.Native
	inserted int64
	surplus  float64
	at       time.Time
}

// detect takes in a look, and reports whether the table's keys should be read.
func (d *loadDetector) detect(n catalog.Native, inserted int64, now time.Time) bool {
	d.surplus += float64(inserted-d.inserted) - max(0, issued(n)-issued(d.before))
	if !n.SameDefinition(d.before) { // its job runs anyway
		d.surplus = 0
	}
	d.before, d.inserted = n, inserted
	if d.surplus <= 0 || now.Sub(d.at) < loadInterval {
		return false
	}
	d.surplus, d.at = 0, now
	return true
}

// issued returns how far a sequence has come from its start, counting the values that it steps over.
func issued(n catalog.Native) float64 {
	distance := float64(n.Last - n.Start)
	if n.Called {
		distance += float64(n.Increment)
	}
	if n.Increment < 0 {
		return -distance
	}
	return distance
}
