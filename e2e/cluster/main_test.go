// Package cluster tests several nodes on a shared store, and their recovery.
package cluster

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
