package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/seqwire/seqwire/internal/database/delegate"
	"github.com/seqwire/seqwire/internal/database/inspect"
	"github.com/seqwire/seqwire/internal/recovery"
)

// readKeys returns how far a database has used each of seqwire's sequences.
func readKeys(ctx context.Context, names *delegate.Directory, url string, out io.Writer) ([]recovery.Keys, error) {
	db, err := inspect.Open(url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	catalog, err := db.Look(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db.Address, err)
	}
	drawn, err := catalog.Drawn(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", db.Address, err)
	}
	var found []recovery.Keys
	for _, native := range catalog.Sequences {
		shared, _, err := names.Lookup(catalog, native, "")
		if err != nil {
			continue // seqwire can have no sequence of such a name
		}
		keys, err := furthestKeys(ctx, db, native)
		if err != nil {
			return nil, fmt.Errorf("%s: reading the keys of %s: %w", db.Address, native.Name, err)
		}
		if value, known := drawn[native.OID]; known {
			keys = append(keys, value)
		}
		if len(keys) > 0 {
			found = append(found, recovery.Keys{Schema: shared.Schema, Name: shared.Name, Low: slices.Min(keys), High: slices.Max(keys), Adopted: native.Adopted()})
		}
		// A sequence that ends before its type does may hold a delegated range.
		if end, limits := native.End(), inspect.TypeRange(native.Type); !native.Adopted() && !native.Cycle && end != limits.Min && end != limits.Max {
			found = append(found, recovery.Keys{Schema: shared.Schema, Name: shared.Name, Low: end, High: end, Bound: true})
		}
	}
	fmt.Fprintf(out, "Read the keys of %d sequences in %s.\n", len(catalog.Sequences), db.Address)
	return found, nil
}

// furthestKeys returns the furthest key in each column that a sequence feeds.
func furthestKeys(ctx context.Context, db *inspect.Database, native inspect.Native) ([]int64, error) {
	columns, err := db.Columns(ctx, native.OID)
	if err != nil {
		return nil, err
	}
	for _, c := range columns {
		if !c.Foreign && !c.Readable {
			return nil, fmt.Errorf("this role cannot see every row of %s; connect as one that can", c)
		}
	}
	return db.FurthestKeys(ctx, inspect.Searchable(columns, true), native.Increment < 0, inspect.Everything)
}
