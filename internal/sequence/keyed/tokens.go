package keyed

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// digest stands for a token. With 80 bits, a new token matches one of a key's
// 5,000 by chance less than once in 10^20 draws.
type digest [10]byte

func digestOf(token string) digest {
	sum := sha256.Sum256([]byte(token))
	return digest(sum[:len(digest{})])
}

// callerOf is a hash of 24 bits. Two callers with the same one share their tokensPerCaller.
func callerOf(name string) uint32 {
	sum := digestOf(name)
	return binary.BigEndian.Uint32(sum[:]) >> 8
}

// receipt is the number that a token was given.
type receipt struct {
	token  digest
	caller uint32
	Number
}

// tokens are a key's receipts, the oldest first. They are stored packed: each is a
// digest, and then two varints of the difference from the one before. The first is
// for the number, and the second for the day with the caller in the bits above it.
type tokens []receipt

const dayBits = 27

func (ts tokens) find(token digest) (Number, bool) {
	for i := range ts {
		if ts[i].token == token {
			return ts[i].Number, true
		}
	}
	return Number{}, false
}

// newest keeps the last n receipts, and the last few of each caller too, so that a
// busy caller cannot make a key forget what another has yet to retry. It works in place.
func (ts tokens) newest(n int) tokens {
	if len(ts) <= n {
		return ts
	}
	seen, first := map[uint32]int{}, len(ts)
	for i, t := range slices.Backward(ts) {
		seen[t.caller]++
		if len(ts)-i <= n || seen[t.caller] <= min(n, tokensPerCaller) && len(ts)-first < kind.MaxTokens {
			first--
			ts[first] = t
		}
	}
	return ts[first:]
}

// MarshalText implements encoding.TextMarshaler.
func (ts tokens) MarshalText() ([]byte, error) {
	packed := make([]byte, 0, len(ts)*(len(digest{})+3))
	var lastValue, lastStamp int64
	for _, t := range ts {
		stamp := int64(t.caller)<<dayBits | int64(t.Day)
		packed = append(packed, t.token[:]...)
		packed = binary.AppendVarint(packed, t.Value-lastValue)
		packed = binary.AppendVarint(packed, stamp-lastStamp)
		lastValue, lastStamp = t.Value, stamp
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (ts *tokens) UnmarshalText(text []byte) error {
	u := unpack(text)
	*ts = make(tokens, 0, len(u.rest)/(len(digest{})+2)+1)
	var stamp int64
	for t := (receipt{}); u.more(); *ts = append(*ts, t) {
		u.rest = u.rest[copy(t.token[:], u.rest):]
		t.Value += u.varint()
		stamp += u.varint()
		t.caller, t.Day = uint32(stamp>>dayBits), kind.Day(stamp&(1<<dayBits-1))
		if t.Value < 1 || !t.Day.Valid() {
			return errMalformed
		}
	}
	return u.err
}
