package proxy

import (
	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sql/budget"
)

// afford reports whether the budget has room for the message in hand to take so many
// bytes, in place of what it has taken so far. They stay taken until the feed ends.
func (f *front) afford(bytes int) bool {
	if bytes < budget.AllowanceBytes {
		return true
	}
	f.memory.Settle(f.keptBytes)
	return f.memory.Take(bytes) == nil
}

// readingBytes is what a message of this size takes: as it arrives, in the
// buffer that this outgrew, and on its way upstream.
func readingBytes(size int) int { return 3 * size }

// keepingBytes is what a statement takes while it is tracked: its text, and that text rerouted.
func (r run) keepingBytes() int {
	if r.text == nil {
		return entryBytes
	}
	return entryBytes + rewritingBytes(&r.text.Text) + len(r.text.declared)
}

func rewritingBytes(t *rewrite.Text) int { return 2*len(t.SQL) + t.RewriteBytes }

// keep charges for a statement or portal that is to be tracked, and reports whether there is room.
// Nothing is refunded when one goes. Instead all are counted again each time that the sum has doubled.
func (f *front) keep(r run) bool {
	if f.keptBytes > 2*f.countedBytes+budget.AllowanceBytes/2 {
		f.recount()
	}
	f.keptBytes += r.keepingBytes()
	return f.countedBytes < maxKeptBytes && f.memory.MayKeep() == nil
}

func (f *front) recount() {
	total := f.unnamedPortal.keepingBytes()
	count := func(e *entry) {
		for ; e != nil; e = e.previous {
			total += e.keepingBytes()
		}
	}
	count(f.unnamed)
	for name := range f.named {
		if e := f.latest([]byte(name)); e == nil || e.closed && e.previous == nil {
			delete(f.named, name)
		}
		count(f.named[name])
	}
	for _, p := range f.namedPortals {
		total += p.keepingBytes()
	}
	f.keptBytes, f.countedBytes = total, total
}
