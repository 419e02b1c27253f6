package proxy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
	"github.com/seqwire/seqwire/internal/proxy/sqltext"
	"github.com/seqwire/seqwire/internal/proxy/upstream"
)

// back carries upstream's messages to the client. It matches each to the
// request it answers, and takes out every trace of the proxy's work.
type back struct {
	*session

	// out is the output so far, when it is not simply what was read.
	out []byte
	// unfinished is how much is still to come of a message being streamed.
	unfinished int

	fatal bool // upstream has told the client that it is closing
}

func (b *back) run() {
	err := b.upstream.Pump(b)
	if b.unfinished > 0 {
		b.writing.Unlock()
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("upstream closed the connection")
	}
	if b.fatal || b.leaving.Load() || errors.Is(err, errClosed) {
		b.end(errClosed)
	}
	b.end(upstream.Lost(err))
}

// Consume implements link.Consumer.
func (b *back) Consume(data []byte) (used int, err error) {
	if b.unfinished == 0 {
		b.lockWriting(b.upstream)
	}
	defer func() {
		if b.unfinished == 0 {
			b.writing.Unlock()
		}
	}()
	out, used, err := b.filter(data)
	if len(out) > 0 && b.client.Write(out, b.upstream) != nil {
		err, b.unfinished = errClosed, 1 // the write may have stopped anywhere
	}
	return used, err
}

// filter reads the messages in data, and returns what the client is to get.
func (b *back) filter(data []byte) (out []byte, used int, err error) {
	b.replies.mu.Lock()
	defer b.replies.mu.Unlock()
	defer func() {
		if b.replies.first() == nil || b.replies.copying {
			b.replies.settled.Broadcast()
		}
	}()
	used = min(b.unfinished, len(data))
	b.unfinished -= used
	b.out = b.out[:0]
	kept := 0 // data[kept:used] is passed as it is
	for len(data)-used >= wire.HeaderBytes {
		var size int
		if size, err = wire.BodyLength(data[used:], math.MaxInt32); err != nil {
			break
		}
		kind, start, end := data[used], used, used+wire.HeaderBytes+size
		r := b.replies.first()
		if r == nil {
			r = &unasked
		}
		if !wantsWhole(kind, size, r) {
			b.notice(kind, r)
			used = min(end, len(data))
			b.unfinished = end - used
			continue
		}
		if end > len(data) {
			break
		}
		body := data[start+wire.HeaderBytes : end]
		if used = end; b.alters(kind, r) {
			b.out = b.alter(append(b.out, data[kept:start]...), kind, body, r)
			kept = end
		}
		b.read(kind, body, r)
		b.notice(kind, r)
	}
	if kept == 0 {
		return data[:used], used, err
	}
	b.out = append(b.out, data[kept:used]...)
	return b.out, used, err
}

// unasked stands for the request of a message that answers none.
var unasked request

// wantsWhole reports whether a message must be read rather than streamed.
func wantsWhole(kind byte, size int, r *request) bool {
	switch kind {
	case 'Z', 'C', 'S':
		return true
	case 'E', 'N':
		return size <= maxErrorBytes
	case 't':
		return r.entry != nil
	}
	return r.hidden
}

// alters reports whether the client must not get the message as it is.
func (b *back) alters(kind byte, r *request) bool {
	switch kind {
	case 'A', 'S':
		return false
	case 't':
		return r.form != nil
	case 'Z':
		// When a hidden Query fails, its error stands for the client's.
		return r.hidden && (r.call.quiet || r.call.fate.Load() == pending)
	}
	return r.hidden || r.form != nil && (kind == 'E' || kind == 'N')
}

// alter appends what the client gets in place of a message.
func (b *back) alter(dst []byte, kind byte, body []byte, r *request) []byte {
	switch {
	case kind == 't':
		return appendParameterTypes(dst, parameterTypes(body, r.form.extra))
	case !r.hidden:
		return appendReport(dst, kind, body, r.form, b.currentDialect())
	case kind != 'E':
		return dst
	case r.call == nil || isFatal(body):
	case r.call.report != nil:
		return wire.AppendError(dst, r.call.report, "")
	case r.call.quiet:
		return dst
	}
	return appendReport(dst, kind, body, r.form, b.currentDialect())
}

