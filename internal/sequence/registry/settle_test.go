package registry

import (
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/memstore"
	"github.com/seqwire/seqwire/server/internal/journal"
)

// A PostgreSQL that has lost its standby shows writes that it cannot
// acknowledge, and a failover then takes them back.
func TestCommitThatIsOnlyVisibleIsNotAcknowledged(t *testing.T) {
	f := newFleet(t)
	n := f.start()
	must(t, n.tx(create("a", 1)))
	n.link.SetHook(func(op memstore.Op) memstore.Fault {
		if op.Write() {
			return memstore.Fault{Outcome: memstore.LoseReply}
		}
		return memstore.Fault{}
	})
	wantCode(t, n.tx(move("a", "b")), codes.CannotConnectNow)

	// Any later write that is acknowledged settles it.
	n.link.SetHook(func(op memstore.Op) memstore.Fault {
		if op.Write() && op.Key == journal.HeadKey {
			return memstore.Fault{Outcome: memstore.LoseReply}
		}
		return memstore.Fault{}
	})
	must(t, n.Refresh(t.Context()))
	must(t, n.tx(move("b", "c")))
	f.start().wantNext("c", 1)
}
