package eval

import (
	"cmp"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
)

func checkDivisor(isZero bool) {
	if isZero {
		failf(codes.DivisionByZero, "division by zero")
	}
}

func checkedInt(t datum.Type, n int64, ok bool) value {
	if !ok || !t.Holds(n) {
		fail(datum.OutOfRange(t))
	}
	return datum.NewInt(n)
}

func addInt(x, y int64) (int64, bool) { return x + y, (x+y > x) == (y > 0) }

// integerOps return their result and whether it fits in 64 bits.
var integerOps = map[string]func(x, y int64) (int64, bool){
	"+": addInt,
	"-": func(x, y int64) (int64, bool) { return x - y, (x-y < x) == (y > 0) },
	"*": func(x, y int64) (int64, bool) {
		return x * y, x == 0 || x*y/x == y && (x != -1 || y != math.MinInt64)
	},
	"/": func(x, y int64) (int64, bool) {
		checkDivisor(y == 0)
		return x / y, y != -1 || x != math.MinInt64
	},
	"%": func(x, y int64) (int64, bool) {
		checkDivisor(y == 0)
		return x % y, true
	},
	"&": func(x, y int64) (int64, bool) { return x & y, true },
	"|": func(x, y int64) (int64, bool) { return x | y, true },
	"#": func(x, y int64) (int64, bool) { return x ^ y, true },
}

func (l library) addIntegers() {
	widths := types{datum.Int2, integer, bigint}
	for i, t := range widths {
		for op, apply := range integerOps {
			for j, other := range widths {
				if result := widths[max(i, j)]; i == j || strings.Contains("+-*/", op) {
					l.add(op, types{t, other}, result, func(_ *Call, a []value) value {
						n, ok := apply(a[0].Int(), a[1].Int())
						return checkedInt(result, n, ok)
					})
				}
			}
		}
		negate := func(_ *Call, a []value) value { return checkedInt(t, -a[0].Int(), a[0].Int() != math.MinInt64) }
		l.add("-", types{t}, t, negate)
		l.add("+", types{t}, t, firstArgument)
		l.add("~", types{t}, t, func(_ *Call, a []value) value { return datum.NewInt(^a[0].Int()) })
		l.add("abs", types{t}, t, func(c *Call, a []value) value {
			if a[0].Int() < 0 {
				return negate(c, a)
			}
			return a[0]
		})
		// Shifts wrap around instead of failing, as the processor's do.
		unused, mask := 64-16<<i, int64(max(32, 16<<i)-1)
		l.add("<<", types{t, integer}, t, func(_ *Call, a []value) value {
			return datum.NewInt(a[0].Int() << (a[1].Int() & mask) << unused >> unused)
		})
		l.add(">>", types{t, integer}, t, func(_ *Call, a []value) value { return datum.NewInt(a[0].Int() >> (a[1].Int() & mask)) })
		if t != datum.Int2 {
			l.addSet("generate_series", types{t, t}, t, integerSeries)
			l.addSet("generate_series", types{t, t, t}, t, integerSeries)
			l.add("to_hex", types{t}, text, func(_ *Call, a []value) value {
				return datum.NewText(strconv.FormatUint(uint64(a[0].Int())<<unused>>unused, 16))
			})
		}
	}
}

func firstArgument(_ *Call, a []value) value { return a[0] }

func checkStep(isZero bool) {
	if isZero {
		failf(codes.InvalidParameterValue, "step size cannot equal zero")
	}
}

func integerSeries(_ *Call, a []value) func() (value, bool) {
	n, last, step, fits := a[0].Int(), a[1].Int(), int64(1), true
	if len(a) > 2 {
		step = a[2].Int()
	}
	checkStep(step == 0)
	return func() (value, bool) {
		if !fits || step > 0 && n > last || step < 0 && n < last {
			return datum.Null, false
		}
		v := datum.NewInt(n)
		n, fits = addInt(n, step)
		return v, true
	}
}

