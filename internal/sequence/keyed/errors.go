package keyed

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// ErrGone reports that the store does not hold the sequence any more.
var ErrGone = errors.New("the sequence is not in the store")

func checkText(what, text string, maxBytes int) error {
	switch {
	case text == "":
		return sqlerr.New(codes.InvalidParameterValue, "a %s cannot be empty", what)
	case len(text) > maxBytes:
		return sqlerr.New(codes.ProgramLimitExceeded, "%s is too long", what).WithDetail("It has %d bytes, and the limit is %d.", len(text), maxBytes)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		return sqlerr.New(codes.InvalidParameterValue, "a %s must be UTF-8 text without NUL", what)
	}
	return nil
}

func checkKey(key string) error { return checkText("key", key, maxKeyBytes) }

func errUnknownOutcome(cause error) error {
	return sqlerr.New(codes.CannotConnectNow, "the store is unavailable, and the key may or may not have moved").
		WithDetail("%v", cause).WithHint("Retry shortly, or on another node. A draw with the same token leaves no gap.")
}

func errClosed(key string, day kind.Day) error {
	return sqlerr.New(codes.ObjectNotInPrerequisiteState, "key %q has no counter for the period of %v, which may have had numbers", key, day).
		WithHint("An admin can open it with seqwire.advance_key(sequence, key, last_value, '%v'), giving its last number in use, or 0.", day)
}

// errMalformed is for packed counters and tokens, which a client gives as the column "tokens".
var errMalformed = errors.New("the tokens are not as seqwire.keys gives them")

func errCannotNote(cause error) error {
	return sqlerr.New(codes.CannotConnectNow, "this node cannot note keyed numbers in its data directory").
		WithDetail("%v", cause).WithHint("Make room on its disk, or retry on another node. A draw with the same token leaves no gap.")
}

func errDamaged(name string) *sqlerr.Error {
	return sqlerr.New(codes.DataCorrupted, "record %s of a keyed sequence is damaged", name).
		WithHint("Call seqwire.set_key with the key's last number in use.")
}

func errNewerFormat(name string) error {
	return sqlerr.New(codes.ObjectNotInPrerequisiteState, "record %s was written by a newer seqwire", name).WithHint("Upgrade this node.")
}
