// Package installed tests what install, adopt, release and detach do in a database.
package installed

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
