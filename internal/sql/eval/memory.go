package eval

import "github.com/seqwire/seqwire/internal/sql/datum"

// A run counts three kinds of memory against the server's budget: the rows that
// its caches hold (see hold), the latest value of each expression that makes
// values, and what the function in hand is building.

// grainBytes is the unit in which values are counted. A smaller one is covered
// by the size of its node, and so never touches the shared budget.
const grainBytes = 128

// take counts bytes as in use, or as free again if negative.
func (r *run) take(bytes int) {
	if err := r.account.Take(bytes); err != nil {
		fail(err)
	}
	r.takenBytes += bytes
}

// reserve must be called before a function builds something of about this size.
// The memory counts until the function's result does.
func (r *run) reserve(bytes int) {
	if bytes > r.reservedBytes+grainBytes {
		r.take(bytes - r.reservedBytes)
		r.reservedBytes = bytes
	}
}

// reserveText is reserve for a string, which has a limit of its own.
func (r *run) reserveText(bytes int) {
	checkTextSize(bytes)
	r.reserve(bytes)
}

// reserveElements is reserve for an array, and accounts for the work of making it.
func (r *run) reserveElements(count int) {
	r.tick(count * datum.Null.Size() / bytesPerStep)
	r.reserve(count * (datum.Null.Size() + rowOverheadBytes))
}

// newMaker numbers an expression that builds new values. A run counts the memory of
// the latest value of each.
func (p *planner) newMaker() int {
	p.makers++
	return p.makers - 1
}

// made counts v in place of its maker's last value, and returns it.
func (r *run) made(maker int, v datum.Value) datum.Value {
	bytes := weight(v) * bytesPerStep / grainBytes * grainBytes
	r.take(bytes - r.madeBytes[maker] - r.reservedBytes)
	r.madeBytes[maker], r.reservedBytes = bytes, 0
	return v
}

// take counts memory that the plan keeps.
func (p *planner) take(bytes int) {
	if err := p.account.Take(bytes); err != nil {
		fail(err)
	}
	p.takenBytes += bytes
}
