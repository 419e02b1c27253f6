package upstream

import (
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/seqwire/seqwire/internal/pgwire/wire"
)

// target is a value of libpq's target_session_attrs.
type target string

const (
	anyHost       target = "any"
	readWrite     target = "read-write"
	readOnly      target = "read-only"
	primary       target = "primary"
	standby       target = "standby"
	preferStandby target = "prefer-standby"
)

// role is what a host is to all of its sessions.
type role string

const (
	writablePrimary role = "a primary"
	readOnlyPrimary role = "a read-only primary"
	hotStandby      role = "a standby"
)

// roleQuery gives a role's text. A role or a database that is read-only by
// default says nothing of the host, so only the server's own setting counts.
const roleQuery = `SELECT CASE WHEN pg_catalog.pg_is_in_recovery() THEN '` + string(hotStandby) + `'
	WHEN setting = 'on' AND source IN ('configuration file', 'command line') THEN '` + string(readOnlyPrimary) + `'
	ELSE '` + string(writablePrimary) + `' END FROM pg_catalog.pg_settings WHERE name = 'default_transaction_read_only'`

func (t target) accepts(r role) bool {
	switch t {
	case readWrite:
		return r == writablePrimary
	case readOnly:
		return r != writablePrimary
	case primary:
		return r != hotStandby
	case standby, preferStandby:
		return r == hotStandby
	default:
		return true
	}
}

// role returns the role of a host that has just greeted a session. The greeting
// usually tells, from PostgreSQL 14 on. Otherwise the host is asked, as libpq does.
func (c *Conn) role(g *Greeting) (role, error) {
	switch g.Settings["in_hot_standby"] + " " + g.Settings["default_transaction_read_only"] {
	case "on on", "on off":
		return hotStandby, nil
	case "off off":
		return writablePrimary, nil
	}
	if _, err := c.Write(frame(nil, 'Q', []byte(roleQuery+"\x00"))); err != nil {
		return "", err
	}
	var row pgproto3.DataRow
	for {
		kind, body, err := wire.ReadMessage(c, maxLoginBytes)
		switch {
		case err != nil:
			return "", err
		case kind == 'D':
			if err := row.Decode(body); err != nil {
				return "", err
			}
		case kind == 'Z' && len(row.Values) != 1:
			return "", errors.New("it would not say whether it is a standby")
		case kind == 'Z':
			return role(row.Values[0]), nil
		}
	}
}
