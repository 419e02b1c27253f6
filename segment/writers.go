package segment

import (
	"cmp"
	"slices"
)

// maxWriters is how many processes' last writes a record remembers.
const maxWriters = 8

// writers says which process made which revision of a record. If an old copy of
// the record is put back, other processes can draw until its revision and its mark
// look right again, but they cannot bring back the entries that it has lost.
// A list is never modified, and a nil one says nothing.
type writers struct {
	// Since is the revision from which Latest names every writer.
	Since  int64    `json:"since"`
	Latest []writer `json:"latest"`
}

// writer is a process, and the last revision that it wrote.
type writer struct {
	ID       string `json:"id"`
	Revision int64  `json:"revision"`
}

// with returns the list after a write.
func (ws *writers) with(w writer) *writers {
	if ws == nil {
		return &writers{w.Revision, []writer{w}}
	}
	return ws.merge(&writers{ws.Since, []writer{w}})
}

// merge returns a list that includes both.
func (ws *writers) merge(other *writers) *writers {
	if ws == nil || other == nil {
		return cmp.Or(ws, other)
	}
	all := slices.Concat(ws.Latest, other.Latest)
	slices.SortFunc(all, func(a, b writer) int { return cmp.Compare(b.Revision, a.Revision) })
	merged := &writers{Since: max(ws.Since, other.Since)}
	for _, w := range all {
		switch {
		case merged.has(w):
		case len(merged.Latest) < maxWriters:
			merged.Latest = append(merged.Latest, w)
		default:
			merged.Since = max(merged.Since, w.Revision+1)
		}
	}
	return merged
}

func (ws *writers) has(w writer) bool {
	return slices.ContainsFunc(ws.Latest, func(own writer) bool { return own.ID == w.ID && own.Revision >= w.Revision })
}

// lacks reports whether old names a write that this list should name, and does not.
func (ws *writers) lacks(old *writers) bool {
	return ws != nil && old != nil && slices.ContainsFunc(old.Latest, func(w writer) bool { return w.Revision >= ws.Since && !ws.has(w) })
}
