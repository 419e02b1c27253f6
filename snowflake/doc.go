// Package snowflake issues 64-bit IDs that sort by time and never repeat.
//
// The default layout is Twitter's. It lasts until 2080, and allows 1,024
// workers, each with 4,096 IDs a millisecond:
//
//	| 0 | 41 bits: milliseconds | 5: datacenter | 5: machine | 12: sequence |
//	                            |        10: worker          |
//
// Time is reserved before it is used. Each worker ID has a record in a
// [store.Store] with a ceiling. Its holder issues only timestamps above the
// ceiling it found and at or below the last ceiling it durably wrote, and the
// record changes only by compare-and-swap. So no two holders of a worker ID
// share a timestamp, whatever their clocks say and however long one of them is
// paused. Clocks decide only how close a timestamp is to the truth.
//
// The IDs of one [Generator] strictly increase.
//
// Only a shared store makes it certain that replicas of a program issue
// different IDs: open them all on one, with [Config.Shared]. Generators on
// separate stores know nothing of each other. Each takes a worker ID at random
// and keeps it, so two have the same one once in 1,024 times, unless each is
// given its own [Config.WorkerID].
package snowflake
