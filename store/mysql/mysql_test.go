package mysql

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/testing/backendtest"
	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/store"
)

var open backendtest.Opener = func(ctx context.Context, url, namespace string) (store.Store, error) {
	return Open(ctx, url, Options{Namespace: namespace})
}

func exec(t *testing.T, server *testenv.Store, statements string) {
	t.Helper()
	db, err := sql.Open("mysql", "seqwire@tcp("+server.Addr+")/seqwire?multiStatements=true")
	testenv.Check(t, err)
	defer db.Close()
	_, err = db.Exec(statements)
	testenv.Check(t, err)
}

// The server's defaults are as awkward as they can be.
func TestContract(t *testing.T) {
	server := testenv.Start(t, testenv.StartMariaDB, testenv.Options{Settings: map[string]string{
		"autocommit": "0", "default-storage-engine": "MyISAM", "character-set-server": "latin1",
		"sql-mode": "NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL", "transaction-isolation": "READ-UNCOMMITTED",
	}})
	backendtest.RunRemote(t, server.Server, server.URL(), open)
}

func TestPasswordAndTLS(t *testing.T) {
	cert := testenv.NewCert(t)
	server := testenv.Start(t, testenv.StartMariaDB, testenv.Options{Password: backendtest.Password, TLS: cert})
	backendtest.RunSecure(t, server.Server, server.URL(), cert, open)
}

func TestSettingsThatLoseWritesAreRefused(t *testing.T) {
	server := testenv.Start(t, testenv.StartMariaDB, testenv.Options{Settings: map[string]string{"log-bin": "binlog", "sync-binlog": "1"}})
	link := testenv.NewLink(t, server.Addr)
	s := open.Must(t, link.Via(server.URL()), "")
	for _, c := range []struct{ unsafe, safe, says string }{
		{"SET GLOBAL innodb_flush_log_at_trx_commit = 2", "SET GLOBAL innodb_flush_log_at_trx_commit = 1", "innodb_flush_log_at_trx_commit is 2"},
		{"SET GLOBAL sync_binlog = 0", "SET GLOBAL sync_binlog = 1", "sync_binlog is 0"},
		{"ALTER TABLE seqwire_records ENGINE = MyISAM", "ALTER TABLE seqwire_records ENGINE = InnoDB", "MyISAM"},
	} {
		exec(t, server, c.unsafe)
		open.Refuses(t, server.URL(), "", c.says, "--unsafe-store")
		link.Cut()
		link.Heal()
		backendtest.Unwritable(t, s, c.says)

		unsafe, err := Open(t.Context(), server.URL(), Options{Unsafe: true})
		testenv.Check(t, err)
		backendtest.Writable(t, unsafe)
		unsafe.Close()

		exec(t, server, c.safe)
		backendtest.Writable(t, s)
	}

	t.Run("and so is a replica among several hosts", func(t *testing.T) {
		replica := testenv.Start(t, testenv.StartMariaDB, testenv.Options{Settings: map[string]string{"read-only": "1"}})
		open.Refuses(t, replica.URL(), "", "read_only")
		url := backendtest.DeadHostFirst(t, strings.Replace(server.URL(), server.Addr, replica.Addr+","+server.Addr, 1), server.Addr)
		storeassert.Holds(t, s, "k", "0", storeassert.Create(t, open.Must(t, url, ""), "k", "0"))
	})
}
