package kind

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"sync"
)

const (
	ff1Rounds = 10

	// One value's rounds depend on each other, but those of different values do
	// not. Running each round across this many lets the processor overlap them.
	ff1Lanes = 64
)

// ff1 is the format-preserving cipher FF1 of NIST SP 800-38G, with AES, radix 2
// and an empty tweak: a permutation of the numbers of up to 63 bits.
//
// With halves of at most 32 bits, the standard's Q is one block that ends in a
// half, so a round's CBC-MAC of P || Q is one AES call on a constant xor the half.
type ff1 struct {
	aes    cipher.Block
	keys   *roundKeys // nil if there is no assembly for this processor
	u, v   uint       // the widths of the left and right halves
	inputs [ff1Rounds]aesBlock
}

type (
	aesBlock  [aes.BlockSize]byte
	roundKeys [11]aesBlock
)

// blockPool holds working space, since whatever is passed to a cipher.Block
// escapes to the heap.
var blockPool = sync.Pool{New: func() any { return new([ff1Lanes]aesBlock) }}

func newFF1(key []byte, bits int) (*ff1, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	f := &ff1{aes: block, keys: expandKey(key), u: uint(bits / 2), v: uint(bits - bits/2)}
	p := aesBlock{1, 2, 1, 0, 0, 2, ff1Rounds, byte(f.u), 0, 0, 0, byte(bits)}
	block.Encrypt(p[:], p[:])
	for round := range f.inputs {
		f.inputs[round] = p
		f.inputs[round][aes.BlockSize-1-(f.v+7)/8] ^= byte(round) // it comes just before the half
	}
	return f, nil
}

// encrypt replaces each value by its image.
func (f *ff1) encrypt(values []int64) {
	var left, right [ff1Lanes]uint64
	leftMask, rightMask := uint64(1)<<f.u-1, uint64(1)<<f.v-1
	for len(values) > 0 {
		n := min(len(values), ff1Lanes)
		a, b := left[:n], right[:n]
		for i, x := range values[:n] {
			a[i], b[i] = uint64(x)>>f.v, uint64(x)&rightMask
		}
		for round := 0; round < ff1Rounds; round += 2 {
			f.round(round, a, b, leftMask)
			f.round(round+1, b, a, rightMask)
		}
		for i := range n {
			values[i] = int64(a[i]<<f.v | b[i])
		}
		values = values[n:]
	}
}

func (f *ff1) decrypt(value int64) int64 {
	leftMask, rightMask := uint64(1)<<f.u-1, uint64(1)<<f.v-1
	a, b := uint64(value)>>f.v, uint64(value)&rightMask
	addend := func(round int, half uint64) uint64 {
		sum := []uint64{0}
		f.round(round, sum, []uint64{half}, ^uint64(0))
		return sum[0]
	}
	for round := ff1Rounds - 2; round >= 0; round -= 2 {
		b = (b - addend(round+1, a)) & rightMask
		a = (a - addend(round, b)) & leftMask
	}
	return int64(a<<f.v | b)
}

// round adds the round function of each src to its dst, and masks the sum. Both
// have the same length, from 1 to ff1Lanes.
func (f *ff1) round(round int, dst, src []uint64, mask uint64) {
	input := &f.inputs[round]
	if f.keys != nil {
		roundAESNI(f.keys, input, &dst[0], &src[0], len(dst), mask)
		return
	}
	blocks := blockPool.Get().(*[ff1Lanes]aesBlock)
	tail := binary.BigEndian.Uint64(input[8:])
	for i, half := range src {
		blocks[i] = *input
		binary.BigEndian.PutUint64(blocks[i][8:], tail^half)
	}
	for i := range src {
		f.aes.Encrypt(blocks[i][:], blocks[i][:])
	}
	for i := range dst {
		dst[i] = (dst[i] + binary.BigEndian.Uint64(blocks[i][:])) & mask
	}
	blockPool.Put(blocks)
}
