package manage

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/findings"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

const (
	// These are the times over which a draw's weight in a rate falls to a third.
	recentMemory, averageMemory = 5 * time.Second, 5 * time.Minute

	retryAfter = 2 * time.Second // a job that failed

	// blockedAfter is how long a move waits for its lock before that counts as a failure.
	blockedAfter = 10 * time.Second

	// A shared sequence whose name is in doubt is looked up again, ever less often.
	firstLookupAfter, lastLookupAfter = 2 * time.Second, 10 * time.Minute
)

var errBlocked = errors.New("an open transaction has drawn from it, or a migration has locked it")

// meter is a rate in which older draws count for less.
type meter struct{ drawn, seconds float64 }

func (m *meter) add(drawn, seconds float64, memory time.Duration) {
	fade := math.Exp(-seconds / memory.Seconds())
	m.drawn, m.seconds = m.drawn*fade+drawn, m.seconds*fade+seconds
}

// rate is 0 once less than one value's weight is left.
func (m *meter) rate() float64 {
	if m.drawn < 0.5 {
		return 0
	}
	return m.drawn / m.seconds
}

// tracked is one sequence of a database. The watcher's mutex guards it, but for
// the job, which belongs to the goroutine that set running.
type tracked struct {
	name, shared sequence.Name
	nameErr      error
	inherited    holders.Range
	job          *delegate.Job

	// Only the goroutine that looks uses these.
	began    time.Time
	lookupAt time.Time // zero if the shared sequence's name is not in doubt

	seen     catalog.Native // at the latest look or job
	seenAt   time.Time
	furthest *int64 // value that it has been seen to issue since its latest job

	// The latest job left these.
	settled  catalog.Native
	standing delegate.Standing
	dueAt    uint64
	err      error
	finished time.Time
	retryAt  time.Time // zero unless the job is unfinished
	waiting  time.Time // since when, if that is for a lock

	running bool
	cancel  context.CancelCauseFunc // ends the job that is running
	stale   bool                    // the store or the keys may have changed since

	loads           loadDetector
	recent, average meter
	burst           float64 // the rate between the last two looks
}

func track(directory *delegate.Directory, cat *catalog.Catalog, n catalog.Native) *tracked {
	shared, m, err := directory.Member(cat, n, "")
	job := &delegate.Job{Name: shared, Members: []*delegate.Member{m}}
	t := &tracked{name: n.Name, shared: shared, nameErr: err, inherited: m.Native.Inherited, job: job, began: time.Now(), stale: true}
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
	switch {
	case !n.Called:
		t.stale = t.stale || t.seen.Called // it was set, and the look does not tell where to
		if n.SameDefinition(t.seen) {
			n = t.seen
		}
	case t.furthest != nil && n.Beyond(*t.furthest, n.Last):
		t.stale = true
	case n.Bounds() == t.settled.Bounds():
		t.furthest = new(n.Last)
	}
	if elapsed := at.Sub(t.seenAt).Seconds(); n.SameDefinition(t.seen) && elapsed > 0 {
		drawn := max(0, float64(n.Last-t.seen.Last)/float64(n.Increment))
		t.recent.add(drawn, elapsed, recentMemory)
		t.average.add(drawn, elapsed, averageMemory)
		t.burst = max(drawn/elapsed, t.burst/2)
	}
	t.seen, t.seenAt = n, at
}

// dueIn returns how soon the sequence may need its job, up to limit. It is 0 or less if it does now.
func (t *tracked) dueIn(now time.Time, limit time.Duration) time.Duration {
	left := t.standing.LeftAt(t.seen)
	switch {
	case !t.seen.SameDefinition(t.settled):
		return 0
	case !t.retryAt.IsZero():
		return t.retryAt.Sub(now)
	case t.stale || left < t.dueAt:
		return 0
	}
	return time.Duration(min(float64(left-t.dueAt+1)/t.burst, limit.Seconds())*float64(time.Second)) + 1
}

// finish takes in the end of a job.
func (t *tracked) finish(m *delegate.Member, pause time.Duration) {
	now := time.Now()
	t.running, t.finished, t.retryAt = false, now, time.Time{}
	t.seen, t.seenAt, t.settled, t.standing, t.dueAt, t.err = m.Native, now, m.Native, m.Standing, m.DueAt, m.Err
	if m.Err == nil && (m.Moves > 0 || m.Hold != delegate.Delegated) {
		t.furthest = nil
	}
	t.stale = t.stale || m.Moves > 0 // its new range may hold keys
	switch {
	case delegate.Pending(m.Err):
		if t.waiting.IsZero() {
			t.waiting = now
		}
		t.retryAt, t.err = now.Add(pause), nil
		if now.Sub(t.waiting) > blockedAfter || m.Hold == delegate.Delegated && m.Left == 0 {
			t.err = errBlocked
		}
		return
	case m.Err != nil:
		t.retryAt = now.Add(retryAfter)
	}
	t.waiting = time.Time{}
}

// status has no rates unless the database answers.
func (t *tracked) status(answers bool) Range {
	r := Range{Sequence: t.name, Shared: t.shared, Use: t.standing.Use, Bounds: t.seen.Bounds(), Err: t.err}
	if t.standing.Hold == delegate.Delegated {
		r.Size, r.Left = t.standing.Grant.Size, t.standing.LeftAt(t.seen)
	}
	if r.Rate = t.recent.rate(); !answers {
		r.Rate = 0
	} else if t.average.rate() > 0 {
		r.Brisk = max(t.average.rate(), r.Rate, t.burst)
	}
	return r
}

// facts are as the latest job left them. Until it fails, one that is under way is taken to succeed.
func (t *tracked) facts(db *findings.Database) *findings.Member {
	m := &findings.Member{Database: db, Native: t.settled, Standing: t.standing, MendErr: t.err, Blocked: !t.waiting.IsZero()}
	if t.seen.SameDefinition(t.settled) && !t.retryAt.IsZero() {
		m.Native, m.Left = t.seen, t.standing.LeftAt(t.seen)
	}
	return m
}
