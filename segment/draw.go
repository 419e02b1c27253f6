package segment

import (
	"context"
	"slices"
	"time"
)

// span is a reserved range. The zero span is no range.
type span struct {
	next       int64 // the value to issue next, if any is left
	left, size int64
	from, to   mark // the high-water mark before and after the reservation
}

// prefetchDue reports whether a tenth of the range is used.
func (s *span) prefetchDue() bool {
	return s.left < s.size && s.size-s.left >= s.size/prefetchDivisor
}

// waiter is a caller that found no value. Whoever ends its wait sets n or err,
// removes it from the queue and closes done, all under the mutex.
type waiter struct {
	ticket uint64 // its place among all waits
	want   int
	first  int64 // it was given n values from first on, an increment apart
	by     int64
	n      int
	err    error
	done   chan struct{}
}

// Next returns the next value, and waits for the store only if none is held.
func (c *Counter) Next(ctx context.Context) (int64, error) {
	var v [1]int64
	_, err := c.Fill(ctx, v[:])
	return v[0], err
}

// TryFill puts the next values in dst, as many as fit and are held in memory,
// and returns how many. It never waits for the store. When it returns 0, Fill
// either gets more or says why there are none.
func (c *Counter) TryFill(dst []int64) int {
	n := 0
	c.mu.Lock()
	if c.work != nil {
		n = c.fill(dst)
	}
	c.mu.Unlock()
	return n
}

// Fill is TryFill that waits for at least one value, unless dst is empty. It
// may fill only part of dst. With an error it returns none.
func (c *Counter) Fill(ctx context.Context, dst []int64) (int, error) {
	w := c.lock()
	if n := c.fill(dst); n > 0 || len(dst) == 0 {
		c.mu.Unlock()
		return n, nil
	}
	me, err := c.enqueue(ctx, len(dst))
	c.mu.Unlock()
	if err != nil {
		return 0, err
	}
	select {
	case <-me.done:
	case <-ctx.Done():
		c.mu.Lock()
		if i := slices.Index(w.waiters, me); i >= 0 {
			w.waiters = slices.Delete(w.waiters, i, i+1)
			me.err = ctx.Err()
		}
		c.mu.Unlock()
	}
	spread(dst[:me.n], me.first, me.by)
	return me.n, me.err
}

// The functions below need the mutex.

func (c *Counter) fill(dst []int64) int {
	w, n := c.work, 0
	if w.frozen {
		return 0
	}
	for n < len(dst) && w.cur.left > 0 {
		first, count := c.take(len(dst) - n)
		spread(dst[n:n+count], first, c.rec.def.Increment)
		n += count
	}
	if w.next.size == 0 && !w.reserving && w.cur.prefetchDue() && c.room(0) > 0 {
		c.startReserver()
	}
	return n
}

// take issues up to want values from the current range.
func (c *Counter) take(want int) (first int64, count int) {
	w := c.work
	n := min(int64(want), w.cur.left)
	first = w.cur.next
	w.cur.next += n * c.rec.def.Increment // may wrap past the last value, and is then not issued
	w.cur.left -= n
	w.place = place{Position{w.cur.next - c.rec.def.Increment, true}, true, true}
	w.issued += uint64(n)
	if w.cur.left == 0 && w.next.size > 0 {
		w.cur, w.next = w.next, span{}
	}
	return first, int(n)
}

func spread(dst []int64, v, increment int64) {
	for i := range dst {
		dst[i] = v
		v += increment
	}
}

func (c *Counter) enqueue(ctx context.Context, want int) (*waiter, error) {
	w := c.work
	w.askedAt = time.Now()
	switch {
	case w.closed != nil:
		return nil, w.closed
	case w.outage != nil:
		return nil, w.outage
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	w.waits++
	me := &waiter{ticket: w.waits, want: want, done: make(chan struct{})}
	w.waiters = append(w.waiters, me)
	if !w.reserving {
		c.startReserver()
	}
	return me, nil
}

// serve hands held values to the waiters up to a ticket, oldest first, so that
// newcomers cannot starve them.
func (c *Counter) serve(lastTicket uint64) {
	w, served := c.work, 0
	for _, me := range w.waiters {
		if w.cur.left == 0 || me.ticket > lastTicket {
			break
		}
		me.by = c.rec.def.Increment
		me.first, me.n = c.take(me.want)
		close(me.done)
		served++
	}
	w.waiters = slices.Delete(w.waiters, 0, served)
}

func (w *work) failWaiters(err error) {
	for _, me := range w.waiters {
		me.err = err
		close(me.done)
	}
	w.waiters = nil
}

// discard forgets both ranges.
func (w *work) discard() { w.cur, w.next = span{}, span{} }

// resting returns where the high-water mark would stand if this node gave back
// its unused values. It can give back only those at the very top: if another
// node has reserved a later range, the mark stays where it is. So no value that
// was issued, or that another node holds, lies beyond the result.
func (c *Counter) resting() mark {
	m := c.rec.mark
	if c.work == nil {
		return m
	}
	for _, s := range [...]*span{&c.work.next, &c.work.cur} {
		switch {
		case s.size == 0:
		case s.to != m:
			return m
		case s.left == s.size:
			m = s.from
		default:
			m.Value = s.next - c.rec.def.Increment
		}
	}
	return m
}
