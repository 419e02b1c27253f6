package kind

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

const testKey = "2b7e151628aed2a6abf7158809cf4f3c"

// referenceFF1 follows the standard's Algorithm 7 step by step, for any radix
// and tweak, with halves of up to 12 bytes.
func referenceFF1(t *testing.T, keyHex string, tweak []byte, radix int, text string) string {
	key, _ := hex.DecodeString(keyHex)
	block, err := aes.NewCipher(key)
	if err != nil {
		t.Fatal(err)
	}
	power := func(m int) *big.Int { return new(big.Int).Exp(big.NewInt(int64(radix)), big.NewInt(int64(m)), nil) }
	num := func(s string) *big.Int { x, _ := new(big.Int).SetString(s, radix); return x }

	n := len(text)
	u := n / 2
	left, right := text[:u], text[u:]
	b := (new(big.Int).Sub(power(n-u), big.NewInt(1)).BitLen() + 7) / 8
	d := 4*((b+3)/4) + 4
	p := []byte{1, 2, 1, 0, 0, byte(radix), 10, byte(u)}
	p = binary.BigEndian.AppendUint32(p, uint32(n))
	p = binary.BigEndian.AppendUint32(p, uint32(len(tweak)))
	for i := range 10 {
		message := append(append([]byte{}, p...), tweak...)
		message = append(message, make([]byte, (-len(tweak)-b-1)&15)...)
		message = append(append(message, byte(i)), num(right).FillBytes(make([]byte, b))...)
		cipher.NewCBCEncrypter(block, make([]byte, 16)).CryptBlocks(message, message)
		y := new(big.Int).SetBytes(message[len(message)-16:][:d])
		m := len(left)
		y.Mod(y.Add(y, num(left)), power(m))
		left, right = right, fmt.Sprintf("%0*s", m, y.Text(radix))
	}
	return left + right
}

// NIST's FF1 samples have radix 10 and 36. They vouch for the reference, which
// vouches for the radix 2 code in the next test.
func TestReferenceMatchesNISTSamples(t *testing.T) {
	for _, s := range []struct {
		tweak       string
		radix       int
		plain, want string
	}{
		{"", 10, "0123456789", "2433477484"},
		{"39383736353433323130", 10, "0123456789", "6124200773"},
		{"3737373770717273373737", 36, "0123456789abcdefghi", "a9tv40mll9kdu509eum"},
	} {
		tweak, _ := hex.DecodeString(s.tweak)
		if got := referenceFF1(t, testKey, tweak, s.radix, s.plain); got != s.want {
			t.Errorf("FF1(%s) with tweak %q = %s, want %s", s.plain, s.tweak, got, s.want)
		}
	}
}

func TestFF1MatchesReferenceAtEveryWidth(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for bits := minBits; bits <= maxBits; bits++ {
		keyHex := fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())
		key, _ := hex.DecodeString(keyHex)
		f, err := newFF1(key, bits)
		if err != nil {
			t.Fatal(err)
		}
		greatest := int64(math.MaxInt64 >> (maxBits - bits))
		plain := []int64{0, greatest}
		for range bits + bits/2 { // batches of many lengths, some past ff1Lanes
			plain = append(plain, rng.Int64()&greatest)
		}
		got := append([]int64{}, plain...)
		f.encrypt(got)
		portable, again := *f, append([]int64{}, plain...)
		portable.keys = nil
		portable.encrypt(again)
		if !slices.Equal(got, again) {
			t.Fatalf("%d bits: the assembly and the portable code differ", bits)
		}
		for i, v := range plain {
			want, _ := strconv.ParseInt(referenceFF1(t, keyHex, nil, 2, fmt.Sprintf("%0*b", bits, v)), 2, 64)
			if got[i] != want {
				t.Fatalf("%d bits: FF1(%d) = %d, want %d", bits, v, got[i], want)
			}
			if back := f.decrypt(want); back != v {
				t.Fatalf("%d bits: %d decrypts to %d, want %d", bits, want, back, v)
			}
		}
	}
}

func TestPermutationIsABijectionOfPositiveValues(t *testing.T) {
	for bits := minBits; bits <= 16; bits++ {
		// Narrow widths get many keys, to meet those under which 0 maps to itself.
		for k := range max(1, 256>>bits) {
			p, err := newPermutation(Spec{Bits: bits, Key: fmt.Sprintf("%032x", k)})
			if err != nil {
				t.Fatal(err)
			}
			ids := make([]int64, 1<<bits-1)
			for i := range ids {
				ids[i] = int64(i + 1)
			}
			p.apply(ids)
			seen := make([]bool, 1<<bits)
			for i, id := range ids {
				if id < 1 || id >= 1<<bits || seen[id] {
					t.Fatalf("%d bits, key %d: %d maps to %d, which is out of range or taken", bits, k, i+1, id)
				}
				seen[id] = true
				if back := p.invert(id); back != int64(i+1) {
					t.Fatalf("%d bits, key %d: %d maps to %d and back to %d", bits, k, i+1, id, back)
				}
			}
		}
	}
}

func BenchmarkPermutation(b *testing.B) {
	p, err := newPermutation(Spec{Bits: maxBits, Key: testKey})
	if err != nil {
		b.Fatal(err)
	}
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint("batch=", size), func(b *testing.B) {
			values := make([]int64, size)
			for i := range values {
				values[i] = int64(i + 1)
			}
			for b.Loop() {
				p.apply(values)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/id")
		})
	}
}
