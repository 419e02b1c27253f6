package status

import (
	"context"
	"fmt"
	"strings"

	"github.com/seqwire/seqwire/internal/admin/sqlclient"
	"github.com/seqwire/seqwire/internal/database/catalog"
)

// Installation is a database that `seqwire install` has prepared.
type Installation struct {
	Database string   `json:"database"`
	Callback Callback `json:"callback"`
	IsCopy   bool     `json:"copy"`
}

// Callback says whether a database can fetch IDs from seqwire.
type Callback string

// What a trial of the callback can show.
const (
	CallbackWorks Callback = "works"
	CallbackFails Callback = "fails" // at one host or more
	NoCallback    Callback = "none"  // it was installed without dblink
)

// checkInstallation reports on a database that has one, and returns what that
// database has drawn from this store.
func (r *Report) checkInstallation(ctx context.Context, opts Options, db *catalog.Catalog) (drawn map[uint32]int64) {
	find := func(kind Kind, remedy, problem string) {
		r.Findings = append(r.Findings, Finding{kind, db.Address, "", problem, remedy})
	}
	in, err := db.Installation(ctx)
	var store string
	if err == nil && in != nil {
		err = opts.Seqwire.With(ctx, func(c *sqlclient.Client) (err error) {
			store, err = c.StoreID(ctx)
			return err
		})
	}
	if err != nil {
		find(Unreadable, "run the command again", "its installation cannot be checked: "+err.Error())
	}
	if err != nil || in == nil {
		return nil
	}

	row := Installation{Database: db.Address, Callback: NoCallback, IsCopy: in.IsCopy}
	if in.HasCallback {
		row.Callback = CallbackWorks
	}
	for _, problem := range in.Problems {
		row.Callback = CallbackFails
		find(CallbackBroken, "check that the database can reach that node; seqwire install renews the credential, and its --callback sets the address",
			strings.TrimSpace(problem))
	}
	r.Installations = append(r.Installations, row)

	install := fmt.Sprintf("run seqwire install %s --admin-url %s", shellWord(db.PublicURL), shellWord(opts.SeqwireURL))
	if in.IsCopy {
		find(Copy, "to make it independent, run seqwire detach; after pg_upgrade, or for a new shard, "+install,
			"it is a copy of the database that seqwire was installed in, and may draw from shared sequences but not move them")
	}
	switch in.Store {
	case "":
		find(OldInstall, install, "it was installed by the first release, and so is tied to no store and may hold a user's password")
	case store:
	default:
		find(WrongStore, "check the node's --store, --namespace and --data-dir; if the sequences were moved here on purpose, "+install+" --new-store",
			"it was installed with another store than this seqwire's")
		return nil
	}
	return in.Drawn
}
