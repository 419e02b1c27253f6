package kind

import (
	"context"
	"math"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/segment"
)

// scrambled issues a keyed permutation of its counter. Its position, which Set
// and Advance move, is the counter's own.
type scrambled struct {
	*segment.Counter
	permutation *permutation
}

func (s *scrambled) TryFill(dst []int64) int {
	n := s.Counter.TryFill(dst)
	s.permutation.apply(dst[:n])
	return n
}

func (s *scrambled) Fill(ctx context.Context, dst []int64) (int, error) {
	n, err := s.Counter.Fill(ctx, dst)
	s.permutation.apply(dst[:n])
	return n, err
}

// Unscramble returns the counter value that a scrambled sequence makes id of.
func (s Spec) Unscramble(id int64) (int64, error) {
	if s.Kind != Scrambled {
		return 0, sqlerr.New(codes.WrongObjectType, "a sequence of kind %s is not scrambled", s.Kind)
	}
	p, err := newPermutation(s)
	if err != nil {
		return 0, err
	}
	if greatest := int64(math.MaxInt64 >> (maxBits - s.Bits)); id < 1 || id > greatest {
		return 0, sqlerr.New(codes.NumericValueOutOfRange, "value %d is out of bounds for this scrambled sequence (1..%d)", id, greatest)
	}
	return p.invert(id), nil
}

// StandardBits is the fewest bits that give the million values which NIST SP
// 800-38G asks of FF1.
const StandardBits = 20

// permutation maps 1 to 2^bits-1 onto themselves. FF1 permutes 0 as well, so
// the one value that it sends to 0 goes on to where 0 would go (cycle walking).
type permutation struct {
	*ff1
	imageOfZero int64
}

func newPermutation(s Spec) (*permutation, error) {
	if s.Bits < minBits || s.Bits > maxBits {
		return nil, invalid("a scrambled sequence cannot have %d bits", s.Bits)
	}
	key, err := decodeKey(s.Key)
	if err != nil {
		return nil, err
	}
	f, err := newFF1(key, s.Bits)
	if err != nil {
		return nil, err
	}
	zero := []int64{0}
	f.encrypt(zero)
	return &permutation{ff1: f, imageOfZero: zero[0]}, nil
}

func (p *permutation) apply(values []int64) {
	p.encrypt(values)
	for i, v := range values {
		if v == 0 {
			values[i] = p.imageOfZero
		}
	}
}

func (p *permutation) invert(id int64) int64 {
	if id == p.imageOfZero {
		id = 0
	}
	return p.decrypt(id)
}
