package session

import (
	"io"
	"sync"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/sequence/registry"
)

// scratch is the memory a session needs only while it works. Pooling it keeps
// an idle connection small and a busy one in the processor's cache.
type scratch struct {
	out    []byte
	block  [blockValues]int64
	params [][]byte // of the Bind in hand; they alias the input

	exchange   exchange
	repeatEnds [maxRepeats]int // where each copy of its request ends
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func (s *Session) borrow() { s.scratch = scratchPool.Get().(*scratch) }

func (s *Session) giveBack() {
	if cap(s.out) <= keptOutputBytes {
		s.out = s.out[:0]
		scratchPool.Put(s.scratch)
	}
	s.scratch = nil
}

// Feed answers the whole messages at the front of in, with one write unless the
// replies are large, and returns how many bytes they took. It keeps no
// reference to in. After an error the connection must be closed; the client has
// been told what it needs to know.
func (s *Session) Feed(in []byte) (used int, err error) {
	s.borrow()
	used = min(s.unwantedBytes, len(in))
	s.unwantedBytes -= used
	awaiting := false
	for len(in)-used >= wire.HeaderBytes && s.broken == nil {
		message := in[used:]
		handle := handlers[message[0]]
		if handle == nil {
			s.fail(sqlerr.Fatal(codes.ProtocolViolation, "invalid frontend message type %d", message[0]))
			break
		}
		length, err := wire.BodyLength(message, maxMessageBytes)
		if err != nil {
			s.fail(err)
			break
		}
		if len(message) < wire.HeaderBytes+length {
			awaiting = true
			used += s.holdPartial(message, length)
			break
		}
		kind := message[0]
		if kind == 'B' {
			s.exchange = exchange{in: used, out: len(s.out), intact: true}
		}
		used += wire.HeaderBytes + length
		rowsAt := len(s.out)
		if !s.skipping || kind == 'S' || kind == 'X' {
			s.dispatch(kind, handle, message[wire.HeaderBytes:wire.HeaderBytes+length])
		}
		if e := s.exchange; kind == 'E' && e.intact && !s.skipping {
			used += s.repeat(in[e.in:used], s.out[e.out:rowsAt], s.out[rowsAt:], in[used:])
		}
		s.exchange.intact = s.exchange.intact && (kind == 'B' || kind == 'D')
	}
	s.flush()
	s.giveBack()
	if !awaiting {
		s.inputBytes = 0
	}
	s.recountMemory()
	return used, s.broken
}

type handler func(s *Session, body []byte) error

var handlers = [256]handler{
	'Q': (*Session).simpleQuery,
	'P': (*Session).parse,
	'B': (*Session).bind,
	'D': (*Session).describe,
	'E': (*Session).execute,
	'C': (*Session).close,
	'S': (*Session).sync,
	'H': func(s *Session, body []byte) error { s.owed = true; return empty(body) },
	'X': func(s *Session, _ []byte) error { s.broken = io.EOF; return nil },
	'F': func(*Session, []byte) error { return sqlerr.Unsupported("the FunctionCall message") },
	'd': ignore, 'c': ignore, 'f': ignore, // the tail of a COPY that was refused
}

func ignore(*Session, []byte) error { return nil }

func empty(body []byte) error {
	f := wire.FieldsOf(body)
	return f.Done()
}

func (s *Session) dispatch(kind byte, handle handler, body []byte) {
	s.query = ""
	err := handle(s, body)
	if err != nil {
		s.fail(err)
	}
	wasSlow := s.running.ctx != nil
	s.endStatement()
	switch {
	case s.broken != nil:
	case kind == 'Q' || kind == 'S' || kind == 'F':
		s.skipping = false
		s.ready()
	case err != nil:
		s.skipping = true
	}
	s.flushIfLarge()
	if wasSlow {
		s.parsedBytes = 0
		s.releaseLargeOutput()
		s.recountMemory()
	}
}

// ready ends a cycle of requests.
func (s *Session) ready() {
	if s.reported != s.settings.Values {
		s.reportSettings()
	}
	s.out, s.owed = wire.AppendReady(s.out, byte(s.tx.status)), true
}

// fail sends an error, and aborts the transaction or, if it is fatal, the session.
func (s *Session) fail(err error) {
	if s.broken != nil {
		return
	}
	e := registry.SQLError(s.running.explain(err))
	if e.Code == codes.Internal {
		s.backend.Log.Error("a statement failed", "error", err)
	}
	s.backend.OnError(e.Code)
	s.report(e)
	s.owed = true
	if e.Severity == sqlerr.SeverityFatal {
		s.broken = e
		return
	}
	s.tx.abort()
}

// flushIfLarge sends the output if there is much of it.
func (s *Session) flushIfLarge() {
	if len(s.out) >= flushBytes {
		s.transport.Block()
		s.flush()
	}
}

func (s *Session) flush() {
	if len(s.out) > 0 {
		if err := s.transport.Write(s.out); err != nil && s.broken == nil {
			s.broken = err
		}
	}
	s.out, s.owed, s.exchange.intact = s.out[:0], false, false
}
