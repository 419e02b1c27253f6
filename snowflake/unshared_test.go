package snowflake

import (
	"errors"
	"slices"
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

func TestNewStoresTakeWorkersAtRandomAndKeepThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		taken := map[int]bool{}
		for range 20 {
			m := started(t, faultstore.New(), Config{Workers: 2})
			workers := m.Status().Workers
			taken[workers[0]] = true
			for _, stop := range []func(){m.mustClose, m.crash, m.mustClose} {
				stop()
				m.mustStart()
				if got := m.Status().Workers; !slices.Equal(got, workers) {
					t.Fatalf("workers %v became %v", workers, got)
				}
			}
			m.crash()
		}
		if len(taken) < 15 {
			t.Errorf("20 stores took only the workers %v", taken)
		}
	})
}

func TestACopiedStoreLeavesTheOriginalsWorker(t *testing.T) {
	for _, crashed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			m := started(t, faultstore.New(), Config{Layout: millisecondLayout(41, 0, 1, 12)})
			original, last := m.Status().Workers[0], m.next()
			if crashed {
				m.crash()
			} else {
				m.mustClose()
			}
			for _, m.cfg.Copied = range []bool{true, false} {
				pass(time.Second)
				m.mustStart()
				if last = m.nextAfter(last); m.parts(last).Worker == original {
					t.Errorf("the copy has worker %d too", original)
				}
				m.mustClose()
			}
		})
	}
}
