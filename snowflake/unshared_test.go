package snowflake

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
)

func TestASecondGeneratorWithoutSharedStopsTheFirst(t *testing.T) {
	for _, idle := range []time.Duration{0, 2 * idleAfter} {
		synctest.Test(t, func(t *testing.T) {
			s := faultstore.New()
			first := started(t, s, Config{})
			last := first.next()
			time.Sleep(idle)
			second := started(t, s, Config{})
			for range 3 {
				last = second.nextAfter(last)
				time.Sleep(2 * shortLead)
				if _, err := first.Next(t.Context()); !errors.Is(err, ErrNotShared) || !strings.Contains(err.Error(), "Config.Shared") {
					t.Fatalf("after %v idle, got %v", idle, err)
				}
			}
		})
	}
}
