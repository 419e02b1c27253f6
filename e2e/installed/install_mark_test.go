package installed

import (
	"net/url"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// However a database has come by a value, its mark keeps a store that stands
// behind that value from issuing it again.
func TestEveryWayToAValueRaisesTheMark(t *testing.T) {
	t.Parallel()
	s := NewService(t, SharedPostgres(t)).Adopted(t, `CREATE SEQUENCE answered; CREATE SEQUENCE falling INCREMENT -1; CREATE SEQUENCE set;
		CREATE SEQUENCE loaded; SELECT setval('loaded', 100); CREATE SEQUENCE open; GRANT USAGE ON open TO PUBLIC`)
	conn := Connect(t, s.Proxied)
	for range 100 {
		MustExec(t, conn, "SELECT nextval('answered'), nextval('falling')")
	}
	WantEqual(t, "the callback was used", Value[bool](t, conn, "SELECT dblink_get_connections() IS NOT NULL"), false)
	MustExec(t, conn, "SELECT setval('set', 100)")

	// Local answers raise the mark once in 32 values.
	MustExec(t, s.Store, "SELECT setval('answered', 68), setval('falling', -68), setval('set', 50), setval('loaded', 99)")
	MustExec(t, conn, "SELECT setval('set', 99)") // forward for the store, and still behind the mark
	for _, name := range []string{"answered", "falling", "set", "loaded"} {
		WantText(t, WantError(t, Connect(t, s.Proxied), "XX001", "SELECT nextval('"+name+"')").Message, name, "behind")
		WantError(t, s.DB, "XX001", "SELECT seqwire.nextval('"+name+"')")
	}

	// A role that could raise the mark could stop the sequence for everyone.
	user := Connect(t, WithLogin(t, s.Direct, url.User(PlainRole(t, Connect(t, SharedPostgres(t).URL())))))
	WantEqual(t, "confirmed", Value[bool](t, user,
		"SELECT seqwire.confirm('', 'open', s ->> 'key', s ->> 'stamp', 5000, 'no token') FROM seqwire.source('open') s"), false)
	WantEqual(t, "the first value", Value[int](t, user, "SELECT seqwire.nextval('open')"), 1)
}
