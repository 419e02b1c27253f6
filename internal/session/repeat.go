package session

import (
	"bytes"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

// exchange is where the latest Bind begins, in the input and in the output.
type exchange struct {
	in, out int
	intact  bool // nothing but Describes has come since, and nothing has been sent
}

// repeat answers the copies of a request at the front of rest, and returns how
// many bytes they took. The request runs from a Bind to an Execute, and has just
// been answered with before and then result.
//
// A pipeline is mostly one request over and over. If that drew one ID through
// the unnamed portal, it changed nothing that the next one reads, so each copy
// has the same reply but for its ID, and they can take their IDs in one block.
// Whatever is left over goes the usual way.
func (s *Session) repeat(request, before, result, rest []byte) (used int) {
	p := &s.portals.unnamed
	if len(rest) < len(executeUnnamed) || len(p.counters) != 1 || !bytes.HasSuffix(request, executeUnnamed) ||
		!bytes.HasSuffix(result, selectedOne) || !s.viewUnchanged(&p.plan.view) {
		return 0
	}
	_, length, tail, ok := cutBind(request)
	if !ok {
		return 0
	}
	room := min(maxRepeats, (flushBytes-len(s.out))/(len(before)+len(result)))
	ends := s.repeatEnds[:0]
	for end := 0; len(ends) < room; ends = append(ends, end) {
		if bytes.HasPrefix(rest[end:], request) {
			end += len(request)
			continue
		}
		name, otherLength, other, ok := cutBind(rest[end:])
		if !ok || otherLength != length || !bytes.HasPrefix(other, tail) {
			break
		}
		if plan, err := s.statements.find(name); err != nil || plan != p.plan {
			break
		}
		end = len(rest) - len(other) + len(tail)
	}
	if len(ends) == 0 {
		return 0
	}
	copies := s.tryTake(p.counters[0], s.block[:len(ends)])
	if copies == 0 {
		return 0
	}
	s.out = wire.AppendIntReplies(s.out, before, s.block[:copies], p.formats, selectedOne)
	return ends[copies-1]
}

// cutBind splits input that starts with a Bind of the unnamed portal at the end
// of the statement's name, which may differ between copies that share a plan.
// length is how much of tail the message claims.
func cutBind(in []byte) (statement []byte, length int, tail []byte, ok bool) {
	const namesAt = wire.HeaderBytes + 1
	if len(in) < namesAt || in[0] != 'B' || in[namesAt-1] != 0 {
		return nil, 0, nil, false
	}
	statement, tail, ok = bytes.Cut(in[namesAt:], []byte{0})
	length, err := wire.BodyLength(in, maxMessageBytes)
	return statement, length - len(statement) - 2, tail, ok && err == nil
}

var (
	executeUnnamed = []byte("E\x00\x00\x00\x09\x00\x00\x00\x00\x00")
	selectedOne    = wire.AppendSelectTag(nil, 1)
)
