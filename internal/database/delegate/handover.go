package delegate

import (
	"context"
	"fmt"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/inspect"
	"github.com/seqwire/seqwire/internal/sequence/sharing"
)

// FirstRange reserves a range for an adopted sequence that is about to be
// released into it. size is in values, or 0 for the usual.
func FirstRange(ctx context.Context, client *sqlclient.Client, shared *sqlclient.Shared, seq sqlclient.Sequence, columns []inspect.Column, size int64) (sharing.Grant, error) {
	n, now := inspect.Native{Sequence: seq}, time.Now()
	if err := compatible(n, shared); err != nil {
		return sharing.Grant{}, err
	}
	s := Assess(sharing.Database{}, n, columns, &sqlclient.Shared{})
	if z := s.sizing(shared, size, now); z.size > 0 {
		count := s.blockSize(shared, z.size)
		first, err := reserveBlock(ctx, client, shared, count)
		if err != nil {
			return sharing.Grant{}, err
		}
		if g, ok := s.grantOf(n, shared, first, count, now); ok {
			return g, nil
		}
	}
	return sharing.Grant{}, fmt.Errorf("there is no room for a range, as %s in seqwire has reached %d; %s", shared.Name, shared.Last, s.Remedy(n, shared))
}
