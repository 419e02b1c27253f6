// Package etcd keeps records under /seqwire/NAMESPACE/ in etcd.
//
// Each write is a transaction that compares the key's ModRevision, and takes
// effect at most once. Each read is linearizable. No lease is used. A request
// that one member does not answer goes to the next.
package etcd

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/grpc"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

type keyspace struct {
	*members
	target *storekit.Target
	prefix string
}

// latest stands for the cluster's current revision in a read.
const latest = 0

func (k *keyspace) Get(ctx context.Context, key string) (store.Record, error) {
	kv, _, err := k.get(ctx, key, latest)
	if err != nil {
		return store.Record{}, err
	}
	if kv == nil {
		return store.Record{}, store.ErrNotFound
	}
	return k.record(kv), nil
}

func (k *keyspace) List(ctx context.Context, prefix string) ([]store.Record, error) {
	return storekit.Pages(func(after string) (page []store.Record, err error) {
		from := prefix
		if after != "" {
			from = after + "\x00"
		}
		reply, err := k.read(ctx, &pb.RangeRequest{
			Key: []byte(k.prefix + from), RangeEnd: []byte(k.prefix + storekit.PrefixEnd(prefix)), Limit: storekit.PageRecords,
		})
		for _, kv := range reply.GetKvs() {
			page = append(page, k.record(kv))
		}
		return page, err
	})
}

func (k *keyspace) record(kv *mvccpb.KeyValue) store.Record {
	return store.Record{Key: string(kv.Key[len(k.prefix):]), Value: kv.Value, Version: storekit.DeriveVersion(kv.ModRevision, kv.Value)}
}

// get returns a key as it was at a revision, or nil, and the cluster's current revision.
func (k *keyspace) get(ctx context.Context, key string, at int64) (kv *mvccpb.KeyValue, current int64, err error) {
	reply, err := k.read(ctx, &pb.RangeRequest{Key: []byte(k.prefix + key), Revision: at})
	if len(reply.GetKvs()) > 0 {
		kv = reply.Kvs[0]
	}
	return kv, reply.GetHeader().GetRevision(), err
}

func (k *keyspace) read(ctx context.Context, request *pb.RangeRequest) (*pb.RangeResponse, error) {
	reply, _, err := ask(ctx, k.members, func(ctx context.Context, conn *grpc.ClientConn) (*pb.RangeResponse, error) {
		return pb.NewKVClient(conn).Range(ctx, request)
	})
	return reply, err
}
