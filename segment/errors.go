package segment

import (
	"errors"
	"fmt"
)

// Errors are wrapped with their key and cause, so test them with errors.Is.
var (
	// ErrInvalid reports a Config, Definition or label that cannot be used.
	ErrInvalid = errors.New("invalid counter settings")

	// ErrExists reports that Create found a record at its key.
	ErrExists = errors.New("counter already exists")

	// ErrNotFound reports that the counter was dropped or the store was wiped.
	// A counter made later at the same key is another counter.
	ErrNotFound = errors.New("counter not found")

	// ErrDamaged reports a record that cannot be read. On a Counter that was
	// opened before the damage, Set or Advance rewrites it.
	ErrDamaged = errors.New("counter record is damaged")

	// ErrNewerFormat reports a record that a later release wrote.
	ErrNewerFormat = errors.New("counter record has a newer format")

	// ErrUnavailable reports that the store failed or was too slow. The call may
	// be retried. A change that returns it may or may not have taken effect.
	ErrUnavailable = errors.New("store is unavailable")

	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("counter is closed")
)

// ExhaustedError reports that a counter that does not cycle has no value left.
type ExhaustedError struct {
	Limit     int64 // Max if Ascending, or else Min
	Ascending bool
}

func (e *ExhaustedError) Error() string {
	if e.Ascending {
		return fmt.Sprintf("counter reached its maximum value (%d)", e.Limit)
	}
	return fmt.Sprintf("counter reached its minimum value (%d)", e.Limit)
}

// BoundsError reports a position outside the counter's definition.
type BoundsError struct {
	Value, Min, Max int64
}

func (e *BoundsError) Error() string {
	return fmt.Sprintf("value %d is out of the counter's bounds (%d..%d)", e.Value, e.Min, e.Max)
}

// RewoundError reports that the store lost writes, as after a restore from a
// backup. The Counter issues nothing until the record is at or past Seen again,
// or a Set overrides it. Other nodes may have seen more than this one.
type RewoundError struct {
	Key         string
	Seen, Found int64 // high-water marks
}

func (e *RewoundError) Error() string {
	return fmt.Sprintf("counter %q went backward in the store, from %d to %d; to recover, set it past every value that any node issued (this node saw %d)",
		e.Key, e.Seen, e.Found, e.Seen)
}

func notFound(key string) error {
	return fmt.Errorf("%w: record %q was dropped or the store was wiped; to recover, create it again past every value issued", ErrNotFound, key)
}

func damaged(key string, cause error) error {
	// The cause is kept as text only, so that errors.Is does not take it for a
	// mistake of the caller's.
	return fmt.Errorf("%w: %q: %s; to recover, set it or create it again past every value issued", ErrDamaged, key, cause.Error())
}

func unavailable(key string, cause error) error {
	// The cause is kept as text only, so that errors.Is does not take our timeout
	// for the caller's.
	return fmt.Errorf("%w: counter %q: %s", ErrUnavailable, key, cause.Error())
}
