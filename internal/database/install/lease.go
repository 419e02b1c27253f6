// Package install installs seqwire's functions in a PostgreSQL database, and
// moves sequences from that database into the store and back.
//
// Its invariant is that a sequence has one owner at any moment. The installed
// functions lock the native sequence and only then ask who owns it, and
// ownership changes only under a lock that conflicts with theirs. Every other
// step leaves the database working, so a command may stop anywhere and be run
// again.
package install

import "time"

// Lease bounds how long a proxy may act on what it read of the installation and
// of seqwire.adopted. Adopt, Release and Uninstall announce themselves and wait
// this long, so that no statement fails. Uniqueness does not rest on it: the
// database checks each ID, and for proxies of the first release, which write IDs
// into statements, Release starts a new generation.
const Lease = 2 * time.Second
