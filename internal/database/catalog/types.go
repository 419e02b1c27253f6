package catalog

import (
	"fmt"
	"math"

	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// Everything is the range of all keys.
var Everything = holders.Range{Min: math.MinInt64, Max: math.MaxInt64}

// TypeRange returns the values of an integer or numeric type, as format_type names it.
func TypeRange(name string) holders.Range {
	switch name {
	case "smallint":
		return holders.Range{Min: math.MinInt16, Max: math.MaxInt16}
	case "integer":
		return holders.Range{Min: math.MinInt32, Max: math.MaxInt32}
	}
	var precision, scale int
	if _, err := fmt.Sscanf(name, "numeric(%d,%d)", &precision, &scale); err == nil && precision-scale < 19 {
		end := int64(math.Pow10(precision-scale)) - 1
		return holders.Range{Min: -end, Max: end}
	}
	return Everything
}

// Retyped follows ALTER SEQUENCE ... AS: a bound at the old type's end goes to the new one's.
func Retyped(b holders.Bounds, typeName string) holders.Bounds {
	from, to := TypeRange(b.Type), TypeRange(typeName)
	if b.Min == from.Min || b.Min < to.Min {
		b.Min = to.Min
	}
	if b.Max == from.Max || b.Max > to.Max {
		b.Max = to.Max
	}
	b.Type, b.Start = typeName, min(max(b.Start, b.Min), b.Max)
	return b
}
