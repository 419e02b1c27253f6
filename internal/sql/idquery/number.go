package idquery

import (
	"encoding/binary"
	"strconv"
)

// Number reads a bound of a series from plain decimal text. It says no to what
// does not fit an int4, which is where a cast stripped from an Operand matters.
func Number[T string | []byte](text T) (int64, bool) {
	n, err := strconv.ParseUint(string(text), 10, 31)
	return int64(n), err == nil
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
