package delegate

import (
	"context"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

// FirstRange reserves a range for an adopted sequence that is about to be
// released into it. size is in values, or 0 for the usual.
func FirstRange(ctx context.Context, client *sqlclient.Client, shared *sqlclient.Shared, seq sequence.Sequence, columns []catalog.Column, size int64) (holders.Grant, error) {
	n, now := catalog.Native{Sequence: seq}, time.Now()
	if err := compatible(n, shared); err != nil {
		return holders.Grant{}, err
	}
	s := Assess(holders.Database{}, n, columns, &sqlclient.Shared{})
	if z := s.sizing(shared, Options{Range: size}, now); z.size > 0 {
		count := s.blockSize(shared, z.size)
		first, err := reserveBlock(ctx, client, shared, count)
		if err != nil {
			return holders.Grant{}, err
		}
		if g, ok := s.grantOf(n, shared, first, count, now); ok {
			return g, nil
		}
	}
	return holders.Grant{}, fmt.Errorf("there is no room for a range, as %s in seqwire has reached %d; %s", shared.Name, shared.Last, s.Remedy(n, shared))
}
