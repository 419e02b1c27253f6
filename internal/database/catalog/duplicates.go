package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// sampledKeys is how many keys Duplicates takes from each end of a range.
const sampledKeys = 20

// Keyed is the columns that one sequence feeds in one database.
type Keyed struct {
	*Database
	Columns []Column
}

// Duplicate is a key that two databases have.
type Duplicate struct {
	Key  int64
	A, B *Database
}

// Duplicates looks for keys that two of the databases have, and returns one for
// each pair that it finds. Two runs of keys overlap at an end of one of them, so
// it tries the keys at both ends of each table and of each of the given ranges.
// Tables that logical replication fills are meant to have others' keys.
func Duplicates(ctx context.Context, all []Keyed, ranges []holders.Range) (found []Duplicate, _ error) {
	if len(all) < 2 {
		return nil, nil
	}
	own := func(k Keyed) []Column {
		return slices.DeleteFunc(slices.Clone(k.Columns), func(c Column) bool { return c.Subscribed })
	}
	var sample []int64
	for _, k := range all {
		for _, top := range []bool{false, true} {
			keys, err := k.endKeys(ctx, own(k), top, sampledKeys, append([]holders.Range{Everything}, ranges...))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", k.Address, err)
			}
			sample = append(sample, keys...)
		}
	}
	if len(sample) == 0 {
		return nil, nil
	}
	holders := map[int64]*Database{}
	for _, k := range all {
		keys, err := k.keys(ctx, own(k), func(c Column) string {
			return fmt.Sprintf("SELECT DISTINCT t.%[2]s::int8 FROM %[1]s t WHERE t.%[2]s = ANY ($1::int8[]) ORDER BY 1", c.Table, c.Name)
		}, sample)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.Address, err)
		}
		for _, key := range keys {
			first := holders[key]
			if first == nil {
				holders[key] = k.Database
			} else if first != k.Database && !slices.ContainsFunc(found, func(d Duplicate) bool { return d.A == first && d.B == k.Database }) {
				found = append(found, Duplicate{key, first, k.Database})
			}
		}
	}
	return found, nil
}
