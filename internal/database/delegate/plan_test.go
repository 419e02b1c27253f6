package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/sequence"
	"github.com/seqwire/seqwire/internal/sequence/holders"
)

var epoch = time.Unix(1_800_000_000, 0)

// fresh returns a database with a sequence as CREATE SEQUENCE makes it.
func fresh(id, typeName string, increment int64) *Member {
	ends := catalog.TypeRange(typeName)
	seq := sequence.Sequence{Type: typeName, Increment: increment, Min: 1, Max: ends.Max, Start: 1, Last: 1}
	if increment < 0 {
		seq.Min, seq.Max, seq.Start, seq.Last = ends.Min, -1, -1, -1
	}
	return &Member{DB: &catalog.Catalog{Database: &catalog.Database{}, Identity: holders.Database{ID: id}}, Native: catalog.Native{Sequence: seq},
		columns: []catalog.Column{{Type: typeName}}}
}

// topUp is a dry run, which takes every decision and needs no server.
func topUp(shared *sqlclient.Shared, m *Member, size int64, now time.Time) error {
	p := &pass{Job: &Job{}, Options: Options{Range: size, DryRun: true, Report: func(Event) {}}, shared: shared, now: now}
	return plan(p, m)
}

func plan(p *pass, m *Member) error {
	if err := p.firstAssess(m); err != nil {
		return err
	}
	c, err := p.offer(context.Background(), m)
	if err == nil {
		_, err = p.settle(context.Background(), m, c)
	}
	return err
}

// draw takes up to n values as PostgreSQL would, and returns the first and the last.
func draw(m *Member, n int64) (first, last *big.Int, count int64) {
	s := &m.Native
	step := big.NewInt(s.Increment)
	first = big.NewInt(s.Last)
	if s.Called {
		first.Add(first, step)
	}
	if first.Cmp(big.NewInt(s.Min)) < 0 || first.Cmp(big.NewInt(s.Max)) > 0 {
		return nil, nil, 0
	}
	more := new(big.Int).Sub(big.NewInt(s.End()), first)
	if more.Quo(more, step).Cmp(big.NewInt(n-1)) > 0 {
		more.SetInt64(n - 1)
	}
	count = more.Int64() + 1
	last = more.Mul(more, step).Add(more, first)
	s.Last, s.Called = last.Int64(), true
	return first, last, count
}

// Each value stands for a block of keys, as it does to Hibernate's pooled optimizer.
func TestNoTwoDatabasesShareAKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typeName := rapid.SampledFrom([]string{"smallint", "integer", "bigint"}).Draw(t, "type")
		sign := rapid.SampledFrom([]int64{1, -1}).Draw(t, "sign")
		var members []*Member
		for _, id := range []string{"a", "b", "c"} {
			members = append(members, fresh(id, typeName, sign*rapid.SampledFrom([]int64{1, 1, 7, 50}).Draw(t, "increment")))
		}
		shared := blueprint(sequence.Name{}, members)
		type block struct{ low, high *big.Int }
		var used []block
		for range 40 {
			m := rapid.SampledFrom(members).Draw(t, "database")
			size := rapid.SampledFrom([]int64{0, 2, 3, 100, 5000, math.MaxInt64 / 4, math.MaxInt64}).Draw(t, "range")
			if err := topUp(shared, m, size, epoch); err != nil && m.Hold != Delegated {
				continue // the others have taken all there is
			}
			if n := m.Native; m.Hold != Delegated || n.Min >= n.Max || n.Last < n.Min || n.Last > n.Max || !catalog.TypeRange(typeName).Contains(n.Bounds()) {
				t.Fatalf("it is %s, as %+v", m.Hold, n.Sequence)
			}
			first, last, count := draw(m, rapid.Int64Range(1, math.MaxInt64).Draw(t, "draws"))
			if count == 0 {
				continue
			}
			b := block{first.Sub(first, big.NewInt(m.Native.Increment-sign)), last}
			if sign < 0 {
				b = block{b.high, b.low}
			}
			for _, o := range used {
				if b.low.Cmp(o.high) <= 0 && o.low.Cmp(b.high) <= 0 {
					t.Fatalf("%v overlaps %v", b, o)
				}
			}
			used = append(used, b)
		}
	})
}

// Each database is moved at the first moment it is due, which wastes the most.
func TestMovingEarlyWastesAtMostAQuarterOfAnInteger(t *testing.T) {
	members := []*Member{fresh("a", "integer", 1), fresh("b", "integer", 1), fresh("c", "integer", 1)}
	shared := blueprint(sequence.Name{}, members)
	var issued int64
	for now, before := epoch, int64(-1); issued > before; now = now.Add(time.Hour) {
		before = issued
		for _, m := range members {
			if err := topUp(shared, m, 0, now); err != nil && m.DueAt > 0 {
				t.Fatal(err)
			}
			_, _, count := draw(m, max(1, int64(m.Left)-int64(m.DueAt)+1))
			issued += count
		}
	}
	if least := int64(math.MaxInt32) * 3 / 4; issued < least {
		t.Errorf("%d values were issued, and three quarters are %d", issued, least)
	}
}

