//go:build !purego

package kind

import (
	"encoding/binary"
	"math/bits"

	"golang.org/x/sys/cpu"
)

// crypto/aes encrypts unrelated blocks only one call at a time, and the call
// costs several times what the cipher does. Without this assembly, batches
// of scrambled IDs are a third as fast, and under 3 times PostgreSQL's plain nextval.

// roundAESNI is the loop of ff1.round, over n lanes.
//
//go:noescape
func roundAESNI(keys *roundKeys, input *aesBlock, dst, src *uint64, n int, mask uint64)

// subWord applies the AES S-box to each byte.
func subWord(w uint32) uint32

// expandKey is the AES-128 key schedule of FIPS 197, on little-endian words.
func expandKey(key []byte) *roundKeys {
	if !cpu.X86.HasAES || !cpu.X86.HasSSSE3 {
		return nil
	}
	keys := &roundKeys{aesBlock(key)}
	for i, rcon := range [...]uint32{0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1b, 0x36} {
		w := subWord(bits.RotateLeft32(binary.LittleEndian.Uint32(keys[i][12:]), -8)) ^ rcon
		for at := 0; at < len(keys[i]); at += 4 {
			w ^= binary.LittleEndian.Uint32(keys[i][at:])
			binary.LittleEndian.PutUint32(keys[i+1][at:], w)
		}
	}
	return keys
}
