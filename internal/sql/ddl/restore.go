package ddl

import (
	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/sqlparse"
)

// checkRestore refuses a dump's CREATE SEQUENCE IF NOT EXISTS if the sequence
// that exists makes its values another way. The setval that follows would
// succeed, and yet not keep that sequence clear of the dumped one's values.
func (s executor) checkRestore(st *sqlparse.CreateSequence, existing *registry.Sequence) error {
	if !s.host.Restoring() {
		return nil
	}
	dumped, _, d, err := parseCreate(st)
	if err != nil {
		return err
	}
	var difference string
	switch has := existing.Spec(); {
	case has.Kind.Counts() && dumped.Kind.Counts():
		if info := existing.Info(); info.Broken || info.Increment < 0 == (d.Increment < 0) {
			return nil // for a broken sequence, the setval gives the better error
		}
		difference = "counts in the other direction"
	case has.Kind != dumped.Kind:
		difference = "is " + string(has.Kind) + ", not " + string(dumped.Kind)
	case has == dumped:
		return nil
	case has.Kind == kind.Scrambled:
		difference = "has another key or other parameters"
	default:
		difference = "has other parameters"
	}
	return sqlerr.New(codes.DuplicateRelation, `sequence "%s" already exists, and %s`, st.Name.Name, difference).
		WithDetail("It could issue values that the dumped sequence has issued.").
		WithHint("Drop or rename the existing sequence, and restore again.")
}
