package bolt

import (
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// bbolt maps its file, and every page that it has read counts as the process's
// memory from then on. So the pages of a large file are let go now and again. They
// stay in the kernel's cache for as long as it has room.
const (
	maxResidentBytes = 48 << 20
	bytesPerLookup   = 64 << 10 // what the kernel maps around a page that is read
)

// residency estimates how much of the file has been read since its pages were let go.
type residency struct{ bytes atomic.Int64 }

// count notes lookups and bytes read. Its transaction keeps the map where it is.
func (r *residency) count(tx *bbolt.Tx, lookups, bytes int) {
	if tx.Size() > maxResidentBytes && r.bytes.Add(int64(lookups*bytesPerLookup+bytes)) > maxResidentBytes {
		r.bytes.Store(0)
		releasePages(tx.DB().Info().Data, tx.Size())
	}
}
