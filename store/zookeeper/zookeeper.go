// Package zookeeper keeps each record in a persistent node under
// /seqwire/NAMESPACE.
//
// Each write is a transaction that checks versions, and is sent once. Each read
// follows a transaction on the same connection, because a server may otherwise
// answer from the past, even after sync.
package zookeeper

import (
	"context"
	"errors"
	"math"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// A node's version is 32 bits wide and wraps round to -1, which matches any
// version. A node is replaced before it gets there.
const (
	anyVersion     = -1
	maxNodeVersion = math.MaxInt32
)

type tree struct {
	*sessions
	root string
	acl  []zk.ACL

	// Tests change these two.
	replaceAt    int32  // maxNodeVersion
	beforeCommit func() // nil
}

func version(stat *zk.Stat, value []byte) store.Version {
	return storekit.DeriveVersion(stat.Mzxid, value)
}

// barrier returns once conn's server has applied every write acknowledged
// before the call. A transaction passes through the quorum even if it fails.
func (t *tree) barrier(conn *zk.Conn) error {
	_, err := conn.Multi(&zk.CheckVersionRequest{Path: t.root, Version: anyVersion})
	if errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	return err
}

func (t *tree) Get(ctx context.Context, key string) (store.Record, error) {
	conn, err := t.session(ctx)
	if err != nil {
		return store.Record{}, err
	}
	if err := t.barrier(conn); err != nil {
		return store.Record{}, err
	}
	value, stat, err := conn.Get(t.node(key))
	if errors.Is(err, zk.ErrNoNode) {
		err = store.ErrNotFound
	}
	if err != nil {
		return store.Record{}, err
	}
	return store.Record{Key: key, Value: value, Version: version(stat, value)}, nil
}

func (t *tree) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	conn, err := t.session(ctx)
	if err != nil {
		return 0, err
	}
	node := t.node(key)
	for ctx.Err() == nil {
		// Only the reply to a set says which transaction it was.
		replies, err := conn.Multi(t.create(node), &zk.SetDataRequest{Path: node, Data: value, Version: 0})
		switch {
		case err == nil:
			return version(replies[1].Stat, value), nil
		case errors.Is(err, zk.ErrNodeExists):
			return 0, store.ErrConflict
		case errors.Is(err, zk.ErrNoNode):
			err = t.makeAll(conn, path.Dir(node))
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, ctx.Err()
}

func (t *tree) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	node := t.node(key)
	last, err := t.change(ctx, node, old, func(bucket, record int32) []any {
		if record >= t.replaceAt {
			return append(remove(node, bucket, record), t.create(node), &zk.SetDataRequest{Path: node, Data: value, Version: 0})
		}
		return []any{
			&zk.CheckVersionRequest{Path: path.Dir(node), Version: bucket},
			&zk.SetDataRequest{Path: node, Data: value, Version: record},
		}
	})
	if err != nil {
		return 0, err
	}
	return version(last, value), nil
}

func (t *tree) Delete(ctx context.Context, key string, old store.Version) error {
	node := t.node(key)
	_, err := t.change(ctx, node, old, func(bucket, record int32) []any { return remove(node, bucket, record) })
	return err
}

// remove deletes a node and raises its bucket's version. A node that is created
// again counts its versions from zero, so only the bucket's version tells a
// writer that the node is still the one it read.
func remove(node string, bucket, record int32) []any {
	return []any{
		&zk.SetDataRequest{Path: path.Dir(node), Data: []byte{}, Version: bucket},
		&zk.DeleteRequest{Path: node, Version: record},
	}
}

// change reads the versions of a node and its bucket and, if the record is in
// state old, commits the requests that build makes of them. It returns the
// outcome of the last request.
func (t *tree) change(ctx context.Context, node string, old store.Version, build func(bucket, record int32) []any) (*zk.Stat, error) {
	conn, err := t.session(ctx)
	if err != nil {
		return nil, err
	}
	// A stale read that matches is harmless, for the transaction checks it again.
	// Only one that does not match needs the barrier.
	for fresh := false; ctx.Err() == nil; fresh = true {
		_, bucket, err := conn.Get(path.Dir(node)) // first, so that it predates any delete that the next read misses
		var value []byte
		var record *zk.Stat
		if err == nil {
			value, record, err = conn.Get(node)
		}
		switch {
		case err != nil && !errors.Is(err, zk.ErrNoNode):
			return nil, err
		case err != nil || version(record, value) != old:
			if fresh {
				return nil, store.ErrConflict
			}
			if err := t.barrier(conn); err != nil {
				return nil, err
			}
			continue
		case bucket.Version == anyVersion:
			return nil, errors.New("node " + path.Dir(node) + " has run out of versions; move to a new namespace")
		}
		if t.beforeCommit != nil {
			t.beforeCommit()
		}
		replies, err := conn.Multi(build(bucket.Version, record.Version)...)
		if err == nil {
			return replies[len(replies)-1].Stat, nil
		}
		if !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNoNode) {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (t *tree) create(node string) *zk.CreateRequest {
	return &zk.CreateRequest{Path: node, Data: []byte{}, Acl: t.acl}
}

// makeAll creates a node and its missing ancestors. Others may be doing the same.
func (t *tree) makeAll(conn *zk.Conn, node string) error {
	_, err := conn.Multi(t.create(node))
	if errors.Is(err, zk.ErrNoNode) && path.Dir(node) != "/" {
		if err := t.makeAll(conn, path.Dir(node)); err != nil {
			return err
		}
		_, err = conn.Multi(t.create(node))
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return err
}
