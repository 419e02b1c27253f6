package installed

import (
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

func TestPostgresRestoresADumpOfWhatAMigrationMade(t *testing.T) {
	t.Parallel()
	pg := SharedPostgres(t)
	s := NewService(t, pg)
	blog := s.Database(t, "SELECT")
	blog.Run(t, "install", "--app", "blog").OK(t)
	MustExec(t, blog.DB, "SELECT seqwire.create_sequence('post_no', ''); SELECT seqwire.nextval('post_no')")
	for _, flags := range [][]string{{"--plain"}, nil} {
		script := Seqwire(t, append([]string{"dump", WithLogin(t, s.Node.URL(), s.Login)}, flags...)...).OK(t)
		target := pg.NewDatabase(t)
		Psql(t, target, "-f", WriteFile(t, "dump.sql", script)).OK(t)
		WantEqual(t, "the next value", Value[int](t, Connect(t, target), "SELECT nextval('blog.post_no')"), 2)
	}
}
