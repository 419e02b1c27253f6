package datum

import (
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zoneinfo

	"github.com/jeroenrinzema/psql-wire/codes"

	"github.com/seqwire/seqwire/internal/pgwire/sqlerr"
)

// Zone finds the time zone that a timestamp or AT TIME ZONE names.
func Zone(name string) (*time.Location, error) {
	switch strings.ToUpper(name) {
	case "UTC", "GMT", "Z", "ZULU":
		return time.UTC, nil
	}
	if location := NamedZone(name); location != nil {
		return location, nil
	}
	return nil, sqlerr.New(codes.InvalidParameterValue, `time zone "%s" not recognized`, name)
}

// maxZoneBytes is PostgreSQL's limit on the name of a time zone.
const maxZoneBytes = 255

var zoneWord = regexp.MustCompile(`[a-z]+`)

// NamedZone returns the zone with an IANA name, or nil. The database is
// sensitive to case and PostgreSQL is not, so it tries the usual spellings.
func NamedZone(name string) *time.Location {
	if name == "" || len(name) > maxZoneBytes || strings.EqualFold(name, "local") {
		return nil
	}
	titled := zoneWord.ReplaceAllStringFunc(strings.ToLower(name), func(word string) string {
		if word == "utc" || word == "gmt" || word == "us" {
			return strings.ToUpper(word)
		}
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, spelling := range []string{titled, name, strings.ToUpper(name)} {
		if location, err := time.LoadLocation(spelling); err == nil {
			return location
		}
	}
	return nil
}
