package registry

import (
	"testing"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/sequence/journal"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

// A PostgreSQL that has lost its standby shows writes that it cannot
// acknowledge, and a failover then takes them back.
func TestCommitThatIsOnlyVisibleIsNotAcknowledged(t *testing.T) {
	f := newFleet(t)
	n := f.start()
	must(t, n.tx(create("a", 1)))
	n.link.SetHook(func(op faultstore.Op) faultstore.Fault {
		if op.Write() {
			return faultstore.Fault{Outcome: faultstore.LoseReply}
		}
		return faultstore.Fault{}
	})
	wantCode(t, n.tx(move("a", "b")), codes.CannotConnectNow)

	// Any later write that is acknowledged settles it.
	n.link.SetHook(func(op faultstore.Op) faultstore.Fault {
		if op.Write() && op.Key == journal.HeadKey {
			return faultstore.Fault{Outcome: faultstore.LoseReply}
		}
		return faultstore.Fault{}
	})
	must(t, n.Refresh(t.Context()))
	must(t, n.tx(move("b", "c")))
	f.start().wantNext("c", 1)
}
