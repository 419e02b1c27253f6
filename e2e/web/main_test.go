// Package web tests the HTTP routes, the metrics and the status page.
package web

import (
	"testing"

	"github.com/seqwire/seqwire/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
