// Package clients tests real drivers, ORMs and database browsers.
package clients

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
