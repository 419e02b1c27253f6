package bolt

import (
	"sync/atomic"

	"go.etcd.io/bbolt"
)

// bbolt maps its file, and every page that it has read counts as the process's
// memory from then on. So the pages of a large file are let go now and again. They
// stay in the kernel's cache for as long as it has room.
const (
	maxResidentBytes = 24 << 20
	bytesPerLookup   = 4 * 64 << 10 // the kernel maps 64 kB around a page, and the tree is about four deep
	bytesPerListed   = 16 << 10     // a page holds several records, but the next page is seldom near it
)

// residency estimates how much of the file has been read since its pages were let go.
type residency struct{ bytes atomic.Int64 }

// count notes bytes that are mapped. Its transaction keeps the map where it is.
func (r *residency) count(tx *bbolt.Tx, bytes int) {
	if tx.Size() > 2*maxResidentBytes && r.bytes.Add(int64(bytes)) > maxResidentBytes {
		r.bytes.Store(0)
		releasePages(tx.DB().Info().Data, tx.Size())
	}
}
