// Package evidence catches a store that has lost writes, stops the cluster, and
// repairs the store.
//
// The invariant: before a node issues from a reservation, it has a note of that
// reservation in its data directory, under the name by which clients draw. Each
// directory also has a count, kept both there and in the store, which rises after
// the reservations that it covers. No other node raises that count, so a store that
// shows a lower one has lost writes, and the notes above it say which.
//
// A node that finds a loss stops, and puts a stop in the store for the others.
// Recovery follows three rules:
//
//   - Nothing that is read from a restored store counts as having heard from a node.
//     Each recovery makes a call with a new ID, and waits for every node to answer it.
//   - Whatever sequence bears a name goes past every value that was issued under it.
//   - Repair moves numbers forward, and does not replay DDL. A name that sequences of
//     different kinds have borne issues nothing until an admin chooses among them.
//
// A [Witness] keeps the notes and the count. A [Node] watches the store and repairs it.
package evidence
