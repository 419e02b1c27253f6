// Package upgrade tests this code against earlier releases and what they stored.
package upgrade

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
