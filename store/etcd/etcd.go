// Package etcd keeps records under /seqwire/NAMESPACE/ in etcd.
//
// Each write is a transaction that compares the key's ModRevision, and is sent
// once. Each read is linearizable. No lease is used.
package etcd

import (
	"context"
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/seqwire/seqwire/internal/backend/storekit"
	"github.com/seqwire/seqwire/store"
)

type keyspace struct {
	client *clientv3.Client
	prefix string
	hosts  int

	// kv is the bare service. The client's own waits for a connection until the
	// context ends, where this fails at once and says why.
	kv pb.KVClient
}

// readPause is the time between one host's failure and the try at the next.
const readPause = 50 * time.Millisecond

func (k *keyspace) Get(ctx context.Context, key string) (store.Record, error) {
	kv, err := k.get(ctx, key)
	if err != nil {
		return store.Record{}, err
	}
	return k.record(kv), nil
}

func (k *keyspace) List(ctx context.Context, prefix string) ([]store.Record, error) {
	return storekit.Pages(func(after string) (page []store.Record, err error) {
		from := prefix
		if after != "" {
			from = after + "\x00"
		}
		kvs, err := k.read(ctx, &pb.RangeRequest{
			Key: []byte(k.prefix + from), RangeEnd: []byte(k.prefix + storekit.PrefixEnd(prefix)), Limit: storekit.PageRecords,
		})
		for _, kv := range kvs {
			page = append(page, k.record(kv))
		}
		return page, err
	})
}

func (k *keyspace) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	return k.put(ctx, key, value, 0) // the ModRevision of a key that does not exist
}

func (k *keyspace) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	revision, err := k.revision(ctx, key, old)
	if err != nil {
		return 0, err
	}
	return k.put(ctx, key, value, revision)
}

func (k *keyspace) Delete(ctx context.Context, key string, old store.Version) error {
	revision, err := k.revision(ctx, key, old)
	if err != nil {
		return err
	}
	remove := &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(k.prefix + key)}}
	_, err = k.write(ctx, key, revision, &pb.RequestOp{Request: remove})
	return err
}

func (k *keyspace) Close() error { return k.client.Close() }

func (k *keyspace) record(kv *mvccpb.KeyValue) store.Record {
	return store.Record{Key: string(kv.Key[len(k.prefix):]), Value: kv.Value, Version: storekit.DeriveVersion(kv.ModRevision, kv.Value)}
}

// revision returns the ModRevision of the record if its version is old. A bare
// revision would not do as a version, because a restored cluster counts through
// the same revisions again.
func (k *keyspace) revision(ctx context.Context, key string, old store.Version) (int64, error) {
	kv, err := k.get(ctx, key)
	if errors.Is(err, store.ErrNotFound) || err == nil && k.record(kv).Version != old {
		return 0, store.ErrConflict
	}
	if err != nil {
		return 0, err
	}
	return kv.ModRevision, nil
}

func (k *keyspace) get(ctx context.Context, key string) (*mvccpb.KeyValue, error) {
	kvs, err := k.read(ctx, &pb.RangeRequest{Key: []byte(k.prefix + key)})
	if err != nil {
		return nil, err
	}
	if len(kvs) == 0 {
		return nil, store.ErrNotFound
	}
	return kvs[0], nil
}

// read gives each host a try, since requests go to them in turn.
func (k *keyspace) read(ctx context.Context, request *pb.RangeRequest) ([]*mvccpb.KeyValue, error) {
	for try := 1; ; try++ {
		reply, err := k.kv.Range(clientv3.WithRequireLeader(ctx), request)
		if err == nil {
			return reply.Kvs, nil
		}
		if status.Code(err) != codes.Unavailable || try >= k.hosts {
			return nil, explain(err)
		}
		time.Sleep(readPause)
	}
}

func (k *keyspace) put(ctx context.Context, key string, value []byte, revision int64) (store.Version, error) {
	put := &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(k.prefix + key), Value: value}}
	revision, err := k.write(ctx, key, revision, &pb.RequestOp{Request: put})
	return storekit.DeriveVersion(revision, value), err
}

// write runs op if the key's ModRevision is revision, and returns the new one.
func (k *keyspace) write(ctx context.Context, key string, revision int64, op *pb.RequestOp) (int64, error) {
	reply, err := k.kv.Txn(clientv3.WithRequireLeader(ctx), &pb.TxnRequest{
		Compare: []*pb.Compare{{
			Key: []byte(k.prefix + key), Target: pb.Compare_MOD, Result: pb.Compare_EQUAL,
			TargetUnion: &pb.Compare_ModRevision{ModRevision: revision},
		}},
		Success: []*pb.RequestOp{op},
	})
	if err != nil {
		return 0, explain(err)
	}
	if !reply.Succeeded {
		return 0, store.ErrConflict
	}
	return reply.Header.Revision, nil
}

func explain(err error) error {
	switch known := rpctypes.Error(err); {
	case errors.Is(known, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; compact and defragment etcd, disarm its alarm, and run it with --auto-compaction-retention", known)
	case status.Code(err) == codes.Unavailable, status.Code(err) == codes.DeadlineExceeded:
		return storekit.Down(known)
	default:
		return known
	}
}
