package etcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// A write that may be sent to several members also puts a random receipt in a
// key beside the records. If one copy is refused, the history of that key shows
// whether another copy was the cause. The record could not show it, since two
// nodes may write the same value.
//
// These keys start with a byte that no record's key has, and no listing reaches.
const (
	changeReceipts = "\xffchanged"
	createReceipts = "\xffcreated/%d"

	// Two creates that share a receipt key cannot overlap, so there are many.
	createReceiptKeys = 256
)

func (k *keyspace) Create(ctx context.Context, key string, value []byte) (store.Version, error) {
	receipts := fmt.Sprintf(createReceipts, crc32.ChecksumIEEE([]byte(key))%createReceiptKeys)
	for {
		kv, since, err := k.get(ctx, key, latest)
		if err != nil {
			return 0, err
		}
		if kv != nil {
			return 0, store.ErrConflict
		}
		// The second condition stops a late copy from bringing the record back
		// after it has been deleted.
		revision, err := k.write(ctx, receipts, since, k.put(key, value), k.modified(key, pb.Compare_EQUAL, 0), k.modified(receipts, pb.Compare_LESS, since+1))
		if !errors.Is(err, store.ErrConflict) {
			return storekit.DeriveVersion(revision, value), err
		}
	}
}

func (k *keyspace) Swap(ctx context.Context, key string, value []byte, old store.Version) (store.Version, error) {
	revision, err := k.change(ctx, key, old, k.put(key, value))
	return storekit.DeriveVersion(revision, value), err
}

func (k *keyspace) Delete(ctx context.Context, key string, old store.Version) error {
	remove := &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(k.prefix + key)}}
	_, err := k.change(ctx, key, old, &pb.RequestOp{Request: remove})
	return err
}

// change runs op if the record's version is old. A bare revision would not do as
// a version, because a restored cluster counts through the same revisions again.
func (k *keyspace) change(ctx context.Context, key string, old store.Version, op *pb.RequestOp) (int64, error) {
	kv, since, err := k.get(ctx, key, latest)
	if err != nil {
		return 0, err
	}
	if kv == nil || k.record(kv).Version != old {
		return 0, store.ErrConflict
	}
	return k.write(ctx, changeReceipts, since, op, k.modified(key, pb.Compare_EQUAL, kv.ModRevision))
}

func (k *keyspace) put(key string, value []byte) *pb.RequestOp {
	return &pb.RequestOp{Request: &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: []byte(k.prefix + key), Value: value}}}
}

// modified compares a key's ModRevision, which is 0 if the key does not exist.
func (k *keyspace) modified(key string, is pb.Compare_CompareResult, revision int64) *pb.Compare {
	return &pb.Compare{Key: []byte(k.prefix + key), Target: pb.Compare_MOD, Result: is, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
}

// write runs op if the conditions hold, and returns the revision at which it ran.
// Running it must make a condition false for good. The cluster was at revision
// since before the call.
func (k *keyspace) write(ctx context.Context, receipts string, since int64, op *pb.RequestOp, conditions ...*pb.Compare) (int64, error) {
	txn, receipt := &pb.TxnRequest{Compare: conditions, Success: []*pb.RequestOp{op}}, []byte(rand.Text())
	if len(k.conns) > 1 {
		txn.Success = append(txn.Success, k.put(receipts, receipt))
	}
	reply, copies, err := ask(ctx, k.members, func(ctx context.Context, conn *grpc.ClientConn) (*pb.TxnResponse, error) {
		return pb.NewKVClient(conn).Txn(ctx, txn)
	})
	switch {
	case err != nil:
		return 0, err
	case reply.Succeeded:
		return reply.Header.Revision, nil
	case copies == 1:
		return 0, store.ErrConflict
	}
	for at := int64(latest); ; {
		kv, _, err := k.get(ctx, receipts, at)
		switch {
		case err != nil:
			return 0, err
		case kv == nil || kv.ModRevision <= since:
			return 0, store.ErrConflict
		case bytes.Equal(kv.Value, receipt):
			return kv.ModRevision, nil
		}
		at = kv.ModRevision - 1
	}
}
