package datum

import (
	"encoding/binary"
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/charset"
	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

var be = binary.BigEndian

// checkLength returns PostgreSQL's errors for a binary value that is too short
// or too long.
func checkLength(src []byte, want int) error {
	switch {
	case len(src) < want:
		return sqlerr.New(codes.ProtocolViolation, "insufficient data left in message")
	case len(src) > want:
		return invalidBinary("incorrect binary data format in bind parameter")
	}
	return nil
}

func invalidBinary(format string, args ...any) error {
	return sqlerr.New(codes.InvalidBinaryRepresentation, format, args...)
}

func decodeBinary(t Type, src []byte) (Value, error) {
	switch t {
	case Text, Varchar, BPChar, Unknown, Name, JSON:
		switch _, err := charset.UTF8.Decode(src); {
		case err != nil:
			return Null, err
		case t == JSON:
			return parseJSON(string(src))
		case t == Name && len(src) > maxNameBytes:
			return Null, sqlerr.New(codes.NameTooLong, "identifier too long")
		}
		return NewText(string(src)), nil
	case Bytea:
		return NewText(string(src)), nil
	case Void:
		return NewText(""), checkLength(src, 0)
	case Numeric:
		return decodeNumeric(src)
	}
	if t.Elem() != 0 {
		return decodeArray(t, src)
	}
	if !t.isNumber() && !t.isOID() && !t.isTime() && t != Bool && t != Char && t != XID && t != UUID && t != Interval {
		return Null, unsupportedType(t)
	}
	if err := checkLength(src, int(t.Len())); err != nil {
		return Null, err
	}
	switch t {
	case Bool:
		return NewBool(src[0] != 0), nil
	case Char:
		return newChar(src[0]), nil
	case Int2:
		return NewInt(int16(be.Uint16(src))), nil
	case Int4:
		return NewInt(int32(be.Uint32(src))), nil
	case Int8:
		return NewInt(int64(be.Uint64(src))), nil
	case Date:
		return decodeDate(int32(be.Uint32(src)))
	case Timestamp, TimestampTZ:
		return decodeTimestamp(int64(be.Uint64(src)))
	case Float4:
		return NewFloat(float64(math.Float32frombits(be.Uint32(src)))), nil
	case Float8:
		return NewFloat(math.Float64frombits(be.Uint64(src))), nil
	case UUID:
		return NewText(string(src)), nil
	case Interval:
		return Value{rep: asInterval, s: string(src)}, nil
	default:
		return NewInt(be.Uint32(src)), nil
	}
}

func appendBinary(dst []byte, t Type, v Value) []byte {
	switch t {
	case Int8, Float8, Timestamp, TimestampTZ, LSN:
		return be.AppendUint64(dst, uint64(v.n))
	case Int2:
		return be.AppendUint16(dst, uint16(v.n))
	case Bool:
		return append(dst, byte(v.n))
	case Char:
		return append(dst, (v.s + "\x00")[0])
	case Float4:
		return be.AppendUint32(dst, math.Float32bits(float32(v.Float())))
	case Date:
		return be.AppendUint32(dst, uint32(encodeDate(v)))
	case Numeric:
		return appendNumericBinary(dst, v.s)
	}
	switch v.rep {
	case asInt:
		return be.AppendUint32(dst, uint32(v.n))
	case asArray:
		return appendArrayBinary(dst, t, v)
	default:
		return append(dst, v.s...)
	}
}
