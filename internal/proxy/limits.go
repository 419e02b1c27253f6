package proxy

import (
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
)

// All that a session can grow. Past a limit the proxy still forwards; it only
// knows or does less.
const (
	// maxReadBytes is the longest Query, Parse or Bind that is read whole. A
	// longer one is streamed unchanged.
	maxReadBytes = 16 << 20
	// nameBytes is how much of a streamed Parse or Bind is read for its names.
	nameBytes = 4 << 10
	// maxErrorBytes is the longest error whose position is corrected.
	maxErrorBytes = 1 << 20

	// maxStatements and maxStatementBytes bound the prepared statements that
	// are tracked. Others are left to the floor.
	maxStatements     = 10_000
	maxStatementBytes = 32 << 20
	// maxPortals bounds the named portals that are tracked.
	maxPortals = 1024

	// maxTexts and maxTextBytes bound the cache of analysed texts.
	maxTexts     = 256
	maxTextBytes = 1 << 20

	// maxNames bounds the tables, sequences and functions that a session knows
	// about, and maxQuestion those that one statement may ask about.
	maxNames    = 1024
	maxQuestion = 256
	// maxUnsent bounds the sequences whose currval upstream has yet to learn.
	maxUnsent = 256

	// chunkValues is how many values of a batch are drawn at a time, and
	// flushBytes how much output is gathered before it is written.
	chunkValues = 1024
	flushBytes  = 64 << 10
)

const (
	// refreshAfter is the age at which a session asks upstream again. It is the
	// bound on seeing a change made past the proxy. The rest of the lease is
	// for a statement that was forwarded just before.
	refreshAfter = install.Lease / 2

	// farewellTimeout is how long a client has to take its last message.
	farewellTimeout = time.Second
)
