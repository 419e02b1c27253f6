package harness

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

func (n *Node) URLAs(login string) string { return "postgres://" + login + "@" + n.Addr + "/seqwire" }

func TryConnect(t *testing.T, url string) error {
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return err
	}
	return conn.Close(t.Context())
}
