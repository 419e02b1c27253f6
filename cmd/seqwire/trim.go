package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go keeps as much memory again as is in use, and after a burst of work, such as
// loading many sequences, it can keep several times that for minutes. A node
// gives it back once the burst is over.
const (
	trimInterval = time.Second
	quietBytes   = 1 << 20  // the most that a quiet node allocates in an interval
	minTrimBytes = 8 << 20  // of garbage, or an eighth of the heap in use if that is more
	smallBytes   = 32 << 20 // a process that has no more than this is left alone
)

// heap is a reading of the allocator, in bytes.
type heap struct {
	allocated uint64 // since the start
	live      uint64 // at the last collection
	resident  uint64
}

func readHeap() heap {
	s := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(s)
	return heap{s[0].Value.Uint64(), s[1].Value.Uint64(), s[2].Value.Uint64() - s[3].Value.Uint64()}
}

// worthTrimming compares a reading with the one before, and the one after the last trim.
func (h heap) worthTrimming(before, trimmed heap) bool {
	return h.resident > smallBytes && h.allocated-before.allocated < quietBytes &&
		h.allocated-trimmed.allocated > max(minTrimBytes, trimmed.live/8)
}

// trimMemory runs until ctx ends.
func trimMemory(ctx context.Context) {
	ticker := time.NewTicker(trimInterval)
	defer ticker.Stop()
	var before, trimmed heap
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := readHeap()
		if now.worthTrimming(before, trimmed) {
			debug.FreeOSMemory()
			trimmed = readHeap()
		}
		before = now
	}
}
