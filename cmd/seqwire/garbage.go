package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/seqwire/seqwire/internal/sleep"
)

// Go lets garbage grow as large as the heap in use. A large heap here is mostly
// sequences, which stay, so a node collects sooner than that.
const (
	garbageBytes      = 16 << 20
	minGarbagePercent = 25 // any less, and collecting would cost too much CPU
)

// limitGarbage runs until ctx ends, unless the user has chosen a GOGC.
func limitGarbage(ctx context.Context) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for os.Getenv("GOGC") == "" && sleep.For(ctx, time.Second) == nil {
		metrics.Read(live)
		percent := 100 * garbageBytes / max(live[0].Value.Uint64(), garbageBytes)
		debug.SetGCPercent(max(int(percent), minGarbagePercent))
	}
}
