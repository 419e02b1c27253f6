package manage

import (
	"errors"
	"math"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

const (
	// rateMemory is the time over which a draw's weight in the rate falls to a third.
	rateMemory = 5 * time.Minute

	// blockedAfter is how long a move waits for its lock before that counts as a failure.
	blockedAfter = 10 * time.Second

	// A shared sequence whose name is in doubt is looked up again, ever less often.
	firstLookupAfter, lastLookupAfter = 2 * time.Second, 10 * time.Minute
)

var errBlocked = errors.New("an open transaction has drawn from it, or a migration has locked it")

// tracked is one sequence of a database. The worker's mutex guards it, but for
// the job, which belongs to the goroutine that set running.
type tracked struct {
	name, shared sqlclient.Name
	app          string
	nameErr      error
	inherited    holders.Range
	job          *delegate.Job

	// Only the goroutine that looks uses these.
	began    time.Time
	lookupAt time.Time // zero if the shared sequence's name is not in doubt

	seen   catalog.Native // at the latest look or job
	seenAt time.Time

	// The latest job left these.
	settled  catalog.Native
	standing delegate.Standing
	dueAt    uint64
	err      error
	finished time.Time
	retryAt  time.Time // zero unless the job is unfinished
	waiting  time.Time // since when, if that is for a lock

	running bool
	stale   bool // the store or the keys may have changed since

	drawn, seconds float64 // decaying sums
	burst          float64 // the rate between the last two looks
}

func track(directory *delegate.Directory, cat *catalog.Catalog, n catalog.Native) *tracked {
	shared, m, err := directory.Member(cat, n, "")
	job := &delegate.Job{Name: shared, Members: []*delegate.Member{m}}
	t := &tracked{name: n.Name, shared: shared, app: m.App, nameErr: err, inherited: m.Native.Inherited, job: job, began: time.Now(), stale: true}
	if m.Renamed || err != nil { // another database may be joining under the new name in this instant
		t.doubt()
	}
	return t
}

// doubt sets the time of the next lookup.
func (t *tracked) doubt() {
	t.lookupAt = time.Now().Add(min(max(time.Since(t.began), firstLookupAfter), lastLookupAfter))
}

// observe takes in a look that began at a time.
func (t *tracked) observe(n catalog.Native, at time.Time) {
	if at.Before(t.seenAt) {
		return // a job has read it since
	}
	n.Inherited = t.inherited
	if n.SameDefinition(t.seen) && !n.Called {
		n = t.seen // the look does not tell where it was set to
	}
	if elapsed := at.Sub(t.seenAt).Seconds(); n.SameDefinition(t.seen) && elapsed > 0 {
		drawn := max(0, (float64(n.Last)-float64(t.seen.Last))/float64(n.Increment))
		fade := math.Exp(-elapsed / rateMemory.Seconds())
		t.drawn, t.seconds, t.burst = t.drawn*fade+drawn, t.seconds*fade+elapsed, max(drawn/elapsed, t.burst/2)
	}
	t.seen, t.seenAt = n, at
}

// dueIn returns how soon the sequence may need its job. It is 0 or less if it does now.
func (t *tracked) dueIn(now time.Time) time.Duration {
	left := t.standing.LeftAt(t.seen)
	switch {
	case !t.seen.SameDefinition(t.settled):
		return 0
	case !t.retryAt.IsZero():
		return t.retryAt.Sub(now)
	case t.stale || left < t.dueAt:
		return 0
	}
	return time.Duration(min(float64(left-t.dueAt+1)/t.burst, greatestInterval.Seconds())*float64(time.Second)) + 1
}

// finish takes in the end of a job.
func (t *tracked) finish(m *delegate.Member, pause time.Duration) {
	now := time.Now()
	t.running, t.finished, t.retryAt = false, now, time.Time{}
	t.seen, t.seenAt, t.settled, t.standing, t.dueAt, t.err = m.Native, now, m.Native, m.Standing, m.DueAt, m.Err
	t.stale = t.stale || m.Moves > 0 // its new range may hold keys
	switch {
	case delegate.Pending(m.Err):
		if t.waiting.IsZero() {
			t.waiting = now
		}
		t.retryAt, t.err = now.Add(pause), nil
		if now.Sub(t.waiting) > blockedAfter {
			t.err = errBlocked
		}
		return
	case m.Err != nil:
		t.retryAt = now.Add(retryAfter)
	}
	t.waiting = time.Time{}
}

func (t *tracked) status() Range {
	r := Range{Sequence: t.name, Bounds: t.seen.Bounds(), Err: t.err}
	if t.standing.Hold == delegate.Delegated {
		r.Size, r.Left = t.standing.Grant.Size, t.standing.LeftAt(t.seen)
	}
	if t.seconds > 0 {
		r.Rate = t.drawn / t.seconds
	}
	return r
}
