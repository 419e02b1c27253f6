package keyed

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// digest stands for a token. With 80 bits, a new token matches one of a key's
// 5,000 by chance less than once in 10^20 draws.
type digest [10]byte

func digestOf(token string) digest {
	sum := sha256.Sum256([]byte(token))
	return digest(sum[:len(digest{})])
}

// receipt is the number that a token was given.
type receipt struct {
	token digest
	Number
}

// tokens are a key's receipts, the oldest first. They are rewritten at every draw,
// so they are packed: each is a digest, and then its number and its day as
// varints of the difference from the one before.
type tokens []receipt

func (ts tokens) find(token digest) (Number, bool) {
	for i := range ts {
		if ts[i].token == token {
			return ts[i].Number, true
		}
	}
	return Number{}, false
}

func (ts tokens) newest(n int) tokens { return ts[max(0, len(ts)-n):] }

// MarshalText implements encoding.TextMarshaler.
func (ts tokens) MarshalText() ([]byte, error) {
	packed := make([]byte, 0, len(ts)*(len(digest{})+3))
	var last Number
	for _, t := range ts {
		packed = append(packed, t.token[:]...)
		packed = binary.AppendVarint(packed, t.Value-last.Value)
		packed = binary.AppendVarint(packed, int64(t.Day-last.Day))
		last = t.Number
	}
	return base64.RawStdEncoding.AppendEncode(nil, packed), nil
}

var errBadTokens = errors.New("the tokens are not as seqwire.keys gives them")

// UnmarshalText implements encoding.TextUnmarshaler.
func (ts *tokens) UnmarshalText(text []byte) error {
	packed, err := base64.RawStdEncoding.AppendDecode(nil, text)
	if err != nil {
		return errBadTokens
	}
	varint := func() int64 {
		v, n := binary.Varint(packed)
		if n <= 0 {
			err = errBadTokens
		}
		packed = packed[max(n, 0):]
		return v
	}
	*ts = make(tokens, 0, len(packed)/(len(digest{})+2)+1)
	for t := (receipt{}); len(packed) > 0; *ts = append(*ts, t) {
		packed = packed[copy(t.token[:], packed):]
		t.Value += varint()
		t.Day += kind.Day(varint())
		if err != nil || t.Value < 1 || !validDay(t.Day) {
			return errBadTokens
		}
	}
	return nil
}

// validDay reports whether a label can show the day in its fixed widths.
func validDay(d kind.Day) bool { return d >= 1000_01_01 && d <= 9999_12_31 }
