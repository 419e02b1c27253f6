package evidence

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/seqwire/seqwire/internal/testing/faultstore"
	"github.com/seqwire/seqwire/internal/testing/storeassert"
	"github.com/seqwire/seqwire/snowflake"
)

func TestLostCeilingIsRaisedOverTheTimeUsed(t *testing.T) {
	for name, end := range map[string]func(*machine){"clean stop": (*machine).stop, "crash": (*machine).crash} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				records, n := faultstore.New(), newMachine(t.TempDir(), "")
				storeassert.Is(t, n.start(records.Client(), 0), nil)
				n.stop()
				backup := records.Snapshot()
				storeassert.Is(t, n.start(records.Client(), 0), nil)
				time.Sleep(5 * time.Second)
				ids, err := n.draw(nil, 1)
				storeassert.Is(t, err, nil)
				last, err := n.Snowflakes.Layout().Decompose(ids[0])
				storeassert.Is(t, err, nil)
				end(n)

				records.Restore(backup)
				storeassert.Is(t, n.start(records.Client(), 0), nil)
				defer n.stop()
				_, err = n.draw(nil, 1)
				storeassert.Is(t, err, snowflake.ErrStoreRewound)
				workers, err := records.List(t.Context(), "snowflake/worker/")
				storeassert.Is(t, err, nil)
				var stored struct{ Ceiling time.Time }
				storeassert.Is(t, json.Unmarshal(workers[0].Value, &stored), nil)
				if len(workers) != 1 || stored.Ceiling.Before(last.Time) {
					t.Fatalf("an ID is of %s, and the first of %d workers is %s", last.Time, len(workers), workers[0].Value)
				}
			})
		})
	}
}
