package sqltext

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// Edit replaces a span of a text, which may be empty, with Before, then a
// value if it has one, then After.
type Edit struct {
	Span
	Before, After string
	HasValue      bool
}

// SortEdits puts edits in the order of the text. Insertions at one place keep
// their order.
func SortEdits(edits []Edit) {
	slices.SortStableFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Start, b.Start) })
}

// Shift records that a span of the client's text became Size bytes.
type Shift struct {
	Span
	Size int
}

// Apply appends sql to dst with sorted edits made. It calls value for each edit
// that has one, counting from 0.
func Apply(dst []byte, sql string, edits []Edit, value func(dst []byte, n int) []byte) ([]byte, []Shift) {
	shifts := make([]Shift, len(edits))
	at, n := 0, 0
	for i, e := range edits {
		dst = append(dst, sql[at:e.Start]...)
		start := len(dst)
		if dst = append(dst, e.Before...); e.HasValue {
			dst = value(dst, n)
			n++
		}
		dst = append(dst, e.After...)
		shifts[i], at = Shift{e.Span, len(dst) - start}, e.End
	}
	return append(dst, sql[at:]...), shifts
}

// Position turns a position in an edited text into one in the original. Both
// count characters from 1, as an ErrorResponse does. A position within an edit
// becomes that of what the edit replaced.
func Position(position int, original, edited string, shifts []Shift, isUTF8 bool) int {
	offset := min(position-1, len(edited))
	if isUTF8 {
		offset = 0
		for n := 1; n < position && offset < len(edited); n++ {
			_, size := utf8.DecodeRuneInString(edited[offset:])
			offset += size
		}
	}
	for _, s := range shifts {
		if offset < s.Start {
			break
		}
		if offset < s.Start+s.Size {
			offset = s.Start
			break
		}
		offset -= s.Size - (s.End - s.Start)
	}
	if offset = max(0, min(offset, len(original))); isUTF8 {
		return utf8.RuneCountInString(original[:offset]) + 1
	}
	return offset + 1
}
