package idquery

import (
	"encoding/binary"
	"math"
)

// Number reads a bound of a series from plain decimal text. It says no to what
// does not fit an int4, which is where a cast stripped from an Operand matters.
func Number[T string | []byte](text T) (int64, bool) {
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		n = n*10 + int64(digit)
		if digit > 9 || n > math.MaxInt32 {
			return 0, false
		}
	}
	return n, len(text) > 0
}

// BinaryNumber is Number for an int2, int4 or int8 in the binary format.
func BinaryNumber(b []byte) (int64, bool) {
	switch len(b) {
	case 2:
		return int64(int16(binary.BigEndian.Uint16(b))), true
	case 4:
		return int64(int32(binary.BigEndian.Uint32(b))), true
	case 8:
		n := int64(binary.BigEndian.Uint64(b))
		return n, n == int64(int32(n))
	}
	return 0, false
}
