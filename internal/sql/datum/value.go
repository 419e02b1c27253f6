package datum

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"
)

// representation says which fields of a Value are in use.
type representation uint8

const (
	asNull     representation = iota
	asInt                     // n: booleans, integers, OIDs, dates and timestamps
	asFloat                   // n: the bits
	asString                  // s: strings, and the bytes of bytea and uuid
	asNumeric                 // s: the decimal text, as it prints
	asInterval                // s: the 16 bytes of the binary format
	asArray                   // elems
)

// Value is a SQL value. The zero Value is NULL.
type Value struct {
	rep   representation
	n     int64
	s     string
	elems *[]Value
}

// Null is the NULL of every type.
var Null Value

// NewInt returns a value of an integer type, oid or one of the reg* types.
func NewInt[N ~int | ~int16 | ~int32 | ~int64 | ~uint32](n N) Value {
	return Value{rep: asInt, n: int64(n)}
}

// NewBool returns a boolean.
func NewBool(b bool) Value {
	if b {
		return NewInt(1)
	}
	return NewInt(0)
}

// NewFloat returns a real or a double precision.
func NewFloat(f float64) Value {
	const nan = 0x7ff8 << 48 // PostgreSQL's; Go's has another bit set
	if math.IsNaN(f) {
		return Value{rep: asFloat, n: nan}
	}
	return Value{rep: asFloat, n: int64(math.Float64bits(f))}
}

// NewText returns a value of a string type, "char", json, aclitem, bytea or void.
func NewText(s string) Value { return Value{rep: asString, s: s} }

// NewUUID returns a uuid.
func NewUUID(u [16]byte) Value { return NewText(string(u[:])) }

// NewArray returns an array, which takes over elems.
func NewArray(elems []Value) Value { return Value{rep: asArray, elems: &elems} }

// NewTextArray returns an array of a string type.
func NewTextArray(texts []string) Value {
	elems := make([]Value, len(texts))
	for i, s := range texts {
		elems[i] = NewText(s)
	}
	return NewArray(elems)
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.rep == asNull }

// Int returns the content of a value made by NewInt.
func (v Value) Int() int64 { return v.n }

// OID returns the content of an oid or a reg* value.
func (v Value) OID() uint32 { return uint32(v.n) }

// Bool reports whether v is true, and so neither false nor NULL.
func (v Value) Bool() bool { return v.n != 0 }

// Float returns the content of a value made by NewFloat.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.n)) }

// Text returns the content of a value made by NewText, or a numeric's digits.
func (v Value) Text() string { return v.s }

// Elems returns an array's elements, which the caller must not change.
func (v Value) Elems() []Value {
	if v.elems == nil {
		return nil
	}
	return *v.elems
}

// Size returns about how many bytes of memory v takes.
func (v Value) Size() int {
	const header = 40
	size := header + len(v.s)
	for _, e := range v.Elems() {
		size += e.Size()
	}
	return size
}

// Compare orders two values of one type. Strings compare by their bytes, as in
// the C collation; NaN is above every number, and NULL above everything.
func Compare(a, b Value) int {
	if a.rep == asNull || b.rep == asNull {
		return cmp.Compare(b.rep, a.rep)
	}
	switch a.rep {
	case asFloat:
		// Go sorts NaN first, so compare the negations in reverse.
		return cmp.Compare(-b.Float(), -a.Float())
	case asString:
		return strings.Compare(a.s, b.s)
	case asNumeric:
		return compareNumeric(a.s, b.s)
	case asInterval:
		aDays, aMicros := a.Span().length()
		bDays, bMicros := b.Span().length()
		return cmp.Or(cmp.Compare(aDays, bDays), cmp.Compare(aMicros, bMicros))
	case asArray:
		return slices.CompareFunc(a.Elems(), b.Elems(), Compare)
	default:
		return cmp.Compare(a.n, b.n)
	}
}

// AppendKey appends bytes that are the same for two values of one type exactly
// when Compare finds them equal. Keys may be joined without becoming ambiguous.
func (v Value) AppendKey(dst []byte) []byte {
	dst = append(dst, byte(v.rep))
	switch v.rep {
	case asInt:
		dst = binary.AppendVarint(dst, v.n)
	case asFloat:
		if v.Float() == 0 {
			v = NewFloat(0) // whatever its sign
		}
		dst = binary.AppendVarint(dst, v.n)
	case asString, asNumeric:
		s := v.s
		if v.rep == asNumeric && strings.Contains(s, ".") {
			s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
		}
		dst = append(binary.AppendUvarint(dst, uint64(len(s))), s...)
	case asInterval:
		days, micros := v.Span().length()
		dst = binary.AppendVarint(binary.AppendVarint(dst, days), micros)
	case asArray:
		dst = binary.AppendUvarint(dst, uint64(len(v.Elems())))
		for _, e := range v.Elems() {
			dst = e.AppendKey(dst)
		}
	}
	return dst
}