// checkedFloat returns a result of type t, unless finite inputs overflowed.
func checkedFloat(t datum.Type, f float64, inputs []value) value {
	if math.IsInf(f, 0) && !slices.ContainsFunc(inputs, func(v value) bool { return math.IsInf(v.Float(), 0) }) {
		failf(codes.NumericValueOutOfRange, "value out of range: overflow")
	}
	return must(datum.CheckedFloat(t, f))
}

func (l library) addFloats() {
	for op, apply := range map[string]func(x, y float64) float64{
		"+": func(x, y float64) float64 { return x + y },
		"-": func(x, y float64) float64 { return x - y },
		"*": func(x, y float64) float64 { return x * y },
		"/": func(x, y float64) float64 {
			checkDivisor(y == 0 && !math.IsNaN(x))
			return x / y
		},
	} {
		for _, args := range []types{{datum.Float4, datum.Float4}, {datum.Float4, double}, {double, datum.Float4}, {double, double}} {
			result := max(args[0], args[1])
			l.add(op, args, result, func(_ *Call, a []value) value { return checkedFloat(result, apply(a[0].Float(), a[1].Float()), a) })
		}
	}
	unary := func(name string, t datum.Type, apply func(float64) float64) {
		l.add(name, types{t}, t, func(_ *Call, a []value) value { return checkedFloat(t, apply(a[0].Float()), a) })
	}
	for _, t := range (types{datum.Float4, double}) {
		l.add("+", types{t}, t, firstArgument)
		unary("-", t, func(x float64) float64 { return -x })
		unary("abs", t, math.Abs)
	}
	unary("floor", double, math.Floor)
	unary("ceil", double, math.Ceil)
	unary("round", double, math.RoundToEven)
	unary("trunc", double, math.Trunc)
	unary("sign", double, func(x float64) float64 { return float64(cmp.Compare(x, 0)) })
	unary("sqrt", double, func(x float64) float64 {
		if x < 0 {
			failf(codes.InvalidArgumentForPowerFunction, "cannot take square root of a negative number")
		}
		return math.Sqrt(x)
	})
	l.add("^", types{double, double}, double, func(_ *Call, a []value) value {
		x, y := a[0].Float(), a[1].Float()
		if x == 0 && y < 0 {
			failf(codes.InvalidArgumentForPowerFunction, "zero raised to a negative power is undefined")
		} else if x < 0 && y != math.Floor(y) && !math.IsNaN(y) {
			failf(codes.InvalidArgumentForPowerFunction, "a negative number raised to a non-integer power yields a complex result")
		}
		return checkedFloat(double, math.Pow(x, y), a)
	})
	// Without these, a numeric would quietly be taken as a double precision.
	for name, args := range map[string]types{"^": {numeric, numeric}, "sqrt": {numeric}} {
		l.add(name, args, numeric, func(*Call, []value) value {
			fail(sqlerr.Unsupported("powers and roots of numeric values").WithHint("Cast them to double precision."))
			return datum.Null
		})
	}
	l.alias("^", "power", "pow")
	l.add("pi", nil, double, func(*Call, []value) value { return datum.NewFloat(math.Pi) })
	l.add("random", nil, double, func(*Call, []value) value { return datum.NewFloat(rand.Float64()) }).Volatile = true
}

func decimal(v value) datum.Decimal {
	d, finite := v.Decimal()
	if !finite {
		fail(sqlerr.Unsupported("arithmetic on the numeric value " + v.Text()))
	}
	return d
}

// aligned returns the digits of two numbers at one scale.
func aligned(a, b value) (x, y *big.Int, scale int) {
	da, db := decimal(a), decimal(b)
	scale = max(da.Scale, db.Scale)
	return da.Round(scale).Digits, db.Round(scale).Digits, scale
}

func newNumeric(digits *big.Int, scale int) value {
	return must(datum.Decimal{Digits: digits, Scale: scale}.Value())
}

func addNumeric(a, b value) value {
	x, y, scale := aligned(a, b)
	return newNumeric(x.Add(x, y), scale)
}

