package session

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/budget"
)

// running is the context of the statement in hand. It is made only when the
// statement first blocks, because a statement that never blocks ends before
// anyone could cancel it.
type running struct {
	ctx       context.Context // nil until then
	request   context.Context // ctx without the timeout, shared by a script's statements
	stopTimer context.CancelFunc

	mu     sync.Mutex // guards the rest, which other goroutines use
	cancel context.CancelCauseFunc
	fatal  *sqlerr.Error // set by Interrupt; it ends this statement and every later one
}

// mayBlock must be called before anything that may wait or take long. It sends the
// replies that the client is already due, and returns the statement's context.
func (s *Session) mayBlock() context.Context {
	r := &s.running
	if r.ctx != nil {
		return r.ctx
	}
	s.transport.Block()
	r.begin(budget.With(context.Background(), s.memory)) // first, since a client that has those replies may cancel
	if s.owed {
		s.flush()
	}
	if s.tx.start.IsZero() {
		s.tx.start = time.Now()
	}
	r.startTimer(s.settings.StatementTimeout)
	return r.ctx
}

func (r *running) begin(parent context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.request, r.cancel = context.WithCancelCause(parent)
	if r.fatal != nil {
		r.cancel(r.fatal)
	}
}

func (r *running) startTimer(limit time.Duration) {
	if r.stopTimer != nil {
		r.stopTimer()
	}
	r.ctx, r.stopTimer = r.request, nil
	if limit > 0 {
		r.ctx, r.stopTimer = context.WithTimeoutCause(r.request, limit, sqlerr.TimedOut())
	}
}

// nextStatement is called between the statements of a script. Each has its own
// timeout, but a cancel that one did not notice stops the next.
func (s *Session) nextStatement() error {
	s.mayBlock()
	s.flushIfLarge()
	s.releaseLargeOutput()
	if s.broken != nil {
		return s.broken
	}
	s.recountMemory()
	if s.tx.start.IsZero() {
		s.tx.start = time.Now()
	}
	s.running.startTimer(s.settings.StatementTimeout)
	return s.running.request.Err()
}

// flushLongResult is called between the blocks of a long result. It sends them, and
// reports why the statement must stop, if it must.
func (s *Session) flushLongResult() error {
	if len(s.out) < flushBytes {
		return nil
	}
	ctx := s.mayBlock()
	s.flush()
	if s.broken != nil {
		return s.broken
	}
	return ctx.Err()
}

func (s *Session) endStatement() {
	if s.running.ctx != nil {
		s.running.end()
	}
}

func (r *running) end() {
	if r.stopTimer != nil {
		r.stopTimer()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel(nil)
	r.ctx, r.request, r.cancel, r.stopTimer = nil, nil, nil, nil
}

// explain replaces an error that the end of the context brought about with the
// reason the context ended.
func (r *running) explain(err error) error {
	if r.ctx != nil && r.ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		return context.Cause(r.ctx)
	}
	return err
}

// Cancel stops the statement in hand, if there is one.
func (s *Session) Cancel() {
	r := &s.running
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancel != nil {
		r.cancel(sqlerr.Canceled())
	}
}

// Interrupt ends the session with a FATAL error as soon as a statement blocks.
func (s *Session) Interrupt(why *sqlerr.Error) {
	r := &s.running
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fatal = why
	if r.cancel != nil {
		r.cancel(why)
	}
}
