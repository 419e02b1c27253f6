package eval

import (
	"context"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/budget"
	"github.com/seqwire/seqwire/internal/sql/datum"
)

// run is the state of one execution of a plan.
type run struct {
	call   Call
	params []datum.Value
	slots  []datum.Value
	// versions counts how often the current row of each relation has changed.
	versions []uint64
	caches   []cache
	tables   map[*Table]*snapshot
	patterns map[patternKey]pattern

	steps, untilPoll int
	memoryBytes      int // in caches
	limits           limits

	account       *budget.Account
	takenBytes    int // all that the run has from the account
	reservedBytes int
	madeBytes     []int // by maker
}

// limits are the bounds that tests lower.
type limits struct{ steps, memoryBytes int }

// tick accounts for work, and notices a cancelled query.
func (r *run) tick(steps int) {
	r.steps += steps
	if r.steps > r.limits.steps {
		fail(sqlerr.New(codes.ProgramLimitExceeded, "query exceeds the limit of %d steps of work", r.limits.steps).
			WithHint("Narrow it with WHERE or LIMIT, and join on equality."))
	}
	r.poll(steps)
}

func (r *run) poll(steps int) {
	r.untilPoll -= steps
	if r.untilPoll < 0 {
		r.untilPoll = stepsPerPoll
		if r.call.Ctx.Err() != nil {
			fail(context.Cause(r.call.Ctx))
		}
	}
}

// weight returns the steps that it takes to read or build a value.
func weight(v datum.Value) int {
	if len(v.Elems()) > 0 {
		return v.Size() / bytesPerStep
	}
	return len(v.Text()) / bytesPerStep
}

// cache is what one node of a plan keeps in memory. Each uses the fields it needs.
type cache struct {
	filled      bool
	stamp       uint64
	memoryBytes int

	value   datum.Value
	rows    [][]datum.Value
	buckets map[string][][]datum.Value
	more    RowFunc
}

// reset empties a cache, for a node that starts again.
func (r *run) reset(id int) *cache {
	c := &r.caches[id]
	r.release(c)
	return c
}

func (r *run) release(c *cache) {
	r.memoryBytes -= c.memoryBytes
	r.take(-c.memoryBytes)
	*c = cache{}
}

// cached returns a cache, calling fill first unless it has done so since the
// current row of any relation in deps last changed.
func (r *run) cached(id int, deps relationSet, fill func(*cache)) *cache {
	var stamp uint64
	for rel := range deps.all {
		stamp += r.versions[rel]
	}
	c := &r.caches[id]
	if !c.filled || c.stamp != stamp {
		fill(r.reset(id))
		c.filled, c.stamp = true, stamp
	}
	return c
}

// hold accounts for memory that stays in use until c is reset.
func (r *run) hold(c *cache, bytes int) {
	c.memoryBytes += bytes
	r.memoryBytes += bytes
	if r.memoryBytes > r.limits.memoryBytes {
		fail(sqlerr.New(codes.ProgramLimitExceeded, "query exceeds the limit of %d MB of memory", r.limits.memoryBytes>>20).
			WithHint("Return rows instead of sorting or aggregating them, or ask for fewer."))
	}
	r.take(bytes)
}

// What a slice and a map entry cost besides their content, and about what a
// node of a plan and an instruction of a pattern do.
const (
	rowOverheadBytes = 24
	keyOverheadBytes = 64
	nodeBytes        = 256
	instructionBytes = 64
)

// keep returns row after accounting for its memory.
func (r *run) keep(c *cache, row []datum.Value) []datum.Value {
	bytes := rowOverheadBytes
	for _, v := range row {
		bytes += v.Size()
	}
	r.hold(c, bytes)
	return row
}

// keyOf returns a key that is the same for rows that are not distinct.
func (r *run) keyOf(row []datum.Value) string {
	key := make([]byte, 0, 64)
	for _, v := range row {
		r.reserve(2 * (len(key) + weight(v)*bytesPerStep))
		key = v.AppendKey(key)
	}
	r.tick(len(key) / bytesPerStep)
	return string(key)
}

// firstSeen returns a function that reports whether a row is new to it.
func (r *run) firstSeen(c *cache) func([]datum.Value) bool {
	seen := make(map[string]bool)
	return func(row []datum.Value) bool {
		key := r.keyOf(row)
		if seen[key] {
			return false
		}
		r.hold(c, keyOverheadBytes+len(key))
		seen[key] = true
		return true
	}
}