// leadingGroup returns the place and the value of the first group of four
// digits that is not zero, counting groups from the decimal point.
func leadingGroup(d datum.Decimal) (place int, group int64) {
	if d.Digits.Sign() == 0 {
		return 0, 0
	}
	place = (len(new(big.Int).Abs(d.Digits).String()) - 1 - d.Scale) >> 2
	group = d.Truncate(-4 * place).Digits.Int64()
	return place, max(group, -group)
}

// divideNumeric keeps at least 16 significant digits, and as many decimal
// places as PostgreSQL would.
func divideNumeric(a, b value) value {
	x, y, scale := aligned(a, b)
	checkDivisor(y.Sign() == 0)
	aPlace, aGroup := leadingGroup(decimal(a))
	bPlace, bGroup := leadingGroup(decimal(b))
	place := aPlace - bPlace
	if aGroup <= bGroup {
		place--
	}
	scale = min(max(16-4*place, scale), datum.MaxNumericDigits)
	x = datum.Decimal{Digits: x}.Round(scale + 1).Digits
	return must(datum.Decimal{Digits: x.Quo(x, y), Scale: scale + 1}.Round(scale).Value())
}

func (l library) addNumerics() {
	// Arithmetic on big integers takes about as long as reading this many rows.
	const steps = 16
	add := func(name string, args types, compute func(a []value) value) {
		l.add(name, args, numeric, func(c *Call, a []value) value {
			c.run.tick(steps)
			return compute(a)
		})
	}
	one, two := types{numeric}, types{numeric, numeric}
	add("+", two, func(a []value) value { return addNumeric(a[0], a[1]) })
	add("/", two, func(a []value) value { return divideNumeric(a[0], a[1]) })
	add("-", two, func(a []value) value {
		x, y, scale := aligned(a[0], a[1])
		return newNumeric(x.Sub(x, y), scale)
	})
	add("*", two, func(a []value) value {
		x, y := decimal(a[0]), decimal(a[1])
		return newNumeric(x.Digits.Mul(x.Digits, y.Digits), x.Scale+y.Scale)
	})
	add("%", two, func(a []value) value {
		x, y, scale := aligned(a[0], a[1])
		checkDivisor(y.Sign() == 0)
		return newNumeric(x.Rem(x, y), scale)
	})
	l.add("+", one, numeric, firstArgument)
	for name, apply := range map[string]func(z, x *big.Int) *big.Int{"-": (*big.Int).Neg, "abs": (*big.Int).Abs} {
		add(name, one, func(a []value) value {
			d := decimal(a[0])
			return newNumeric(apply(d.Digits, d.Digits), d.Scale)
		})
	}
	add("sign", one, func(a []value) value { return datum.NewNumeric(int64(decimal(a[0]).Digits.Sign())) })
	for name, direction := range map[string]int{"floor": -1, "ceil": 1} {
		add(name, one, func(a []value) value {
			whole := must(decimal(a[0]).Truncate(0).Value())
			if direction*datum.Compare(a[0], whole) > 0 {
				return addNumeric(whole, datum.NewNumeric(int64(direction)))
			}
			return whole
		})
	}
	for name, cut := range map[string]func(datum.Decimal, int) datum.Decimal{"round": datum.Decimal.Round, "trunc": datum.Decimal.Truncate} {
		add(name, one, func(a []value) value { return must(cut(decimal(a[0]), 0).Value()) })
		add(name, types{numeric, integer}, func(a []value) value {
			const bound = 2 * datum.MaxNumericDigits
			return must(cut(decimal(a[0]), int(max(-bound, min(bound, a[1].Int())))).Value())
		})
	}
	series := func(c *Call, a []value) func() (value, bool) {
		n, last, step := a[0], a[1], append(slices.Clone(a), datum.NewNumeric(1))[2]
		direction := decimal(step).Digits.Sign()
		checkStep(direction == 0)
		return func() (v value, more bool) {
			c.run.tick(steps)
			v, n = n, addNumeric(n, step)
			return v, direction*datum.Compare(v, last) <= 0
		}
	}
	l.addSet("generate_series", two, numeric, series)
	l.addSet("generate_series", types{numeric, numeric, numeric}, numeric, series)
	l.alias("%", "mod")
	l.alias("ceil", "ceiling")
}
