package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/seqwire/seqwire/e2e/harness"
)

// A node with many sequences reads each counter when it is first used. Every kind of
// first use must see the counter as it is in the store.
func TestFirstUseReadsTheCounter(t *testing.T) {
	t.Parallel()
	store := SharedPostgres(t).NewDatabase(t)
	first := Connect(t, StartNode(t, "--store", store).URL())
	var script strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&script, "CREATE SEQUENCE s%d AS integer INCREMENT 5 START %[1]d MINVALUE 0;", i)
	}
	MustExec(t, first, script.String())
	site := StartSite(t, "--store", store)
	second := Connect(t, site.URL())

	MustExec(t, first, "SELECT setval('s1100', 7000); ALTER SEQUENCE s1101 INCREMENT 9; ALTER SEQUENCE s1102 RENAME TO renamed; DROP SEQUENCE s1103")
	WantEqual(t, "after another node's setval", Value[int64](t, second, "SELECT nextval('s1100')"), 7005)
	WantEqual(t, "a lookup", Value[int64](t, second, "SELECT increment_by FROM pg_sequences WHERE sequencename = 's1101'"), 9)
	WantEqual(t, "a new name", Value[int64](t, second, "SELECT nextval('renamed')"), 1102)
	WantError(t, second, "42P01", "SELECT nextval('s1103')")
	WantEqual(t, "by OID", Value[int64](t, second, "SELECT seqstart FROM pg_sequence WHERE seqrelid = 's1104'::regclass"), 1104)
	WantError(t, second, "22023", "ALTER SEQUENCE s1105 MAXVALUE 3000000000")
	WantText(t, site.Get("/api/segment/get/s1106", http.StatusOK), "1106")
	WantText(t, site.Get("/api/status?q=s1107", http.StatusOK), `"s1107"`, `"used":5.15`)
	WantEqual(t, "a listing", Value[int64](t, second, "SELECT count(*) FROM pg_sequences WHERE data_type = 'integer'::regtype"), 1199)
}
