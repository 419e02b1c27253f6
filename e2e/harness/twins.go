package harness

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const catalogFixture = `
	CREATE SCHEMA shop;
	COMMENT ON SCHEMA shop IS 'the shop';
	CREATE SEQUENCE orders;
	COMMENT ON SEQUENCE orders IS 'it''s for orders';
	CREATE SEQUENCE "Mixed Case" AS smallint INCREMENT -2 START -5 CYCLE;
	CREATE UNLOGGED SEQUENCE shop.carts AS integer MINVALUE 10 MAXVALUE 1000 INCREMENT 50;
	CREATE SEQUENCE shop.orders CACHE 20;
	SELECT nextval('orders'), nextval('orders'), setval('shop.carts', 60, false)`

// CatalogTwins returns the URLs of seqwire and PostgreSQL, with the same user,
// database name and sequences.
func CatalogTwins(t *testing.T) (ours, theirs string) {
	t.Helper()
	theirs = SharedPostgres(t).NewDatabase(t)
	ours = StartNode(t).Via(theirs)
	for _, url := range []string{ours, theirs} {
		MustExec(t, Connect(t, url), catalogFixture)
	}
	return ours, theirs
}

// CatalogAnswer is a query's columns, types and rows, or its error.
func CatalogAnswer(t *testing.T, conn *pgx.Conn, sql string) string {
	t.Helper()
	reader := conn.PgConn().ExecParams(t.Context(), sql, nil, nil, nil, nil)
	var b strings.Builder
	for _, f := range reader.FieldDescriptions() {
		fmt.Fprintf(&b, "%s:%d ", f.Name, f.DataTypeOID)
	}
	for reader.NextRow() {
		b.WriteByte('\n')
		for _, v := range reader.Values() {
			if v == nil {
				v = []byte("∅")
			}
			fmt.Fprintf(&b, "%s|", v)
		}
	}
	if _, err := reader.Close(); err != nil {
		e, ok := errors.AsType[*pgconn.PgError](err)
		if !ok {
			t.Fatalf("%s: %v", sql, err)
		}
		return "ERROR " + e.Code + " " + e.Message
	}
	return b.String()
}
