package session

import (
	"slices"
	"strings"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/ddl"
	"github.com/seqwire/seqwire/internal/sql/settings"
	"github.com/seqwire/seqwire/sqlparse"
)

// status is the byte that ReadyForQuery carries.
type status byte

const (
	idle    status = 'I' // no block is open; statements commit when their cycle ends
	inBlock status = 'T'
	failed  status = 'E'
)

type transaction struct {
	status status
	open   bool // extended-protocol messages have come since the last Sync
	worked bool // a statement has run in this transaction
	script bool // it is one of several statements in a Query
	start  time.Time

	savepoints []savepoint
	chained    *settings.Mark // the modes that AND CHAIN handed on, which an error does not undo
	serial     uint64         // of the newest savepoint ever made in this transaction
}

type savepoint struct {
	name     string
	serial   uint64
	scope    ddl.Mark
	settings settings.Mark

	bytesSoFar int // the memory of this savepoint and those before it
}

func errTransactionFailed() error {
	return sqlerr.New(codes.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
}

// endsFailure reports whether the statement may run in a failed transaction.
func (p *plan) endsFailure() bool {
	t, ok := p.statement.(*sqlparse.Transaction)
	return ok && (t.Kind == sqlparse.Commit || t.Kind == sqlparse.Rollback || t.Kind == sqlparse.RollbackTo)
}

func (s *Session) admit(p *plan) error {
	if s.tx.status == failed && p.statement != nil && !p.endsFailure() {
		return errTransactionFailed()
	}
	return nil
}

// endCycle commits at a Sync or at the end of a Query, unless a block is open.
func (s *Session) endCycle() error {
	s.tx.open = false
	if s.tx.status != idle {
		return nil
	}
	return s.commit()
}

func (s *Session) commit() error {
	if s.scope.Pending() {
		if err := s.scope.Commit(s.slow()); err != nil {
			s.tx.status = idle // a block ends even when its commit fails
			return err
		}
	}
	s.settings.End(true)
	s.endTransaction()
	return nil
}

func (s *Session) rollback() {
	s.undoAll()
	s.endTransaction()
}

func (s *Session) undoAll() {
	if s.scope.Pending() {
		s.slow()
		s.scope.Rollback()
	}
	s.settings.End(false)
}

func (s *Session) endTransaction() {
	s.portals.dropSince(0)
	tx := &s.tx
	tx.status, tx.worked, tx.serial = idle, false, 0
	if tx.savepoints != nil || !tx.start.IsZero() {
		tx.savepoints, tx.chained, tx.start = nil, nil, time.Time{}
	}
}

// abort undoes what an error has spoiled: the work since the last savepoint,
// or else the whole transaction.
func (s *Session) abort() {
	switch n := len(s.tx.savepoints); {
	case s.tx.status == idle:
		s.rollback()
		return
	case n > 0:
		s.undoTo(n - 1)
	default:
		s.undoAll()
		if s.tx.chained != nil {
			s.settings.RestoreModes(*s.tx.chained)
		}
	}
	s.tx.status = failed
}

func (s *Session) undoTo(i int) {
	point := s.tx.savepoints[i]
	if s.scope.Pending() {
		s.slow()
		s.scope.RollbackTo(point.scope)
	}
	s.settings.Mark = point.settings
	s.tx.savepoints = slices.Delete(s.tx.savepoints, i+1, len(s.tx.savepoints))
}

func (s *Session) controlTransaction(t *sqlparse.Transaction) (tag string, err error) {
	switch t.Kind {
	case sqlparse.Begin:
		return "BEGIN", s.begin(t.Modes)
	case sqlparse.StartTransaction:
		return "START TRANSACTION", s.begin(t.Modes)
	case sqlparse.Commit:
		return s.end("COMMIT", t.Chain)
	case sqlparse.Rollback:
		return s.end("ROLLBACK", t.Chain)
	case sqlparse.Savepoint:
		return "SAVEPOINT", s.savepoint(t.Savepoint)
	case sqlparse.Release:
		return "RELEASE", s.release(t.Savepoint)
	default:
		return "ROLLBACK", s.rollbackTo(t.Savepoint)
	}
}

func (s *Session) begin(modes []sqlparse.TransactionMode) error {
	if s.tx.status != idle {
		s.notice(sqlerr.Warning(codes.ActiveSQLTransaction, "there is already a transaction in progress"))
	}
	if err := s.setModes("transaction_", modes, true); err != nil {
		return err
	}
	s.tx.status = inBlock
	if s.tx.start.IsZero() {
		s.tx.start = time.Now()
	}
	return nil
}

func (s *Session) setModes(prefix string, modes []sqlparse.TransactionMode, local bool) error {
	for _, m := range modes {
		if err := s.settings.Set(prefix+m.Name, &m.Value, local); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) end(tag string, chain bool) (string, error) {
	if s.tx.status == idle {
		if chain {
			return "", errNoBlock(tag + " AND CHAIN")
		}
		s.notice(sqlerr.Warning(codes.NoActiveSQLTransaction, "there is no transaction in progress"))
	}
	modes := s.settings.Mark
	if tag == "ROLLBACK" || s.tx.status == failed {
		tag = "ROLLBACK"
		s.rollback()
	} else if err := s.commit(); err != nil {
		return "", err
	}
	if chain {
		s.settings.RestoreModes(modes)
		s.tx.chained = new(modes)
		return tag, s.begin(nil)
	}
	return tag, nil
}

func errNoBlock(command string) *sqlerr.Error {
	return sqlerr.New(codes.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

func (s *Session) savepoint(name string) error {
	if s.tx.status == idle {
		return errNoBlock("SAVEPOINT")
	}
	if len(s.tx.savepoints) >= maxSavepoints {
		return sqlerr.New(codes.ProgramLimitExceeded, "a transaction can hold at most %d savepoints", maxSavepoints)
	}
	bytes := savepointBytes
	if n := len(s.tx.savepoints); n > 0 && s.tx.savepoints[n-1].settings.Values != s.settings.Values {
		bytes += s.settings.Size()
	}
	if err := s.keepMore(bytes); err != nil {
		return err
	}
	s.tx.serial++
	s.tx.savepoints = append(s.tx.savepoints, savepoint{strings.Clone(name), s.tx.serial, s.scope.Mark(), s.settings.Mark, s.tx.size() + bytes})
	s.settings.Nested = true
	return nil
}

func (s *Session) findSavepoint(command, name string) (int, error) {
	if s.tx.status == idle {
		return 0, errNoBlock(command)
	}
	for i, point := range slices.Backward(s.tx.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(codes.InvalidSavepointSpecification, `savepoint "%s" does not exist`, name)
}

func (s *Session) release(name string) error {
	i, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	s.settings.RestoreModes(s.tx.savepoints[i].settings)
	s.tx.savepoints = slices.Delete(s.tx.savepoints, i, len(s.tx.savepoints))
	s.settings.Nested = i > 0
	return nil
}

func (s *Session) rollbackTo(name string) error {
	i, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err != nil {
		return err
	}
	s.undoTo(i)
	s.portals.dropSince(s.tx.savepoints[i].serial)
	s.tx.status = inBlock
	return nil
}
