// Package proxy tests a node in front of PostgreSQL.
package proxy

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
