package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// OddKey has what SQL, JSON, paths, URLs and formats give a meaning to.
const OddKey = `../a'b"\ %2F{year}<é>&x`

func Joined(t *testing.T, conn *pgx.Conn, sql string, args ...any) string {
	t.Helper()
	return strings.Join(Column[string](t, conn, sql, args...), " ")
}

func WantAscending(t *testing.T, what string, ids []int64, n int) {
	t.Helper()
	if len(ids) != n || !slices.IsSorted(ids) || len(slices.Compact(slices.Clone(ids))) != n {
		t.Fatalf("%s: got %v, want %d ascending IDs", what, ids, n)
	}
}

// ReplicatedTables has an identity key and a serial one.
const ReplicatedTables = `
	CREATE TABLE users (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
	CREATE TABLE orders (id serial PRIMARY KEY, name text)`
