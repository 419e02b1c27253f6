package harness

import (
	"testing"

	"github.com/seqwire/seqwire/internal/testing/testenv"
)

var sharedPostgres18 = testenv.Shared(testenv.StartPostgres18, testenv.Options{})

// OnBothVersions runs a test on PostgreSQL 15 and 18, whose dblinks connect differently.
func OnBothVersions(t *testing.T, test func(t *testing.T, pg *testenv.Postgres)) {
	t.Helper()
	for name, server := range map[string]func(testing.TB) *testenv.Postgres{"default": SharedPostgres, "18": sharedPostgres18} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server(t))
		})
	}
}
