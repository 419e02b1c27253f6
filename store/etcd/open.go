package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/seqwire/seqwire/internal/storekit"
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
	m, err := connect(ctx, target)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", target, err)
	}
	k := &keyspace{members: m, target: target, prefix: "/" + cmp.Or(target.Path, "seqwire") + "/" + namespace + "/"}
	return storekit.Start(ctx, target, k, func(ctx context.Context) error {
		_, _, err := k.get(ctx, "", latest)
		return err
	})
}

// connect uses gRPC itself. etcd's client would spread requests over every
// member that it can reach, whether or not that member can serve them.
func connect(ctx context.Context, target *storekit.Target, options ...grpc.DialOption) (*members, error) {
	// gRPC would report a bad certificate as a host that is down.
	probe, err := storekit.FirstHost(ctx, target.Addrs, target.Dial)
	if err != nil {
		return nil, err
	}
	probe.Close()

	security := insecure.NewCredentials()
	if target.TLS != nil {
		security = credentials.NewTLS(target.TLS)
	}
	options = append(options,
		grpc.WithTransportCredentials(security),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: storekit.ConnectTimeout}), // gRPC allows no less than 10 s
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),                                            // a page can pass the default 4 MiB
		grpc.WithConnectParams(grpc.ConnectParams{ // the default backs off to two minutes
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: storekit.ConnectTimeout,
		}))
	m := new(members)
	m.preferred.Store(rand.Int32N(int32(len(target.Addrs)))) // so that the nodes spread over the members
	for _, addr := range target.Addrs {
		var own []grpc.DialOption
		if target.User != "" {
			own = append(own, grpc.WithChainUnaryInterceptor(newLogin(target.User, target.Password).intercept))
		}
		conn, err := grpc.NewClient("passthrough:///"+addr, append(own, options...)...)
		if err != nil {
			return nil, errors.Join(err, m.Close())
		}
		m.conns = append(m.conns, conn)
	}
	return m, nil
}
