package redis

import (
	"context"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/seqwire/seqwire/internal/testing/backendtest"
	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/store"
)

var open backendtest.Opener = func(ctx context.Context, url, namespace string) (store.Store, error) {
	return Open(ctx, url, Options{Namespace: namespace})
}

func start(t *testing.T, settings map[string]string) (*testenv.Store, *goredis.Client) {
	server := testenv.Start(t, testenv.StartRedis, testenv.Options{Settings: settings})
	admin := goredis.NewClient(&goredis.Options{Addr: server.Addr})
	t.Cleanup(func() { admin.Close() })
	return server, admin
}

func TestContract(t *testing.T) {
	server, _ := start(t, nil)
	backendtest.RunRemote(t, server.Server, server.URL()+"/3", open)
}

func TestPasswordAndTLS(t *testing.T) {
	cert := testenv.NewCert(t)
	server := testenv.Start(t, testenv.StartRedis, testenv.Options{Password: backendtest.Password, TLS: cert})
	backendtest.RunSecure(t, server.Server, server.URL(), cert, open)
}

func TestSettingsThatLoseWritesAreRefused(t *testing.T) {
	server, admin := start(t, nil)
	link := testenv.NewLink(t, server.Addr)
	s := open.Must(t, link.Via(server.URL()), "")
	for _, c := range []struct{ name, unsafe, safe string }{
		{"appendfsync", "everysec", "always"},
		{"no-appendfsync-on-rewrite", "yes", "no"},
		{"maxmemory-policy", "allkeys-lru", "noeviction"},
		{"appendonly", "no", "yes"},
	} {
		testenv.Check(t, admin.ConfigSet(t.Context(), c.name, c.unsafe).Err())
		open.Refuses(t, server.URL(), "", c.name+" is "+c.unsafe, "--unsafe-store")
		link.Cut()
		link.Heal()
		backendtest.Unwritable(t, s, c.name)

		unsafe, err := Open(t.Context(), server.URL(), Options{Unsafe: true})
		testenv.Check(t, err)
		backendtest.Writable(t, unsafe)
		unsafe.Close()

		testenv.Check(t, admin.ConfigSet(t.Context(), c.name, c.safe).Err())
		backendtest.Writable(t, s)
	}

	sentinel := admin.Subscribe(t.Context(), "__sentinel__:hello")
	defer sentinel.Close()
	_, err := sentinel.Receive(t.Context())
	testenv.Check(t, err)
	open.Refuses(t, server.URL(), "", "Sentinel")
}

func TestServersThatCannotBeTrustedAreRefused(t *testing.T) {
	primary, _ := start(t, map[string]string{"rename-command": `CONFIG ""`})
	open.Refuses(t, primary.URL(), "", "appendonly is hidden from CONFIG GET")
	replica, _ := start(t, map[string]string{"replicaof": "127.0.0.1 " + primary.Addr[len("127.0.0.1:"):]})
	open.Refuses(t, replica.URL(), "", "replica")
	bus, release, err := testenv.ReservePort()
	testenv.Check(t, err)
	defer release()
	member, _ := start(t, map[string]string{"cluster-enabled": "yes", "cluster-port": bus[len("127.0.0.1:"):]})
	open.Refuses(t, member.URL(), "", "Cluster")
}

func TestADamagedHashIsAnError(t *testing.T) {
	server, admin := start(t, nil)
	s := open.Must(t, server.URL(), "")
	storeassert.Create(t, s, "k", "1")
	testenv.Check(t, admin.HDel(t.Context(), "seqwire:default:record:k", "version").Err())
	_, err := s.Get(t.Context(), "k")
	storeassert.Unknown(t, err, "damaged")
	_, err = s.List(t.Context(), "")
	storeassert.Unknown(t, err, "damaged")
}
