package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/seqwire/seqwire/internal/storekit"
	"github.com/seqwire/seqwire/internal/testing/testenv"
	"github.com/seqwire/seqwire/store/etcd"
)

func TestAnEtcdThatIsFillingUpIsReported(t *testing.T) {
	t.Parallel()
	const metric, warning = "seqwire_store_quota_used_ratio", "filling its quota"
	e := testenv.Start(t, testenv.StartEtcd, testenv.Options{Settings: map[string]string{"quota-backend-bytes": "8000000"}})
	early := startSite(t, "--store", e.URL())
	eventually(t, func() error {
		if early.scrape()[metric] == 0 {
			return errors.New("the quota has not been measured")
		}
		return nil
	})
	wantEqual(t, "an empty etcd draws a warning", strings.Contains(early.Log(), warning), false)

	filler, err := etcd.Open(t.Context(), e.URL(), etcd.Options{Namespace: "filler"})
	must(t, err)
	defer filler.Close()
	for i := 0; ; i++ {
		quota, err := storekit.QuotaOf(t.Context(), filler)
		must(t, err)
		wantEqual(t, "the quota", quota.LimitBytes, 8000000)
		if quota.Share() > 0.5 {
			break
		}
		_, err = filler.Create(t.Context(), fmt.Sprint(i), []byte(strings.Repeat("1", 100_000)))
		must(t, err)
	}
	late := startSite(t, "--store", e.URL())
	late.waitForLog(warning)
	wantText(t, late.Log(), "--auto-compaction-retention")
	wantEqual(t, metric+" is over a half", late.scrape()[metric] > 0.5, true)
}
