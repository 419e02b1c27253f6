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

// Lease bounds how long a proxy may act on what it read from the view
// seqwire.sequences. The proxy notes the time before it sends its query, and
// checks the time after it has drawn a value. Adopt and Release announce
// themselves in the view and wait this long before they change the owner, so
// that no statement fails. Uniqueness does not rest on it: Release also starts
// a new generation, whose values a proxy gives only after it has asked again.
const Lease = 2 * time.Second
