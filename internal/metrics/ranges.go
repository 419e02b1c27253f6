package metrics

import (
	"cmp"
	"slices"

	"github.com/seqwire/seqwire/internal/database/manage"
)

var (
	managedUp        = gauge("managed_database_up", "1 if a database of --manage answers and takes writes.", "database")
	managedSequences = gauge("managed_sequences", "Sequences that are managed in the database.", "database")
	managedFailing   = gauge("managed_sequences_failing", "Those that need a range and cannot be given one.", "database")
	managedMoves     = counter("range_moves_total", "Changes that this node has made to the database's sequences.", "database")

	rangeMin     = gauge("range_min_value", "The least value of a database's range.", "database", "schema", "sequence")
	rangeMax     = gauge("range_max_value", "The greatest value of a database's range.", "database", "schema", "sequence")
	rangeLeft    = gauge("range_remaining_values", "Values before the range's end.", "database", "schema", "sequence")
	rangeShare   = gauge("range_remaining_ratio", "Share of the range that is left.", "database", "schema", "sequence")
	rangeSeconds = gauge("range_remaining_seconds", "How long the range lasts at the rate of the last minutes.", "database", "schema", "sequence")
)

// ManagedRange is a range, and the database that holds it.
type ManagedRange struct {
	Database string
	manage.Range
}

// WorstRanges returns up to n ranges: those that fail, and then the soonest to end.
func WorstRanges(databases []manage.Database, n int, wanted func(ManagedRange) bool) []ManagedRange {
	const day = 24 * 60 * 60
	// A range that is nearly spent comes first even if nothing draws from it just now.
	urgency := func(r ManagedRange) float64 {
		if r.Err != nil {
			return -1
		}
		return min(r.SecondsLeft(), 30*day*r.Share())
	}
	var all []ManagedRange
	for _, d := range databases {
		for _, r := range d.Ranges {
			if r := (ManagedRange{d.Address, r}); wanted(r) {
				all = append(all, r)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ManagedRange) int {
		return cmp.Or(cmp.Compare(urgency(a), urgency(b)), cmp.Compare(a.Sequence.Name, b.Sequence.Name))
	})
	return all[:min(n, len(all))]
}

func (c collector) collectRanges(out scrape) {
	databases := c.node.Manager.Databases()
	for _, d := range databases {
		var failed float64
		for _, r := range d.Ranges {
			failed += one(r.Err != nil)
		}
		out.put(managedUp, one(d.Err == nil), d.Address)
		out.put(managedSequences, float64(len(d.Ranges)), d.Address)
		out.put(managedFailing, failed, d.Address)
		out.put(managedMoves, float64(d.Moves), d.Address)
	}
	for _, r := range WorstRanges(databases, maxLabelled, func(r ManagedRange) bool { return r.Size > 0 }) {
		labels := []string{r.Database, r.Sequence.Schema, r.Sequence.Name}
		out.put(rangeMin, float64(r.Bounds.Min), labels...)
		out.put(rangeMax, float64(r.Bounds.Max), labels...)
		out.put(rangeLeft, float64(r.Left), labels...)
		out.put(rangeShare, r.Share(), labels...)
		out.put(rangeSeconds, r.SecondsLeft(), labels...)
	}
}
