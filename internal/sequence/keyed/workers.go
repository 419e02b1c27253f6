package keyed

import "sync"

// workers runs jobs in the order of their arrival, at most parallelCalls at a time.
// So however many keys clients ask for at once, the node holds that many records.
// A worker is kept, since a new goroutine would have to grow its stack again.
type workers struct {
	mu      sync.Mutex
	queue   []func()
	idle    []chan func()
	started int
	closed  bool

	// headroom is never used. Writes make much garbage and keep none, so without it
	// a node's heap is so small that the collector runs dozens of times a second.
	headroom []byte
}

// run never blocks, so a job may call it.
func (w *workers) run(job func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch last := len(w.idle) - 1; {
	case last >= 0:
		w.idle[last] <- job
		w.idle = w.idle[:last]
	case w.started < parallelCalls:
		if w.headroom == nil {
			w.headroom = make([]byte, headroomBytes)
		}
		w.started++
		go w.work(job)
	default:
		w.queue = append(w.queue, job)
	}
}

func (w *workers) work(job func()) {
	for inbox := make(chan func(), 1); job != nil; job = <-inbox {
		job()
		w.refill(inbox)
	}
}

// refill sees to it that a worker gets its next job, or nil when it is to end.
func (w *workers) refill(inbox chan func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.queue) > 0:
		inbox <- w.queue[0]
		w.queue[0], w.queue = nil, w.queue[1:]
	case w.closed:
		w.started--
		inbox <- nil
	default:
		w.idle = append(w.idle, inbox)
	}
}

// close ends each worker once it has nothing to do.
func (w *workers) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, inbox := range w.idle {
		inbox <- nil
	}
	w.closed, w.started, w.idle = true, w.started-len(w.idle), nil
}
