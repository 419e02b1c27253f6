package zookeeper

import (
	"errors"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

// userACL returns the access list that admits only conn's user. A user's digest
// depends on the server's digestAlg, so the server is asked for it, by making a
// node at or above parent with the scheme that means "whoever I am".
//
// That scheme would not do for the records, because it also admits everyone who
// has the same client certificate.
func userACL(conn *zk.Conn, parent string) ([]zk.ACL, error) {
	probe, err := conn.Create(path.Join(parent, "seqwire-probe-"), nil, zk.FlagEphemeralSequential, zk.AuthACL(zk.PermAll))
	if errors.Is(err, zk.ErrNoNode) && parent != "/" {
		return userACL(conn, path.Dir(parent))
	}
	if err != nil {
		return nil, err
	}
	acl, _, err := conn.GetACL(probe)
	_ = conn.Delete(probe, anyVersion) // otherwise it goes with the session
	return slices.DeleteFunc(acl, func(entry zk.ACL) bool { return entry.Scheme != "digest" }), err
}
