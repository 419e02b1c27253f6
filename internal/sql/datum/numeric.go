package datum

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// MaxNumericDigits bounds each side of a numeric's decimal point, so that one
// operation stays cheap.
const MaxNumericDigits = 1000

const (
	numericNaN      = "NaN"
	numericInfinity = "Infinity"
)

// Decimal is a finite numeric: Digits divided by ten to the power of Scale.
// Scale is also how many decimal places it prints with.
type Decimal struct {
	Digits *big.Int
	Scale  int
}

// Decimal returns the content of a numeric, unless it is NaN or infinite.
func (v Value) Decimal() (Decimal, bool) {
	whole, fraction, _ := strings.Cut(v.s, ".")
	digits, ok := new(big.Int).SetString(whole+fraction, 10)
	return Decimal{digits, len(fraction)}, ok
}

// NewNumeric returns the numeric n.
func NewNumeric(n int64) Value { return Value{rep: asNumeric, s: strconv.FormatInt(n, 10)} }

// Value returns d as a numeric.
func (d Decimal) Value() (Value, error) {
	d = d.Round(max(d.Scale, 0))
	s := new(big.Int).Abs(d.Digits).String()
	if len(s)-d.Scale > MaxNumericDigits || d.Scale > MaxNumericDigits {
		return Null, numericOverflow()
	}
	if d.Scale > 0 {
		s = strings.Repeat("0", max(d.Scale+1-len(s), 0)) + s
		s = s[:len(s)-d.Scale] + "." + s[len(s)-d.Scale:]
	}
	if d.Digits.Sign() < 0 {
		s = "-" + s
	}
	return Value{rep: asNumeric, s: s}, nil
}

// Round returns d with the given scale, rounding halves away from zero.
func (d Decimal) Round(scale int) Decimal {
	if scale >= d.Scale {
		return Decimal{new(big.Int).Mul(d.Digits, powerOfTen(scale-d.Scale)), scale}
	}
	cut := d.Truncate(scale + 1).Digits
	cut.Add(cut, big.NewInt(int64(5*cut.Sign())))
	return Decimal{cut.Quo(cut, big.NewInt(10)), scale}
}

// Truncate returns d with the given scale, rounding toward zero.
func (d Decimal) Truncate(scale int) Decimal {
	if scale >= d.Scale {
		return d.Round(scale)
	}
	return Decimal{new(big.Int).Quo(d.Digits, powerOfTen(d.Scale-scale)), scale}
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func numericOverflow() error {
	return sqlerr.New(codes.NumericValueOutOfRange, "value overflows numeric format").
		WithDetail("seqwire keeps up to %d digits on each side of the decimal point.", MaxNumericDigits)
}

func parseNumeric(s string) (Value, error) {
	text := strings.ToLower(strings.Trim(s, spaces))
	if text == "nan" {
		return Value{rep: asNumeric, s: numericNaN}, nil
	}
	sign := ""
	if text != "" && (text[0] == '-' || text[0] == '+') {
		sign, text = strings.TrimPrefix(text[:1], "+"), text[1:]
	}
	if text == "inf" || text == "infinity" {
		return Value{rep: asNumeric, s: sign + numericInfinity}, nil
	}
	mantissa, exponentText, scientific := strings.Cut(text, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, err := strconv.Atoi(exponentText)
	if !isDigits(whole+fraction) || scientific && err != nil {
		return Null, invalidSyntax(Numeric, s)
	}
	if max(len(mantissa), exponent) > 3*MaxNumericDigits || exponent < -3*MaxNumericDigits {
		return Null, numericOverflow()
	}
	digits, _ := new(big.Int).SetString(sign+whole+fraction, 10)
	return Decimal{digits, len(fraction) - exponent}.Value()
}

func compareNumeric(a, b string) int {
	rank := func(s string) int {
		switch {
		case s == numericNaN:
			return 2
		case s == numericInfinity:
			return 1
		case s == "-"+numericInfinity:
			return -2
		case s[0] == '-':
			return -1
		}
		return 0
	}
	if c := cmp.Compare(rank(a), rank(b)); c != 0 {
		return c
	}
	if a[0] == '-' {
		a, b = b, a
	}
	aWhole, aFraction, _ := strings.Cut(a, ".")
	bWhole, bFraction, _ := strings.Cut(b, ".")
	return cmp.Or(cmp.Compare(len(aWhole), len(bWhole)), strings.Compare(aWhole, bWhole),
		strings.Compare(strings.TrimRight(aFraction, "0"), strings.TrimRight(bFraction, "0")))
}

// The binary format is a count of base-10000 digits, the weight of the first,
// one of these signs, the display scale, and the digits.
const (
	signPositive = 0x0000
	signNegative = 0x4000
)

var specialNumerics = map[uint16]string{0xc000: numericNaN, 0xd000: numericInfinity, 0xf000: "-" + numericInfinity}

func decodeNumeric(src []byte) (Value, error) {
	if len(src) < 8 {
		return Null, checkLength(src, 8)
	}
	count, weight := int(be.Uint16(src)), int(int16(be.Uint16(src[2:])))
	sign, scale := be.Uint16(src[4:]), int(be.Uint16(src[6:]))
	if err := checkLength(src, 8+2*count); err != nil {
		return Null, err
	}
	if s, ok := specialNumerics[sign]; ok {
		return Value{rep: asNumeric, s: s}, nil
	}
	if sign != signPositive && sign != signNegative {
		return Null, invalidBinary(`invalid sign in external "numeric" value`)
	}
	if max(count, weight, -weight, scale) > MaxNumericDigits {
		return Null, numericOverflow()
	}
	text := []byte("0")
	for i := range count {
		digit := be.Uint16(src[8+2*i:])
		if digit > 9999 {
			return Null, invalidBinary(`invalid digit in external "numeric" value`)
		}
		text = fmt.Appendf(text, "%04d", digit)
	}
	digits, _ := new(big.Int).SetString(string(text), 10)
	if sign == signNegative {
		digits.Neg(digits)
	}
	return Decimal{digits, 4 * (count - 1 - weight)}.Truncate(scale).Value()
}

func appendNumericBinary(dst []byte, s string) []byte {
	for sign, special := range specialNumerics {
		if s == special {
			// PostgreSQL sends a bit of the sign as the scale too.
			return be.AppendUint64(dst, uint64(sign)<<16|uint64(sign&0x1000)>>7)
		}
	}
	sign := signPositive
	if s[0] == '-' {
		sign, s = signNegative, s[1:]
	}
	whole, fraction, _ := strings.Cut(s, ".")
	text := "000"[:-len(whole)&3] + whole + fraction + "000"[:-len(fraction)&3]
	weight := (len(whole) - 1) / 4
	for strings.HasPrefix(text, "0000") {
		text, weight = text[4:], weight-1
	}
	for strings.HasSuffix(text, "0000") {
		text = text[:len(text)-4]
	}
	if text == "" {
		weight = 0
	}
	for _, field := range [...]int{len(text) / 4, weight, sign, len(fraction)} {
		dst = be.AppendUint16(dst, uint16(field))
	}
	for ; text != ""; text = text[4:] {
		digit, _ := strconv.Atoi(text[:4])
		dst = be.AppendUint16(dst, uint16(digit))
	}
	return dst
}
