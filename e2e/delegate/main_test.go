// Package delegate tests delegated sequences, their manager and status.
package delegate

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
