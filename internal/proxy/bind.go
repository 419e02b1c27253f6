package proxy

import (
	"encoding/binary"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

// bindMessage is a well-formed Bind. Its slices alias the message.
type bindMessage struct {
	whole   []byte
	names   []byte // of the portal and the statement
	formats wire.Formats
	count   int
	values  []byte // each with its length
	results wire.Formats
}

// readBind reads what follows the names. It fails on anything that upstream
// would refuse for a statement of so many parameters.
func readBind(m []byte, fields wire.Fields, params int) (b bindMessage, ok bool) {
	b.whole, b.formats, b.count = m, fields.Formats(), fields.Uint16()
	size := 0
	for range b.count {
		size += 4 + len(fields.Value())
	}
	if b.results = fields.Formats(); fields.Done() != nil || b.count != params || b.formats.Len() > 1 && b.formats.Len() != params {
		return b, false
	}
	end := len(m) - len(b.results) - 2
	b.values = m[end-size : end]
	b.names = m[wire.HeaderBytes : end-size-2-len(b.formats)-2]
	return b, true
}

// appendWith appends the Bind with more int8 values after the client's.
func (b *bindMessage) appendWith(dst []byte, more []int64) []byte {
	dst, start := wire.Begin(dst, 'B')
	total := uint16(b.count + len(more))
	dst = binary.BigEndian.AppendUint16(append(dst, b.names...), total)
	for i := range b.count {
		dst = binary.BigEndian.AppendUint16(dst, uint16(b.formats.At(i)))
	}
	for range more {
		dst = append(dst, 0, wire.Binary)
	}
	dst = append(binary.BigEndian.AppendUint16(dst, total), b.values...)
	for _, v := range more {
		dst = binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 8), uint64(v))
	}
	dst = binary.BigEndian.AppendUint16(dst, uint16(b.results.Len()))
	return wire.End(append(dst, b.results...), start)
}

// value returns parameter n, counting from 1, and its format.
func (b *bindMessage) value(n int) ([]byte, int) {
	fields := wire.FieldsOf(b.values)
	for range n - 1 {
		fields.Value()
	}
	return fields.Value(), b.formats.At(n - 1)
}
