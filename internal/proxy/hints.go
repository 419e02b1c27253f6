package proxy

import (
	"cmp"
	"strings"

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/proxy/rewrite"
	"github.com/seqwire/seqwire/internal/sequence/acl"
	"github.com/seqwire/seqwire/internal/sequence/registry"
	"github.com/seqwire/seqwire/sqlparse"
)

const installHint = `Run "seqwire install" on this database.`

// Hint implements pipeline.Observer. It names the remedy for errors that come of a missing
// install or handle. The names that it looks for are the same in every language of upstream's.
func (s *session) Hint(code, message string) string {
	_, quoted, _ := strings.Cut(message, `"`)
	quoted, _, _ = strings.Cut(quoted, `"`)
	switch codes.Code(code) {
	case codes.UndefinedFunction:
		if strings.Contains(message, "snowflake_id()") || strings.Contains(message, "seqwire.create_sequence(") {
			return installHint
		}
	case codes.UndefinedObject:
		if quoted == rewrite.StandInSetting {
			return installHint
		}
	case codes.InvalidSchemaName:
		if quoted == "seqwire" {
			return installHint
		}
	case codes.UndefinedTable:
		name, _ := rewrite.ParseName(quoted)
		seq := s.proxy.cfg.Registry.Find(registry.Name{Schema: cmp.Or(name.Schema, "public"), Name: name.Name})
		if seq != nil && seq.MayDraw(acl.Public) {
			return `seqwire has a sequence of this name. To use it here, run "seqwire install" on this database, and then SELECT seqwire.create_sequence(` +
				sqlparse.QuoteLiteral(name.String()) + ")."
		}
	}
	return ""
}
