package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/holders"
	"github.com/seqwire/seqwire/internal/sequence/kind"
)

// usersLife is the age at which a sequence's users are read again.
const usersLife = time.Second

// drawnWait is how long CheckDrawn waits for the store.
const drawnWait = time.Second

// users is a sequence's record of databases, as this node last saw it.
type users struct {
	record *holders.Record // nil if no database has ever used the sequence
	seen   time.Time
}

// admits reports whether a record, which may be nil, lets the database with this ID draw.
func (s *Sequence) admits(record *holders.Record, id string) bool {
	return record == nil || record.Admits(id) || record.ByName && s.MayDraw(acl.Public)
}

func (s *Sequence) noteUsers(record *holders.Record) { s.users.Store(&users{record, time.Now()}) }

// OpenTo reports whether the database with this ID may draw from the sequence.
// With "" it asks whether any database may, because none has made it its own.
// A yes comes from memory, which is renewed in the background, so that a draw
// does not wait for the store.
func (s *Sequence) OpenTo(ctx context.Context, id string) (bool, error) {
	u := s.users.Load()
	switch {
	case s.engine.Load().private:
		return true, nil
	case u == nil || !s.admits(u.record, id):
		record, version, err := s.Sharing(ctx)
		return err == nil && (version == 0 || s.admits(&record, id)), err
	case time.Since(u.seen) > usersLife && s.users.CompareAndSwap(u, &users{u.record, time.Now()}):
		go func() { _, _, _ = s.Sharing(context.WithoutCancel(ctx)) }() // after a failure the memory serves on
	}
	return true, nil
}

// Claimed reports whether, as OpenTo last found, a database has ever used the sequence.
func (s *Sequence) Claimed() bool {
	u := s.users.Load()
	return u != nil && u.record != nil
}

// CheckDrawn fails if the sequence has yet to issue a value that a database says
// it has drawn: the store has lost writes, or is not the one that issued it.
func (s *Sequence) CheckDrawn(ctx context.Context, drawn int64) error {
	e, err := s.ready(ctx)
	if err != nil {
		return err
	}
	state := e.counter.State()
	switch spec := s.Spec(); {
	case spec.Kind == kind.Snowflake || spec.Kind == kind.Keyed || state.Definition.Cycle:
		return nil
	case spec.Kind == kind.Scrambled:
		if drawn, err = spec.Unscramble(drawn); err != nil {
			return err
		}
	}
	last, called := state.Position.Value, state.Position.Called
	passed := func() bool {
		return last == drawn && called || last != drawn && last > drawn == (state.Definition.Increment > 0)
	}
	if passed() {
		return nil
	}
	// Another node may have issued it. In an outage there is no telling, and the
	// node goes on with the values that it holds.
	brief, cancel := context.WithTimeout(ctx, drawnWait)
	defer cancel()
	last, called, err = s.Position(brief)
	if err != nil || passed() {
		return ctx.Err()
	}
	where := fmt.Sprintf("at %d in seqwire, behind the %d that", last, drawn)
	if s.Spec().Kind == kind.Scrambled {
		where = "in seqwire behind what" // its count is for admins alone
	}
	return sqlerr.New(codes.DataCorrupted, `sequence "%s" stands %s this database has drawn`, s.Name().Name, where).
		WithDetail("The store was restored from a backup, or the sequence was set back, so IDs would repeat.").
		WithHint("In database seqwire, setval it above the values in use in every database. To accept the repeats, run seqwire install --force.")
}
