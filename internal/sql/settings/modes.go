package settings

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// modes are the three parameters that belong to one transaction.
type modes struct {
	isolation  string
	readOnly   bool
	deferrable bool
}

func (m modes) get(key string) (string, bool) {
	switch key {
	case txIsolation:
		return m.isolation, true
	case txReadOnly:
		return onOff(m.readOnly), true
	case txDeferrable:
		return onOff(m.deferrable), true
	}
	return "", false
}

// ReadOnly reports whether the transaction may not change a sequence.
func (s *State) ReadOnly() bool { return s.modes.readOnly }

// RestoreModes takes the transaction modes, and nothing else, from m. That is
// what RELEASE SAVEPOINT and AND CHAIN do.
func (s *State) RestoreModes(m Mark) { s.modes = m.modes }

func (s *State) setMode(key, text string) error {
	next := s.modes
	var early, nested string // why it is too late, if it is
	switch key {
	case txIsolation:
		next.isolation = text
		if next != s.modes {
			early = "SET TRANSACTION ISOLATION LEVEL must be called before any query"
			nested = "SET TRANSACTION ISOLATION LEVEL must not be called in a subtransaction"
		}
	case txReadOnly:
		next.readOnly = text == "on"
		if s.modes.readOnly && !next.readOnly {
			early = "transaction read-write mode must be set before any query"
			nested = "cannot set transaction read-write mode inside a read-only transaction"
		}
	case txDeferrable:
		next.deferrable = text == "on"
		early = "SET TRANSACTION [NOT] DEFERRABLE must be called before any query"
		nested = "SET TRANSACTION [NOT] DEFERRABLE cannot be called within a subtransaction"
	}
	switch {
	case nested != "" && s.Nested && (key != txIsolation || !s.Queried):
		return sqlerr.New(codes.ActiveSQLTransaction, "%s", nested)
	case early != "" && s.Queried:
		return sqlerr.New(codes.ActiveSQLTransaction, "%s", early)
	}
	s.modes = next
	return nil
}