func TestDefaultRangeOutlastsDaysAtTheRateSeen(t *testing.T) {
	for typeName, perDay := range map[string]int64{"bigint": 800_000_000, "integer": 8_000_000} {
		m := fresh("a", typeName, 1)
		shared := blueprint(sequence.Name{}, []*Member{m})
		for day := range 60 {
			if err := topUp(shared, m, 0, epoch.AddDate(0, 0, day)); err != nil {
				t.Fatal(err)
			}
			if days := m.Left / uint64(perDay); day > 0 && days < 3 {
				t.Fatalf("on day %d, the range of a busy %s lasts %d days", day, typeName, days)
			}
			draw(m, perDay)
		}
	}
}

// After a failover behind one address, the old primary may have used the offer.
func TestAnOfferLapsesWhenItsServerRestarts(t *testing.T) {
	for started, next := range map[int64]int64{0: 2001, 1: 3001} {
		m, other := fresh("a", "bigint", 1), fresh("b", "bigint", 1)
		shared := blueprint(sequence.Name{}, []*Member{m})
		if err := errors.Join(topUp(shared, m, 1000, epoch), topUp(shared, other, 1000, epoch)); err != nil {
			t.Fatal(err)
		}
		draw(m, 900)
		interrupted := &pass{Job: &Job{}, Options: Options{Range: 1000, DryRun: true}, shared: shared, now: epoch}
		if _, err := interrupted.offer(t.Context(), m); err != nil {
			t.Fatal(err)
		}
		m.DB.Identity.Started = started
		if err := topUp(shared, m, 1000, epoch); err != nil || m.Native.Min != next {
			t.Errorf("on a server started at %d its range begins at %d, want %d (%v)", started, m.Native.Min, next, err)
		}
	}
}

func look(t *testing.T, shared *sqlclient.Shared, m *Member) {
	t.Helper()
	p := &pass{Job: &Job{}, Options: Options{Managed: true, DryRun: true, Report: func(Event) {}}, shared: shared, now: epoch}
	if err := plan(p, m); err != nil {
		t.Fatal(err)
	}
}

func TestRestartsUnderAManagerCostLittle(t *testing.T) {
	for _, databases := range []int{2, 34} {
		var members []*Member
		for i := range databases {
			members = append(members, fresh(fmt.Sprint(i), "integer", 1))
		}
		shared := blueprint(sequence.Name{}, members)
		var first int64
		for started := range int64(101) {
			for _, m := range members {
				before := m.Native.Max
				m.DB.Identity.Started, m.DB.Identity.Address = started, m.DB.Identity.ID
				look(t, shared, m)
				if started > 0 && m.Native.Min <= before {
					t.Fatalf("after a restart it has %s, and before it had up to %d", m.Native.Bounds(), before)
				}
				draw(m, 10_000)
				look(t, shared, m)
			}
			first = cmp.Or(first, shared.Last)
		}
		if shared.Last-first > math.MaxInt32/10 || len(shared.Uses) != databases {
			t.Errorf("100 restarts of %d databases took %d values, and left %d entries", databases, shared.Last-first, len(shared.Uses))
		}

		m := members[0]
		for range 8 {
			draw(m, math.MaxInt64)
			look(t, shared, m)
		}
		if m.Left < 4_000_000 {
			t.Errorf("a range that is used up again and again has grown to %d values", m.Left)
		}
	}
}

// A staging table is emptied with RESTART IDENTITY, and loaded by one statement.
func TestALoadThatFittedFitsAfterARewind(t *testing.T) {
	const rows = 3_000_000
	m := fresh("a", "integer", 1)
	shared := blueprint(sequence.Name{}, []*Member{m})
	for night := range 5 {
		look(t, shared, m)
		if _, _, count := draw(m, rows); count != rows {
			t.Fatalf("load %d stopped after %d rows", night, count)
		}
		look(t, shared, m)
		m.Native.Last, m.Native.Called = m.Native.Start, false
	}
}

func TestLockWaitGrowsAsTheRangeEnds(t *testing.T) {
	var before time.Duration
	for _, left := range []uint64{250, 60, 10} {
		s := Standing{Hold: Delegated, Grant: holders.Grant{Size: 1000}, Left: left}
		first, _ := s.lockWait(0)
		longest, _ := s.lockWait(1000)
		if first > 200*time.Millisecond || longest <= before {
			t.Errorf("with %d left it waits from %v to %v, and with more up to %v", left, first, longest, before)
		}
		before = longest
	}
}
