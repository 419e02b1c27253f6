package server

import (
	"context"
	"fmt"

	"github.com/seqwire/seqwire/internal/evidence"
	"github.com/seqwire/seqwire/internal/storeid"
	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/bolt"
)

// checkEmptyFlags deals with flags that were given an empty value, which is what
// an unset shell variable gives. Two nodes that lose --store that way would both
// issue 1. A data directory that is in use shows that the node has run like this
// before, and it must go on starting.
func (c *Config) checkEmptyFlags() error {
	for _, flag := range c.EmptyFlags {
		var effect string
		mayStart := true
		switch flag {
		case "store":
			effect, mayStart = "this node uses an embedded store, and repeats the IDs of any other node", bolt.Exists(c.DataDir)
		case "auth-file":
			effect, mayStart = "no password is asked for", bolt.Exists(c.DataDir) || storeid.Paired(c.DataDir)
		case "data-dir":
			effect = "the data directory is " + c.DataDir
		case "namespace":
			effect = "the namespace is the default one"
		case "admin-users":
			effect = "every user is an admin"
		case "tls-cert":
			effect = "there is no TLS"
		default:
			continue
		}
		problem := fmt.Sprintf("--%s, or its variable, is empty, which means that %s", flag, effect)
		if !mayStart {
			return fmt.Errorf("%s: give it a value, or leave it out if that is what you want", problem)
		}
		c.Log.Warn(problem)
	}
	return nil
}

// returnStoreID gives a store that has no ID the one that dir is tied to. The node
// then takes it for its own store after a loss, and so stops and repairs it.
func returnStoreID(ctx context.Context, dir string, s store.Store) error {
	const refusal = "--rebuild-store needs a data directory with evidence, and %s has none: start a node that has some first, and this one without the flag"
	if !storeid.Paired(dir) {
		return fmt.Errorf(refusal, dir)
	}
	id, err := storeid.Of(ctx, dir, s)
	if err != nil {
		return err
	}
	if !evidence.Exists(dir, id) {
		return fmt.Errorf(refusal, dir)
	}
	_, err = storeid.Ensure(ctx, s, id)
	return err
}

// warnOfCopy is for a node on the embedded store. A move and a restore look like
// a copy too, so it is no reason to refuse the start.
func warnOfCopy(cfg *Config) {
	copied, err := storeid.Copied(cfg.DataDir)
	if copied {
		cfg.Log.Warn("the data directory is a copy: IDs will repeat if the original is still in use, or has been used since the copy was made",
			"data_dir", cfg.DataDir)
	}
	if err != nil {
		cfg.Log.Warn("cannot tell whether the data directory is a copy", "error", err)
	}
}
