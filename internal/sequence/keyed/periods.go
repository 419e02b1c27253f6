package keyed

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// Counter is how far a key has come in one period. Every write leaves it as it was
// or later, so a store that shows an earlier one has lost a write.
type Counter struct {
	Period     kind.Day
	Generation int64    // raised when an admin sets the counter
	Last       int64    // the last number that was issued, or 0
	Day        kind.Day // the date of that number
}

func (c Counter) before(d Counter) bool {
	return cmp.Or(cmp.Compare(c.Generation, d.Generation), cmp.Compare(c.Last, d.Last)) < 0
}

// periods are a key's counters, the earliest first. They are stored packed, as varints.
type periods []Counter

func (ps periods) search(period kind.Day) (int, bool) {
	return slices.BinarySearchFunc(ps, period, func(c Counter, period kind.Day) int { return cmp.Compare(c.Period, period) })
}

func (ps periods) find(period kind.Day) (Counter, bool) {
	if i, found := ps.search(period); found {
		return ps[i], true
	}
	return Counter{}, false
}

// with adds a counter or replaces that of its period, in place.
func (ps periods) with(c Counter) periods {
	i, found := ps.search(c.Period)
	if !found {
		return slices.Insert(ps, i, c)
	}
	ps[i] = c
	return ps
}

// MarshalText implements encoding.TextMarshaler.
func (ps periods) MarshalText() ([]byte, error) {
	var packed []byte
	var last Counter
	for _, c := range ps {
		for _, v := range [...]int64{int64(c.Period - last.Period), c.Generation - last.Generation, c.Last, int64(c.Day - c.Period)} {
			packed = binary.AppendVarint(packed, v)
		}
		last = c
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (ps *periods) UnmarshalText(text []byte) error {
	u := unpack(text)
	*ps = nil
	for c := (Counter{}); u.more(); *ps = append(*ps, c) {
		earlier := c.Period
		c.Period += kind.Day(u.varint())
		c.Generation += u.varint()
		c.Last = u.varint()
		c.Day = c.Period + kind.Day(u.varint())
		if c.Last < 0 || !c.Day.Valid() || len(*ps) > 0 && c.Period <= earlier {
			return errMalformed
		}
	}
	return u.err
}

// unpacker reads packed text, and keeps the first error.
type unpacker struct {
	rest []byte
	err  error
}

func unpack(text []byte) unpacker {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return unpacker{err: errMalformed}
	}
	return unpacker{rest: packed}
}

func (u *unpacker) more() bool { return len(u.rest) > 0 }

func (u *unpacker) varint() int64 {
	v, n := binary.Varint(u.rest)
	if n <= 0 {
		*u = unpacker{err: errMalformed}
		return 0
	}
	u.rest = u.rest[n:]
	return v
}
