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

// Sample returns the keys at both ends of each table, and of each of the given ranges.
// Two runs of keys that overlap do so at an end of one of them.
func (k Keyed) Sample(ctx context.Context, ranges []holders.Range) ([]int64, error) {
	ranges = append([]holders.Range{Everything}, ranges...)
	lowest, err := k.endKeys(ctx, k.own(), false, sampledKeys, ranges)
	if err != nil {
		return nil, err
	}
	highest, err := k.endKeys(ctx, k.own(), true, sampledKeys, ranges)
	return append(lowest, highest...), err
}

// Having returns those of some keys that the columns hold.
func (k Keyed) Having(ctx context.Context, keys []int64) ([]int64, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	return k.keys(ctx, k.own(), func(c Column) string {
		return fmt.Sprintf("SELECT DISTINCT t.%[2]s::int8 FROM %[1]s t WHERE t.%[2]s = ANY ($1::int8[]) ORDER BY 1", c.Table, c.Name)
	}, keys)
}

// own leaves out the tables that logical replication fills, which are meant to have others' keys.
func (k Keyed) own() []Column {
	return slices.DeleteFunc(slices.Clone(k.Columns), func(c Column) bool { return c.Subscribed })
}

// Duplicates looks among the databases' samples for keys that two of them have,
// and returns one for each pair that it finds.
func Duplicates(ctx context.Context, all []Keyed, ranges []holders.Range) (found []Duplicate, _ error) {
	if len(all) < 2 {
		return nil, nil
	}
	var sample []int64
	for _, k := range all {
		keys, err := k.Sample(ctx, ranges)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.Address, err)
		}
		sample = append(sample, keys...)
	}
	holders := map[int64]*Database{}
	for _, k := range all {
		keys, err := k.Having(ctx, sample)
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
