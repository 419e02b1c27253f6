package installed

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/seqwire/seqwire/e2e/harness"
	"github.com/seqwire/seqwire/internal/testing/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func nextKey(t *testing.T, conn *pgx.Conn, table string) int64 {
	t.Helper()
	return Value[int64](t, conn, "INSERT INTO "+table+" DEFAULT VALUES RETURNING id")
}

// restoredCopy loads a dump of a database into a new one.
func restoredCopy(t *testing.T, s *Service, pg *testenv.Postgres, of *Shard, dumpFlags ...string) *Shard {
	t.Helper()
	restored := s.Database(t, "SELECT")
	dump := RunProgram(t, "", testenv.Need(t, "pg_dump"), append(dumpFlags, pg.DatabaseURL(of.DB.Config().Database))...).OK(t)
	Psql(t, pg.DatabaseURL(restored.DB.Config().Database), "-f", WriteFile(t, "dump.sql", dump)).OK(t)
	return restored
}

func templateCopy(t *testing.T, s *Service, pg *testenv.Postgres, of *Shard) *Shard {
	t.Helper()
	name := of.DB.Config().Database
	Must(t, of.DB.Close(t.Context()))
	Eventually(t, func() error {
		return pg.Exec(fmt.Sprintf("CREATE DATABASE %s_copy TEMPLATE %[1]s OWNER %s", name, s.Owner))
	})
	of.DB = Connect(t, of.Direct)
	return s.Shard(t, pg.DatabaseURL(name+"_copy"))
}
