package etcd

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/backendtest"
	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/store"
)

var open backendtest.Opener = func(ctx context.Context, url, namespace string) (store.Store, error) {
	return Open(ctx, url, Options{Namespace: namespace})
}

func TestContract(t *testing.T) {
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{})
	backendtest.RunRemote(t, e.Members[0], e.URL(), open)
}

func TestPasswordAndTLS(t *testing.T) {
	cert := testenv.NewCert(t)
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{Password: backendtest.Password, TLS: cert, Settings: map[string]string{"quota-backend-bytes": "123456789"}})
	backendtest.RunSecure(t, e.Members[0], e.URL(), cert, open)
	quota, err := storekit.QuotaOf(t.Context(), open.Must(t, e.URL(), ""))
	if err != nil || quota.UsedBytes == 0 || quota.LimitBytes != 123456789 {
		t.Errorf("got %+v, %v", quota, err)
	}
}

func TestALapsedTokenIsReplaced(t *testing.T) {
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{Password: backendtest.Password})
	s := open.Must(t, e.URL(), "")
	version := storeassert.Create(t, s, "k", "1")

	// Setting a password, even to what it was, ends the user's tokens.
	admin, err := clientv3.New(clientv3.Config{Endpoints: []string{e.Members[0].Addr}, Username: "root", Password: backendtest.Password})
	testenv.Check(t, err)
	defer admin.Close()
	_, err = admin.UserChangePassword(t.Context(), "root", backendtest.Password)
	testenv.Check(t, err)
	storeassert.Holds(t, s, "k", "1", version)
}

func TestARevisionThatComesRoundAgainIsAnotherVersion(t *testing.T) {
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{})
	s := open.Must(t, e.URL(), "")
	before := storeassert.Create(t, s, "k", "1000")
	e.Kill()
	testenv.Check(t, os.RemoveAll(filepath.Join(e.Members[0].Dir, "data")))
	testenv.Check(t, e.Restart())
	storeassert.Create(t, open.Must(t, e.URL(), ""), "k", "5000")
	backendtest.Writable(t, s)
	storeassert.Stale(t, s, "k", before)
}

func TestAFullEtcdSaysWhatToDo(t *testing.T) {
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{Settings: map[string]string{"quota-backend-bytes": "1"}})
	backendtest.Unwritable(t, open.Must(t, e.URL(), ""), "--auto-compaction-retention")
}
