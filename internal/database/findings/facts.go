package findings

import (
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/cluster"
	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/worker"
	"github.com/seqwire/seqwire/internal/sequence"
)

// Facts are what a reader has read. It leaves out what it could not.
type Facts struct {
	SeqwireURL string // for remedies; like every URL here, it holds no password
	App        string

	Node      Node
	Databases []*Database
	Sequences []*Sequence
}

// Node is what one node knows of itself and its cluster.
type Node struct {
	Err      error // why it does not answer, or is not ready
	Stopped  bool  // the store has lost writes
	StoreErr error
	ListErr  error // why --manage-file cannot be used

	Peers    []cluster.Info
	Counters []Counter
}

// Counter is one of seqwire's sequences that cannot issue or is near its end.
type Counter struct {
	Name   sequence.Name
	Err    error
	Advice string // about Err, if there is any in particular

	NearEnd     bool
	Hidden      bool // the reader is not to know its volume
	Used        float64
	Remaining   uint64
	SecondsLeft float64       // 0 if there is no forecast
	DayLeft     time.Duration // 0 unless it is daily
	Type        string
	Narrow      string // the address of a database whose column has that type, if it is narrower than the sequence's
	Widen       string // the option of ALTER SEQUENCE that would give it more values, if there is one
}

// Database is an application's database.
type Database struct {
	Address, URL string
	Err          error // why it cannot be read
	Managed      bool
	RenewErr     error // why a manager cannot renew its worker
	WaitErr      error // why a manager holds back its first ranges

	Worker       worker.State
	Installation []Problem
}

// Problem is something wrong with what install put in a database.
type Problem struct {
	Kind           Kind
	Sequence, Text string
	Advice         string
	Command        []string // the subcommand that mends it, and its flags
}

// Sequence is all that is known of one name in seqwire.
type Sequence struct {
	Shared  *sqlclient.Shared // has only its name if seqwire has no such sequence, or it was not read
	Err     error
	Members []*Member
}

// Exists reports whether seqwire was seen to have the sequence.
func (s *Sequence) Exists() bool { return s.Shared.Increment != 0 }

// Member is a database's own sequence.
type Member struct {
	Database *Database
	Native   catalog.Native
	Columns  []catalog.Column
	delegate.Standing

	Err     error // why it cannot be read
	MendErr error // why a manager cannot give it the range that it needs
	Blocked bool  // by a lock

	HasRanges bool    // its database has some, of any sequence
	Drawn     *int64  // the furthest value that an adopter has taken, if that is known
	Furthest  []int64 // the furthest keys in its tables, overall and in each database's range
	Sampled   []int64 // the keys that it has, out of a sample from all the databases
}
