package etcd

import (
	"context"
	"errors"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// login keeps a user's token for one member, so that a member that is silent
// holds up no call to another. etcd's client could, but it sends a lapsed token
// along with its request for a new one, which etcd 3.4 then refuses for ever.
type login struct {
	user, password string
	token          atomic.Pointer[string] // nil until the first call; empty if etcd wants none
	renewing       *semaphore.Weighted
}

func newLogin(user, password string) *login {
	return &login{user: user, password: password, renewing: semaphore.NewWeighted(1)}
}

// intercept sends a call with the token, and once more with a new one if etcd
// refuses that. A call refused for its token has had no effect.
func (l *login) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	send := func(token string) error {
		if token == "" {
			return invoke(ctx, method, request, reply, conn, opts...)
		}
		return invoke(metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, token), method, request, reply, conn, opts...)
	}
	lapsed := l.token.Load()
	if lapsed != nil {
		if err := send(*lapsed); !wantsNewToken(rpctypes.Error(err)) {
			return err
		}
	}
	if err := l.renew(ctx, lapsed, conn, invoke); err != nil {
		return err
	}
	return send(*l.token.Load())
}

// renew logs in, unless another call has replaced the lapsed token meanwhile.
// Each login costs etcd a bcrypt hash, so many at once would stall it.
func (l *login) renew(ctx context.Context, lapsed *string, conn *grpc.ClientConn, invoke grpc.UnaryInvoker) error {
	if err := l.renewing.Acquire(ctx, 1); err != nil {
		return status.FromContextError(err).Err()
	}
	defer l.renewing.Release(1)
	if l.token.Load() != lapsed {
		return nil
	}
	var granted pb.AuthenticateResponse
	err := invoke(ctx, "/etcdserverpb.Auth/Authenticate", &pb.AuthenticateRequest{Name: l.user, Password: l.password}, &granted, conn)
	if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
		return err
	}
	l.token.Store(&granted.Token)
	return nil
}

func wantsNewToken(err error) bool {
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) || errors.Is(err, rpctypes.ErrUserEmpty)
}
