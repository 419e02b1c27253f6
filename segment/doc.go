// Package segment serves durable counters from memory.
//
// The invariant: a value is issued only from a range that this Counter won by
// an acknowledged compare-and-swap of the record's high-water mark. So any
// number of processes may share a counter, crash, pause or lose replies, and no
// value is issued twice. Only [Counter.Set], [Counter.Alter], a definition that
// cycles, or a store that loses acknowledged writes can repeat one. One
// Counter's values follow request order; gaps are allowed.
//
// A Counter holds up to two ranges. When a tenth of the current one is used, it
// reserves the next in the background, so in steady state nobody waits for the
// store. The step, the size of a range, doubles while ranges last under 15
// minutes and halves when they last over 30. Both ranges together never exceed
// 0.5% of the values left (or one value), which is the most a crash can cost.
//
// Set, Advance and Alter start a new generation of the record. Another Counter
// on the same record drops its older ranges when it next reads the record;
// call [Counter.Refresh] on it to make that happen now.
//
// A [Witness] keeps evidence of the writes elsewhere. With it, [Counter.Check]
// catches a store that has lost some, and [Restore] puts them back.
//
// A Counter that is not in use has no goroutine, timer or range.
package segment
