package keyed

import "time"

const (
	maxKeyBytes   = 256
	maxTokenBytes = 256

	// writeTimeout bounds the tries to win a key's record against other nodes.
	writeTimeout = 30 * time.Second

	// maxPlaceBlock is the most room for new keys that a node takes at a time, and
	// so the most that a crash wastes.
	maxPlaceBlock = 1024

	pageKeys       = 256 // about the most records that one List returns
	parallelCalls  = 256 // keys being written at once: enough for the store to group their writes
	parallelChecks = 16  // reads at once, when a node checks its last writes

	headroomBytes = 10 << 20

	checkInterval = time.Second // between checks of the latest write, and between syncs of the notes
	sweepInterval = time.Minute // between looks for the keys of dropped sequences

	tailBytes      = 32 << 10 // of notes: about parallelCalls of them, with short keys
	maxRecentBytes = 4 << 20  // of notes, before they are sorted into the shards
	noteShards     = 64       // one is in memory at a time: 16,000 notes for a million keys
)
