package eval

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
	"github.com/seqwire/seqwire/internal/sql/datum"
	"github.com/seqwire/seqwire/sqlparse"
)

// hostSchema makes in PostgreSQL what testHost serves.
const hostSchema = `
CREATE TABLE item (oid oid PRIMARY KEY, label name, kind "char", size int, tags text[]);
INSERT INTO item VALUES (1, 'ant', 'a', 3, '{x,y}'), (2, 'bee', 'a', NULL, '{}'), (3, 'cow', 'b', 30, NULL), (4, 'doe', 'c', 3, '{y}');
CREATE SEQUENCE counter;
CREATE FUNCTION draw() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN nextval(''counter''); END';
SET TimeZone = 'America/New_York'`

// testHost has the table item, the volatile function draw, and the table many,
// whose column n counts up to manyRows.
type testHost struct {
	drawn    int
	manyRows int
}

var newYork = sync.OnceValue(func() *time.Location { return must(time.LoadLocation("America/New_York")) })

func (*testHost) Location() *time.Location    { return newYork() }
func (*testHost) TransactionStart() time.Time { return time.Unix(1700000000, 0) }

func (*testHost) ObjectName(t datum.Type, oid uint32) string {
	if t == datum.RegType && datum.Type(oid).Exists() {
		return datum.Type(oid).String()
	}
	return ""
}

func (*testHost) ObjectID(_ context.Context, _ datum.Type, name string) (uint32, error) {
	return 0, sqlerr.New(codes.UndefinedTable, `relation "%s" does not exist`, name)
}

var itemTable = func() *Table {
	n, s, tags := datum.NewInt[int], datum.NewText, func(tags ...string) value { return datum.NewTextArray(tags) }
	rows := [][]value{
		{n(1), s("ant"), s("a"), n(3), tags("x", "y")},
		{n(2), s("bee"), s("a"), datum.Null, tags()},
		{n(3), s("cow"), s("b"), n(30), datum.Null},
		{n(4), s("doe"), s("c"), n(3), tags("y")},
	}
	var fields []Field[[]value]
	for i, name := range []string{"oid", "label", "kind", "size", "tags"} {
		t := types{datum.OID, datum.Name, datum.Char, integer, datum.TextArray}[i]
		fields = append(fields, Field[[]value]{Name: name, Type: t, Get: func(_ *Call, row []value) (value, error) { return row[i], nil }})
	}
	return NewTable("public", "item", func(*Call) ([][]value, error) { return rows, nil }, fields)
}()

func (h *testHost) Table(ctx context.Context, name sqlparse.Name) (*Table, error) {
	switch name.Name {
	case "item":
		return itemTable, nil
	case "many":
		return NewTable("public", "many", func(*Call) (rows []int, _ error) {
			for n := range h.manyRows {
				rows = append(rows, n+1)
			}
			return rows, nil
		}, []Field[int]{{Name: "n", Type: integer, Get: func(_ *Call, n int) (value, error) { return datum.NewInt(n), nil }}}), nil
	}
	_, err := h.ObjectID(ctx, datum.RegClass, name.String())
	return nil, err
}

var drawFunction = &Function{Name: "draw", Result: bigint, Volatile: true, Scalar: func(c *Call, _ []value) (value, error) {
	h := c.Host.(*testHost)
	h.drawn++
	return datum.NewInt(h.drawn), nil
}}

func (*testHost) Functions(name sqlparse.Name) ([]*Function, error) {
	if name.Name == "draw" {
		return []*Function{drawFunction}, nil
	}
	return nil, nil
}

func (h *testHost) plan(ctx context.Context, sql string, declared ...datum.Type) (*Query, error) {
	statements, err := sqlparse.Parse(sql)
	if e, ok := errors.AsType[*sqlparse.Error](err); ok {
		return nil, sqlerr.New(codes.Code(e.Code), "%s", e.Message).At(e.Offset)
	}
	if len(statements) == 1 {
		if s, ok := statements[0].(*sqlparse.Select); ok {
			return Plan(ctx, h, s, declared)
		}
	}
	return nil, sqlerr.Unsupported("this statement")
}

// each runs a query, calling visit for each row until it returns false.
func each(ctx context.Context, q *Query, args []value, visit func([]value) bool) error {
	cursor, err := q.Open(ctx, args)
	for more := err == nil; more; {
		var row []value
		row, err = cursor.Next(ctx)
		more = row != nil && visit(row)
	}
	return err
}

func codeOf(err error) codes.Code {
	if e, ok := errors.AsType[*sqlerr.Error](err); ok {
		return e.Code
	}
	return ""
}

// corpus returns the queries of a file under testdata, which has one a line.
func corpus(t testing.TB, name string) (queries []string) {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "--") {
			queries = append(queries, line)
		}
	}
	return queries
}
