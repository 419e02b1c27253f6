package proxy

import (
	"time"

	"github.com/seqwire/seqwire/internal/database/install"
)

// All that a client can grow. Past a limit the proxy still forwards; it only
// knows or does less.
const (
	// maxReadBytes is the longest Query, Parse or Bind that is read whole. A
	// longer one is streamed unchanged.
	maxReadBytes = 16 << 20
	// nameBytes is how much of a streamed Parse or Bind is read for its names.
	nameBytes = 4 << 10

	// maxStatements and maxStatementBytes bound the prepared statements that a
	// session tracks, and maxPortals its named portals.
	maxStatements     = 10_000
	maxStatementBytes = 32 << 20
	maxPortals        = 1024
	// maxUnanswered is how many Parses of one name are tracked while their outcome is unknown.
	maxUnanswered = 8

	// maxNames bounds the sequences that a session knows of.
	maxNames = 1024
	// maxGuesses bounds those of one database, and maxIdleDatabases the databases
	// whose guesses are kept while they have no session.
	maxGuesses       = 4096
	maxIdleDatabases = 64

	// maxScattered is the most IDs that form no run in one deposit, if the callback
	// can serve instead. The database takes time for each by the length of the list.
	maxScattered = 64
	// maxQueryDeposit is the most IDs deposited for one Execute of an ID query.
	maxQueryDeposit = 1 << 20

	// busyDeposits is how many deposits in a second make it worth a lookup to send them more cheaply.
	busyDeposits = 16

	// chunkValues is how many values of a local answer are drawn at a time, and
	// flushBytes how much output is gathered before it is written.
	chunkValues = 16 << 10
	flushBytes  = 64 << 10
)

const (
	// factsLast is the age at which a session asks upstream again. The rest of
	// the lease is for a statement that was forwarded just before.
	factsLast = install.Lease / 2
	// guessesLast bounds the time for which a guess that is wrong, and that
	// nothing shows to be, costs gaps or callbacks.
	guessesLast = 30 * time.Second
	// missRest keeps a guess that always misses from costing a lookup each time.
	missRest = 100 * time.Millisecond

	// guessTimeout is how long a statement waits for the store on the strength of
	// a guess. Then it goes ahead, and calls back if it does want IDs.
	guessTimeout = 3 * time.Second
	// farewellTimeout is how long a client has to take its last message.
	farewellTimeout = time.Second
)
