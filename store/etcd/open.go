package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/seqwire/seqwire/internal/backend/storekit"
	"github.com/seqwire/seqwire/store"
)

// Options configure Open. The zero value is ready to use.
type Options struct {
	Namespace string // keeps clusters that share an etcd apart; empty means "default"
}

// Open connects to etcd://user:password@host:2379,host:2379. A path in the URL
// takes the place of /seqwire.
func Open(ctx context.Context, url string, opts Options) (store.Store, error) {
	namespace, err := storekit.Namespace(opts.Namespace)
	if err != nil {
		return nil, err
	}
	target, err := storekit.ParseTarget(url, "2379", "etcd")
	if err != nil {
		return nil, err
	}
	if (target.User == "") != (target.Password == "") {
		return nil, errors.New("store URL: etcd takes both a user and a password, or neither")
	}
	client, err := connect(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", target, err)
	}
	k := &keyspace{
		client: client, kv: pb.NewKVClient(client.ActiveConnection()), hosts: len(target.Addrs),
		prefix: "/" + cmp.Or(target.Path, "seqwire") + "/" + namespace + "/",
	}
	return storekit.Start(ctx, target, k, func(ctx context.Context) error {
		if _, err := k.get(ctx, ""); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	})
}

func connect(ctx context.Context, target *storekit.Target) (*clientv3.Client, error) {
	// The client would report a bad certificate as a host that is down.
	probe, err := storekit.FirstHost(ctx, target.Addrs, target.Dial)
	if err != nil {
		return nil, err
	}
	probe.Close()

	// The client keeps its context for life, so ctx may end only this call.
	life, cancel := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, cancel)()
	config := clientv3.Config{
		Context: life, Logger: zap.NewNop(),
		Endpoints: target.Addrs, TLS: target.TLS,
		DialTimeout:       storekit.ConnectTimeout,
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: storekit.ConnectTimeout, // gRPC allows no less than 10 s
		DialOptions: []grpc.DialOption{
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)), // a page can pass the default 4 MiB
			grpc.WithConnectParams(grpc.ConnectParams{ // the default backs off to two minutes
				Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: storekit.ConnectTimeout,
			}),
		},
	}
	if target.User != "" {
		user := &login{user: target.User, password: target.Password}
		config.DialOptions = append(config.DialOptions, grpc.WithChainUnaryInterceptor(user.intercept))
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explain(err))
	}
	return client, nil
}