// read takes in what a whole message says.
func (b *back) read(kind byte, body []byte, r *request) {
	q := &b.replies
	switch f := wire.FieldsOf(body); kind {
	case 'Z':
		q.status = f.Byte()
		q.inBlock, q.aborted, q.changed = q.status == 'T', q.status == 'E', q.changed|r.effects
		if q.status == 'I' {
			b.transactionEnded()
			q.changed = 0
			if b.proxy.draining.Load() {
				b.wakeFront()
			}
		}
	case 'C':
		q.aborted, q.changed = false, q.changed|r.effects
		switch string(f.String()) {
		case "BEGIN", "START TRANSACTION":
			q.inBlock = true
		case "COMMIT", "ROLLBACK", "PREPARE TRANSACTION":
			q.inBlock = false
			b.transactionEnded()
		case "DEALLOCATE", "DEALLOCATE ALL", "DISCARD ALL", "DISCARD SEQUENCES":
			q.drops++
		case "CLOSE CURSOR ALL":
			q.endings++
		}
	case 'E':
		b.fatal = isFatal(body)
	case 'S':
		b.noteSetting(string(f.String()), string(f.String()))
	case 'D':
		if r.call != nil {
			r.call.row = bytes.Clone(body)
		}
	case 't':
		if r.entry != nil {
			types := parameterTypes(body, r.entry.form.extra)
			r.entry.described.Store(&types)
		}
	}
}

// transactionEnded makes other sessions look again, before this one's client
// can learn that its DDL is committed.
func (b *back) transactionEnded() {
	if b.replies.endings++; b.replies.changed.Any(sqltext.Defines) {
		b.database.epoch.Add(1)
	}
}

// notice moves the queue on, if a message of this type ends a reply.
func (b *back) notice(kind byte, r *request) {
	q := &b.replies
	switch kind {
	case '1', '2', '3', 'n', 'T', 'C', 'I', 's':
		if !r.syncs() {
			q.finish(succeeded)
		}
	case 'Z':
		q.finish(succeeded)
	case 'G':
		q.copying = true
	case 'E':
		q.aborted, q.copying, q.changed = true, false, q.changed|r.effects
		if r.call != nil {
			r.call.fate.Store(failed)
		}
		if r != &unasked && !r.syncs() {
			q.finish(failed)
			q.skipping = true
			q.skip()
		}
	}
}

// parameterTypes reads a ParameterDescription, without the last extra types.
func parameterTypes(body []byte, extra int) []uint32 {
	f := wire.FieldsOf(body)
	types := readTypes(&f)
	return types[:max(0, len(types)-extra)]
}

func readTypes(f *wire.Fields) []uint32 {
	packed := f.Bytes(4 * f.Uint16())
	types := make([]uint32, len(packed)/4)
	for i := range types {
		types[i] = binary.BigEndian.Uint32(packed[4*i:])
	}
	return types
}

func appendParameterTypes(dst []byte, types []uint32) []byte {
	dst, start := wire.Begin(dst, 't')
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(types)))
	for _, t := range types {
		dst = binary.BigEndian.AppendUint32(dst, t)
	}
	return wire.End(dst, start)
}

func isFatal(report []byte) bool {
	f := wire.FieldsOf(report)
	for code := f.Byte(); code != 0; code = f.Byte() {
		if value := string(f.String()); code == 'V' {
			return value == "FATAL" || value == "PANIC"
		}
	}
	return false
}

// appendReport appends an error or notice with its position moved into the
// client's own text, or left out if there is no such text.
func appendReport(dst []byte, kind byte, body []byte, form *form, d dialect) []byte {
	dst, start := wire.Begin(dst, kind)
	f := wire.FieldsOf(body)
	for code := f.Byte(); code != 0; code = f.Byte() {
		value := f.String()
		if code != 'P' {
			dst = append(append(append(dst, code), value...), 0)
		} else if at, err := strconv.Atoi(string(value)); err == nil && form != nil {
			at = sqltext.Position(at, form.original, form.sql, form.shifts, d&notUTF8 == 0)
			dst = append(strconv.AppendInt(append(dst, code), int64(at), 10), 0)
		}
	}
	return wire.End(append(dst, 0), start)
}
