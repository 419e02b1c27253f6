package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// Fields reads the fields of a message body in order. After a fault every read
// returns a zero value, and Done reports the fault. The slices it returns alias
// the body.
type Fields struct {
	rest  []byte
	fault string
}

// FieldsOf starts reading body.
func FieldsOf(body []byte) Fields { return Fields{rest: body} }

func (f *Fields) fail(why string) {
	if f.fault == "" {
		f.fault = why
	}
	f.rest = nil
}

// String reads a NUL-terminated string.
func (f *Fields) String() []byte {
	if len(f.rest) > 0 && f.rest[0] == 0 {
		s := f.rest[:0]
		f.rest = f.rest[1:]
		return s
	}
	end := bytes.IndexByte(f.rest, 0)
	if end < 0 {
		f.fail("invalid string in message")
		return nil
	}
	s := f.rest[:end]
	f.rest = f.rest[end+1:]
	return s
}

// Bytes reads n bytes.
func (f *Fields) Bytes(n int) []byte {
	if n < 0 || n > len(f.rest) {
		f.fail("insufficient data left in message")
		return nil
	}
	b := f.rest[:n:n]
	f.rest = f.rest[n:]
	return b
}

// Byte reads one byte.
func (f *Fields) Byte() byte {
	if len(f.rest) == 0 {
		f.fail("no data left in message")
		return 0
	}
	return f.Bytes(1)[0]
}

// Uint16 reads a count or a format code.
func (f *Fields) Uint16() int {
	if b := f.Bytes(2); b != nil {
		return int(binary.BigEndian.Uint16(b))
	}
	return 0
}

// Int32 reads a signed word.
func (f *Fields) Int32() int32 {
	if b := f.Bytes(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

// Value reads a length-prefixed value. It is nil for NULL.
func (f *Fields) Value() []byte {
	n := f.Int32()
	if n == -1 {
		return nil
	}
	return f.Bytes(int(n))
}

// Formats reads a counted list of format codes.
func (f *Fields) Formats() Formats { return Formats(f.Bytes(2 * f.Uint16())) }

// Failed reports whether a read has run past the end of the body.
func (f *Fields) Failed() bool { return f.fault != "" }

// Done returns an error if a read failed or bytes are left over.
func (f *Fields) Done() error {
	if f.fault == "" && len(f.rest) == 0 {
		return nil
	}
	f.fail("invalid message format")
	return sqlerr.New(codes.ProtocolViolation, "%s", f.fault)
}

// The format codes.
const (
	Text   = 0
	Binary = 1
)

// Formats is a list of format codes as a Bind message carries it: none for all
// text, one for all alike, or one for each value.
type Formats []byte

// Len returns the number of codes.
func (f Formats) Len() int { return len(f) / 2 }

// At returns the code that applies to value i.
func (f Formats) At(i int) int {
	switch len(f) {
	case 0:
		return Text
	case 2:
		i = 0
	}
	return int(int16(binary.BigEndian.Uint16(f[2*i:])))
}
