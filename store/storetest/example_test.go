package storetest_test

import (
	"testing"

	"github.com/seqwire/seqwire/store"
	"github.com/seqwire/seqwire/store/memory"
	"github.com/seqwire/seqwire/store/storetest"
)

// A back end's own test calls Run, and opens a new, empty store for each case.
func ExampleRun() {
	testContract := func(t *testing.T) {
		storetest.Run(t, func(*testing.T) (a, b store.Store) {
			s := memory.New()
			return s, s // a back end with a server returns two connections to it
		})
	}
	_ = testContract // in a real package this is func TestContract
}
