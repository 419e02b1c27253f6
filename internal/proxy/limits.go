package proxy

import "time"

// All that a client can grow. Past a limit, or the memory budget, the proxy still
// forwards; it only knows or does less.
const (
	// maxReadBytes is the longest Query or Parse that is read whole, and maxBindBytes
	// the longest of the other messages. A longer one is streamed unchanged.
	maxReadBytes = 16 << 20
	maxBindBytes = 16 << 10
	// nameBytes is how much of a streamed Parse or Bind is read for its names.
	nameBytes = 4 << 10

	// maxKeptBytes bounds the prepared statements and portals that a session tracks.
	// Each costs entryBytes, and its text if that has calls.
	maxKeptBytes = 16 << 20
	entryBytes   = 256
	// maxUnanswered is how many Parses of one name are tracked while their outcome is unknown.
	maxUnanswered = 8

	// chunkValues is how many values of a local answer are drawn at a time, and
	// flushBytes how much output is gathered before it is written.
	chunkValues = 16 << 10
	flushBytes  = 64 << 10
)

const (
	// factsLast is the age at which a session asks upstream again.
	factsLast = time.Second
	// storeTimeout is how long a statement waits to learn what the store has. Then upstream runs it.
	storeTimeout = 3 * time.Second
	// farewellTimeout is how long a client has to take its last message.
	farewellTimeout = time.Second
)
