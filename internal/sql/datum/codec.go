package datum

import (
	"context"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/charset"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// The format codes of the protocol.
const (
	TextFormat   int16 = 0
	BinaryFormat int16 = 1
)

// Env is what the text form of some types depends on: a connection's time
// zone, and the objects it sees. Other types never consult it.
type Env interface {
	// Location returns the TimeZone setting.
	Location() *time.Location
	// ObjectName returns the text of a reg* value, or "" if the OID is unknown.
	ObjectName(t Type, oid uint32) string
	// ObjectID returns the OID that the text of a reg* value names.
	ObjectID(ctx context.Context, t Type, name string) (uint32, error)
}

// Decode reads a parameter of a Bind message. A nil src is NULL. Text must be
// in UTF-8 already.
func Decode(ctx context.Context, env Env, t Type, format int16, src []byte) (Value, error) {
	switch {
	case format != TextFormat && format != BinaryFormat:
		return Null, sqlerr.New(codes.InvalidParameterValue, "unsupported format code: %d", format)
	case src == nil:
		return Null, nil
	case format == BinaryFormat:
		return decodeBinary(t, src)
	}
	if _, err := charset.UTF8.Decode(src); err != nil {
		return Null, err
	}
	return Parse(ctx, env, t, string(src))
}

// Append appends a value for a DataRow message, without its length. The value
// must not be NULL.
func Append(dst []byte, env Env, t Type, format int16, v Value) []byte {
	if format == BinaryFormat {
		return appendBinary(dst, t, v)
	}
	return appendText(dst, env, t, v)
}

// Format returns the text form of a value that is not NULL.
func Format(env Env, t Type, v Value) string {
	if t.IsString() {
		return v.s
	}
	return string(appendText(nil, env, t, v))
}

func invalidSyntax(t Type, s string) *sqlerr.Error {
	return sqlerr.New(codes.InvalidTextRepresentation, `invalid input syntax for type %s: "%s"`, t, s)
}

func unsupportedType(t Type) error { return sqlerr.Unsupported("values of type " + t.String()) }

// OutOfRange returns the error for a computed number that t cannot hold.
func OutOfRange(t Type) error {
	return sqlerr.New(codes.NumericValueOutOfRange, "%s out of range", t)
}

// ParsedSize returns about how much memory to set aside for reading a value from
// so many bytes. An array can have an element for every two of them.
func ParsedSize(t Type, bytes int) int {
	if t.IsArray() {
		return bytes + min(bytes/2, maxInputElements)*Null.Size()
	}
	return bytes
}
