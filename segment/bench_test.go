package segment_test

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/segment"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/bolt"
)

func TestDrawsDoNotAllocate(t *testing.T) {
	c := open(t, segment.Config{Store: faultstore.New(), MinStep: 1_000_000}, bigint)
	var batch [50]int64
	equal(t, "allocations", testing.AllocsPerRun(500, func() {
		_, _ = c.Next(ctx)
		_, _ = c.Fill(ctx, batch[:])
		c.TryFill(batch[:])
	}), 0)
	equal(t, "values issued", c.Stats().Issued, 501*101)
}

func TestIdleCountersAreCheap(t *testing.T) {
	heap := func() uint64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return m.HeapAlloc
	}
	s := faultstore.New()
	counters := make([]*segment.Counter, 10_000)
	goroutines, before := runtime.NumGoroutine(), heap()
	for i := range counters {
		rec := store.Record{Key: key, Value: []byte(formatOne), Version: 1}
		c, err := segment.Open(segment.Config{Store: s}, rec)
		must(t, err)
		must(t, c.RefreshFrom(ctx, rec))
		c.Stats()
		counters[i] = c
	}
	if each := (int64(heap()) - int64(before)) / int64(len(counters)); each > 400 {
		t.Errorf("an idle counter takes %d bytes", each)
	}
	if now := runtime.NumGoroutine(); now > goroutines+10 {
		t.Errorf("goroutines went from %d to %d", goroutines, now)
	}
	for _, c := range counters {
		must(t, c.Close(ctx))
	}
	equal(t, "store calls", s.Calls(faultstore.Get, faultstore.Swap), 0)
}

func open(t testing.TB, cfg segment.Config, def segment.Definition) *segment.Counter {
	c, err := segment.Create(ctx, cfg, key, segment.State{Definition: def, Position: segment.Position{Value: 1}})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close(ctx)) })
	return c
}

// durable opens a counter on the embedded store, so that benchmarks pay for fsync.
func durable(b *testing.B, def segment.Definition) *segment.Counter {
	db, err := bolt.Open(b.TempDir())
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	c := open(b, segment.Config{Store: db, Exclusive: true}, def)
	b.ReportAllocs()
	b.ResetTimer()
	return c
}

func drawInParallel(b *testing.B, c *segment.Counter) {
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if _, err := c.Next(ctx); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

// Run these with -cpu 1,N to compare one core with all.

func BenchmarkAtomicCounter(b *testing.B) {
	var n atomic.Int64
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			n.Add(1)
		}
	})
}

func BenchmarkNext(b *testing.B) { drawInParallel(b, durable(b, bigint)) }

func BenchmarkFill1000(b *testing.B) {
	c, batch, ids := durable(b, bigint), make([]int64, 1000), 0
	for b.Loop() {
		n, err := c.Fill(ctx, batch)
		must(b, err)
		ids += n
	}
	b.ReportMetric(float64(b.Elapsed())/float64(ids), "ns/id")
}

func BenchmarkOrdered(b *testing.B) {
	def := bigint
	def.Ordered = true
	b.Run("callers=1", func(b *testing.B) {
		c := durable(b, def)
		for b.Loop() {
			_, err := c.Next(ctx)
			must(b, err)
		}
	})
	each := max(1, 64/runtime.GOMAXPROCS(0))
	b.Run(fmt.Sprint("callers=", each*runtime.GOMAXPROCS(0)), func(b *testing.B) {
		b.SetParallelism(each)
		drawInParallel(b, durable(b, def))
	})
}
