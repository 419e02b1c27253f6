package e2e

import (
	"net/url"
	"testing"
)

// However a database has come by a value, its mark keeps a store that stands
// behind that value from issuing it again.
func TestEveryWayToAValueRaisesTheMark(t *testing.T) {
	t.Parallel()
	s := newService(t, sharedPostgres(t)).adopted(t, `CREATE SEQUENCE answered; CREATE SEQUENCE falling INCREMENT -1; CREATE SEQUENCE set;
		CREATE SEQUENCE loaded; SELECT setval('loaded', 100); CREATE SEQUENCE open; GRANT USAGE ON open TO PUBLIC`)
	conn := connect(t, s.proxied)
	for range 100 {
		mustExec(t, conn, "SELECT nextval('answered'), nextval('falling')")
	}
	wantEqual(t, "the callback was used", value[bool](t, conn, "SELECT dblink_get_connections() IS NOT NULL"), false)
	mustExec(t, conn, "SELECT setval('set', 100)")

	// Local answers raise the mark once in 32 values.
	mustExec(t, s.store, "SELECT setval('answered', 68), setval('falling', -68), setval('set', 50), setval('loaded', 99)")
	mustExec(t, conn, "SELECT setval('set', 99)") // forward for the store, and still behind the mark
	for _, name := range []string{"answered", "falling", "set", "loaded"} {
		wantText(t, wantError(t, connect(t, s.proxied), "XX001", "SELECT nextval('"+name+"')").Message, name, "behind")
		wantError(t, s.db, "XX001", "SELECT seqwire.nextval('"+name+"')")
	}

	// A role that could raise the mark could stop the sequence for everyone.
	user := connect(t, withLogin(t, s.direct, url.User(plainRole(t, connect(t, sharedPostgres(t).URL())))))
	wantEqual(t, "confirmed", value[bool](t, user,
		"SELECT seqwire.confirm('', 'open', s ->> 'key', s ->> 'stamp', 5000, 'no token') FROM seqwire.source('open') s"), false)
	wantEqual(t, "the first value", value[int](t, user, "SELECT seqwire.nextval('open')"), 1)
}
