// Package sqlclient reads and moves sequences over SQL, as a client of seqwire or
// of PostgreSQL. It is what dump, import, adopt and release have in common.
//
// Nothing in it can move a sequence backward.
package sqlclient

import "github.com/seqwire/seqwire/internal/sequence"

// These are the types of package sequence.
type (
	Name     = sequence.Name
	Sequence = sequence.Sequence
)
