// Package standalone tests one node on its embedded store.
package standalone

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
