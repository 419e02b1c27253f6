package pgcatalog

import (
	"context"
	"fmt"
	"testing"

	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/sqlparse"
)

// otherNode stands for the rest of a cluster, and counts the waits for it.
type otherNode struct {
	*drawingSession
	broadcasts int
}

func (n *otherNode) Broadcast(ctx context.Context, subjects ...string) ([]string, error) {
	n.broadcasts++
	return nil, n.catalog.Registry.Changed(ctx, subjects, false)
}

// newPair returns a session, its node's link to the store, and a second node.
func newPair(t *testing.T) (*drawingSession, *faultstore.Store, *otherNode) {
	link, other := faultstore.New(), new(otherNode)
	other.drawingSession = newSessionOn(t, registry.Config{Store: link.Client(), Cluster: other}, "public")
	return newSessionOn(t, registry.Config{Store: link, Cluster: other}, "public"), link, other
}

// createMany makes s1 to sn in one transaction, unless they exist.
func (s *drawingSession) createMany(n int) {
	for i := 1; i <= n; i++ {
		statements, _ := sqlparse.Parse(fmt.Sprint("CREATE SEQUENCE IF NOT EXISTS s", i))
		if _, err := s.scope.Exec(s.t.Context(), statements[0]); err != nil {
			s.t.Fatal(err)
		}
	}
	if err := s.scope.Commit(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func TestASecondRestoreWaitsForOtherNodesOnceABatch(t *testing.T) {
	s, link, other := newPair(t)
	s.createMany(300)
	other.expect("SELECT nextval('s1'), nextval('s300')", "1|1")

	other.broadcasts = 0
	before := link.Calls(faultstore.Get)
	s.createMany(300)
	if reads := link.Calls(faultstore.Get) - before; reads > 3 {
		t.Errorf("creating sequences that exist took %d reads", reads)
	}
	s.run("SELECT seqwire.advance('s' || i, 50000 + i) FROM generate_series(1, 300) i")
	if other.broadcasts != 2 {
		t.Errorf("advancing 300 sequences took %d broadcasts, want 2", other.broadcasts)
	}
	other.expect("SELECT nextval('s1'), nextval('s300')", "50002|50301")

	s.expect(
		"SELECT seqwire.advance('s2', v) FROM (VALUES (60000), (70000), (65000)) t(v)", "60000;70000;70000",
		"CREATE SEQUENCE small MAXVALUE 10", "",
		"SELECT seqwire.advance(s::regclass, 90000) FROM (VALUES ('small'), ('s1')) t(s)", "22003@0",
	)
	other.expect("SELECT nextval('s1')", "90001") // it is told of the write that succeeded
}
