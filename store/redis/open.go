package redis

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/store"
)

// Options configure Open. The zero value is ready to use.
type Options struct {
	Namespace string // keeps clusters that share a server apart; empty means "default"
	Unsafe    bool   // accept a server that can lose acknowledged writes
}

// Open connects to redis://user:password@host:6379/0, or with TLS to rediss://.
//
// go-redis has one logger for the whole process, which writes to standard
// error. Open leaves it alone; goredis.SetLogger changes it.
func Open(ctx context.Context, url string, opts Options) (store.Store, error) {
	namespace, err := storekit.Namespace(opts.Namespace)
	if err != nil {
		return nil, err
	}
	target, err := storekit.ParseTarget(url, "6379", "redis", "rediss")
	if err != nil {
		return nil, err
	}
	if len(target.Addrs) > 1 {
		return nil, errors.New("store URL: redis takes one host, because a failover can lose acknowledged writes")
	}
	db, err := strconv.ParseUint(cmp.Or(target.Path, "0"), 10, 31)
	if err != nil {
		return nil, errors.New("store URL: the path must be a database number, as in redis://host/0")
	}
	if target.User != "" && target.Password == "" {
		// Some clients read redis://secret@host as a password, so it is not shown.
		return nil, errors.New("store URL has a user and no password; write redis://:password@host or redis://user:password@host")
	}
	k := &keyspace{prefix: "seqwire:" + namespace + ":"}
	k.client = goredis.NewClient(&goredis.Options{
		Addr: target.Addrs[0], Username: target.User, Password: target.Password, DB: int(db),
		Dialer:    func(ctx context.Context, _, addr string) (net.Conn, error) { return target.Dial(ctx, addr) },
		OnConnect: func(ctx context.Context, conn *goredis.Conn) error { return k.check(ctx, conn, opts.Unsafe) },

		// A write sent again after a lost reply would conflict with itself.
		MaxRetries: -1,

		Protocol: 2, DisableIdentity: true, DialerRetries: 1,
		PoolSize: storekit.MaxConnections, ConnMaxLifetime: storekit.RecheckEvery,
		ContextTimeoutEnabled: true, ReadTimeout: storekit.CallTimeout, PoolTimeout: storekit.CallTimeout,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
	return storekit.Start(ctx, target, k, func(ctx context.Context) error {
		err := writeScript.Load(ctx, k.client).Err()
		if goredis.HasErrorPrefix(err, "LOADING") {
			return storekit.Down(err)
		}
		return err
	})
}
