package etcd

import (
	"bufio"
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"

	"github.com/seqwire/seqwire/internal/storekit"
)

// defaultQuotaBytes is etcd's, and is assumed of a member that shows none.
const defaultQuotaBytes = 2 << 30

// Quota answers [storekit.QuotaOf]. It describes the fullest member that
// answers, since one that is full stops the writes of all.
func (k *keyspace) Quota(ctx context.Context) (storekit.Quota, error) {
	var fullest storekit.Quota
	var failure error
	for i, conn := range k.conns {
		quota, err := k.memberQuota(ctx, conn, k.target.Addrs[i])
		failure = cmp.Or(failure, err)
		if quota.Share() > fullest.Share() {
			fullest = quota
		}
	}
	if fullest.UsedBytes > 0 {
		return fullest, nil
	}
	return fullest, explain(failure)
}

func (k *keyspace) memberQuota(ctx context.Context, conn *grpc.ClientConn, addr string) (storekit.Quota, error) {
	ctx, cancel := context.WithTimeout(ctx, storekit.ConnectTimeout)
	defer cancel()
	status, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return storekit.Quota{}, err
	}
	limit := status.DbSizeQuota
	if limit == 0 { // before etcd 3.6 only the metrics have it
		limit = cmp.Or(k.quotaInMetrics(ctx, addr), defaultQuotaBytes)
	}
	return storekit.Quota{UsedBytes: status.DbSize, LimitBytes: limit, Remedy: compactAdvice}, ctx.Err()
}

// quotaInMetrics returns 0 if the member serves no metrics on its client port.
func (k *keyspace) quotaInMetrics(ctx context.Context, addr string) int64 {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return 0
	}
	// The target's dialer adds TLS if the URL has it.
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return k.target.Dial(ctx, addr) },
		DisableKeepAlives: true,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), "etcd_server_quota_backend_bytes "); found {
			limit, _ := strconv.ParseFloat(text, 64) // 0 if it is no number
			return int64(limit)
		}
	}
	return 0
}
