package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/seqwire/seqwire/internal/panics"
	"github.com/seqwire/seqwire/internal/storekit"
)

const (
	// nextAfterSilence is how long a request waits before a copy goes to the next
	// member. It lets a few copies follow an election within a draw's 3 seconds.
	nextAfterSilence = 250 * time.Millisecond

	// nextAfterFailure is the pause between a member's failure and the next copy.
	nextAfterFailure = 50 * time.Millisecond

	// With maxUnanswered copies out, the cluster is slow or has no majority, and
	// more go only every nextWhenSwamped.
	maxUnanswered   = 12
	nextWhenSwamped = 5 * time.Second
)

// members holds a connection to each host of the URL.
type members struct {
	conns     []*grpc.ClientConn
	preferred atomic.Int32 // the last to answer
}

// ask sends a request to the preferred member, and copies of it to the others in
// turn until one answers. It returns that answer and how many copies were sent.
// A lone member is asked once.
//
// A member that is paused or cut off from its peers stays silent for seconds,
// and so does one that has passed a write to such a leader.
func ask[Reply any](ctx context.Context, m *members, send func(context.Context, *grpc.ClientConn) (*Reply, error)) (_ *Reply, copies int, err error) {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, rpctypes.MetadataRequireLeaderKey, rpctypes.MetadataHasLeader))
	defer cancel()
	if len(m.conns) == 1 {
		reply, err := send(ctx, m.conns[0])
		return reply, 1, explain(err)
	}
	type answer struct {
		member int
		reply  *Reply
		err    error
	}
	answers, reachable := make(chan answer), slices.Repeat([]bool{true}, len(m.conns))
	first, unanswered := int(m.preferred.Load()), 0
	for next := time.After(0); ; {
		select {
		case <-next:
			member := (first + copies) % len(m.conns)
			go func() {
				defer panics.Catch(func() {}) // which counts as a member that is silent
				reply, err := send(ctx, m.conns[member])
				select {
				case answers <- answer{member, reply, err}:
				case <-ctx.Done():
				}
			}()
			copies, unanswered, next = copies+1, unanswered+1, time.After(nextAfterSilence)
			if unanswered >= maxUnanswered {
				next = time.After(nextWhenSwamped)
			}
		case a := <-answers:
			if a.err == nil {
				m.preferred.Store(int32(a.member))
				return a.reply, copies, nil
			}
			_, answered := errors.AsType[rpctypes.EtcdError](rpctypes.Error(a.err))
			reachable[a.member] = answered && !isLearner(a.err)
			unanswered, next, err = unanswered-1, time.After(nextAfterFailure), explain(a.err)
			if !anotherMayServe(a.err) || !slices.Contains(reachable, true) {
				return nil, copies, err
			}
		case <-ctx.Done():
			return nil, copies, cmp.Or(err, ctx.Err())
		}
	}
}

// anotherMayServe reports whether an error is about one member or one moment. A
// proposal that is dropped in an election has the code Unknown, and from etcd 3.6
// a learner refuses with FailedPrecondition.
func anotherMayServe(err error) bool {
	return slices.Contains([]codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unknown, codes.FailedPrecondition}, status.Code(err))
}

// isLearner reports whether the member that refused has no vote, and so serves nothing.
func isLearner(err error) bool {
	return rpctypes.ErrorDesc(err) == rpctypes.ErrorDesc(rpctypes.ErrGRPCNotSupportedForLearner)
}

func (m *members) Close() (err error) {
	for _, conn := range m.conns {
		err = errors.Join(err, conn.Close())
	}
	return err
}

const compactAdvice = "compact and defragment etcd, and run it with --auto-compaction-retention"

func explain(err error) error {
	switch known := rpctypes.Error(err); {
	case errors.Is(known, rpctypes.ErrNoSpace):
		return fmt.Errorf("%w; %s, then disarm its alarm", known, compactAdvice)
	case status.Code(err) == codes.Unavailable, status.Code(err) == codes.DeadlineExceeded, isLearner(err):
		return storekit.Down(known)
	default:
		return known
	}
}
