// Package transfer moves sequences into and out of seqwire.
//
// Whatever it writes leaves a sequence above every value its source had issued,
// and never lowers one that the target already has.
package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/sequence/kind"
	"github.com/seqwire/seqwire/sqlparse"
)

// DumpOptions say what Dump writes.
type DumpOptions struct {
	Gap   uint64 // values to skip in each sequence
	Plain bool   // write every kind as a plain sequence, for PostgreSQL
}

const dumpHeader = `-- Sequences dumped from seqwire at %s.
-- Restore them into seqwire or PostgreSQL with: psql -v ON_ERROR_STOP=1 -f FILE URL
-- A sequence that the target already has is never lowered.
--
-- Snowflakes were made with: --layout %s --epoch %d

SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET client_min_messages = warning;
-- In seqwire, setval now only moves forward.
SET seqwire.forward_only = on;

`

// Dump writes a script that restores every sequence into seqwire or PostgreSQL.
// It reads all but the keys of keyed sequences first, so an error seldom leaves half
// of a script. If a sequence's record is damaged, Dump writes the others and then fails.
func Dump(ctx context.Context, store *sqlclient.Client, w io.Writer, opts DumpOptions) error {
	taken := time.Now()
	schemas, err := store.Schemas(ctx)
	if err != nil {
		return err
	}
	sequences, damaged, err := store.Readable(ctx)
	if err != nil {
		return err
	}
	grants, err := store.GrantScript(ctx)
	if err != nil {
		return err
	}
	var ranges []string
	if !opts.Plain {
		ranges, err = readRanges(ctx, store, sequences)
		if err != nil {
			return err
		}
	}
	var problems []error
	for i := range sequences {
		if opts.Plain {
			sequences[i], err = store.AsPlain(ctx, sequences[i])
		} else {
			err = checkReadable(ctx, store, sequences[i])
		}
		problems = append(problems, err)
		sequences[i].Skip(opts.Gap)
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}

	out := bufio.NewWriter(w)
	fmt.Fprintf(out, dumpHeader, taken.UTC().Format(time.RFC3339), store.Layout, store.Layout.EpochMillis)
	for _, schema := range schemas {
		fmt.Fprintf(out, "CREATE SCHEMA IF NOT EXISTS %s;\n", sqlparse.QuoteIdent(schema))
	}
	for _, s := range sequences {
		if s.Kind != kind.Keyed {
			writeSequence(out, s)
		} else if err := writeKeyed(ctx, store, out, s, opts.Gap); err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	writeRanges(out, ranges)
	fmt.Fprint(out, "\nRESET seqwire.forward_only;\n", grants)
	if len(damaged) > 0 {
		fmt.Fprintf(out, "-- Some sequences are left out: %d could not be read.\n", len(damaged))
	}
	fmt.Fprint(out, "-- End of dump.\n")
	err = out.Flush()
	for _, d := range damaged {
		err = errors.Join(err, fmt.Errorf("the dump leaves out %s: %w", d.Name, d))
	}
	return err
}

// checkReadable refuses a sequence whose secret key, or whose keys, only an admin
// may read. Without them it would issue old values again.
func checkReadable(ctx context.Context, store *sqlclient.Client, s sqlclient.Sequence) error {
	if s.Kind == kind.Keyed {
		return store.CheckKeys(ctx, s.Name)
	}
	if s.Kind == kind.Scrambled && s.Key == "" {
		return fmt.Errorf("%s is scrambled, and only an admin may read its key; connect as one of --admin-users", s.Name)
	}
	return nil
}

func writeCreate(w io.Writer, s sqlclient.Sequence) {
	fmt.Fprintf(w, "\nBEGIN;\n%s;\n", s.CreateSQL())
	if s.Comment != "" {
		fmt.Fprintf(w, "%s;\n", s.CommentSQL())
	}
}

// writeSequence writes one transaction, so that a new sequence cannot be drawn
// from before it has its position.
func writeSequence(w io.Writer, s sqlclient.Sequence) {
	writeCreate(w, s)
	spent, used := s.Spent()
	switch {
	case !used || s.Kind == kind.Snowflake:
	case s.Kind != kind.Plain:
		fmt.Fprintf(w, "SELECT pg_catalog.setval(%s, '%d');\n", s.Name.Literal(), spent)
	default:
		// PostgreSQL has no forward-only setval. There, ALTER keeps nextval out
		// between the test and the set, and makes sessions forget cached values.
		// seqwire skips the test: a node may hold a range below last_value.
		before := "<="
		if s.Increment < 0 {
			before = ">="
		}
		fmt.Fprintf(w, "ALTER SEQUENCE %s CACHE %d;\n", s.Name, s.Cache)
		fmt.Fprintf(w, "SELECT pg_catalog.setval(%s, '%d') FROM %s\n", s.Name.Literal(), spent, s.Name)
		fmt.Fprintf(w, "  WHERE last_value %s '%d' OR pg_catalog.current_setting('seqwire.layout', true) IS NOT NULL;\n", before, spent)
	}
	fmt.Fprint(w, "COMMIT;\n")
}
