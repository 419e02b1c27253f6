package status

import (
	"context"
	"strings"

	"github.com/seqwire/seqwire/internal/database/catalog"
	"github.com/seqwire/seqwire/internal/database/findings"
)

// Installation is a database that `seqwire install` has prepared.
type Installation struct {
	Database string `json:"database"`
	Callback string `json:"callback"` // works, fails (at one host or more) or none
	IsCopy   bool   `json:"copy"`
}

// readInstallation adds an installation's problems to a database's facts, and returns
// what that database has drawn from this store.
func (s *survey) readInstallation(ctx context.Context, db *catalog.Catalog, facts *findings.Database) (drawn map[uint32]int64) {
	add := func(kind findings.Kind, text, advice string, command ...string) {
		facts.Installation = append(facts.Installation, findings.Problem{Kind: kind, Text: text, Advice: advice, Command: command})
	}
	in, err := db.Installation(ctx)
	if err != nil {
		add(findings.Unreadable, "its installation cannot be checked: "+findings.Cause(err), "run the command again")
	}
	if err != nil || in == nil {
		return nil
	}
	row := Installation{Database: db.Address, Callback: "none", IsCopy: in.IsCopy}
	if in.HasCallback {
		row.Callback = "works"
	}
	for _, problem := range in.Problems {
		row.Callback = "fails"
		add(findings.Callback, strings.TrimSpace(problem),
			"check that the database can reach that node; seqwire install renews the credential, and its --callback sets the address")
	}
	s.installations = append(s.installations, row)
	if in.IsCopy {
		add(findings.Copy, "it is a copy of the database that seqwire was installed in, and may draw from shared sequences but not move them",
			"to make it independent, run seqwire detach; after pg_upgrade, or for a new shard, ", "install")
	}
	switch in.Store {
	case "":
		add(findings.OldInstall, "it was installed by the first release, and so is tied to no store and may hold a user's password", "", "install")
	case s.StoreID:
	default:
		add(findings.WrongStore, "it was installed with another store than this seqwire's",
			"check the node's --store, --namespace and --data-dir; if the sequences were moved here on purpose, ", "install", "--new-store")
		return nil
	}
	return in.Drawn
}
