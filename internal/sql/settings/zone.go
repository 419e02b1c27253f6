package settings

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/seqwire/seqwire/internal/sql/datum"
)

// maxOffsetHours is the widest offset PostgreSQL takes.
const maxOffsetHours = 167

var (
	posixZone    = regexp.MustCompile(`^(?:<[^>]*>|[A-Za-z]*)([+-]?\d{1,3}(?::\d\d){0,2})$`)
	intervalZone = regexp.MustCompile(`(?i)^interval\s*'([+-]?\d{1,3}(?::\d\d){0,2})'`)
)

func parseZone(name, text, _ string) (string, error) {
	location := findZone(text)
	if location == nil {
		return "", invalid(name, text)
	}
	return location.String(), nil
}

// findZone reads a value of TimeZone, and names the result as SHOW prints it.
// Numbers and intervals count hours east of Greenwich; POSIX forms count west.
func findZone(text string) *time.Location {
	if hours, err := strconv.ParseFloat(text, 64); err == nil {
		if math.IsNaN(hours) || math.Abs(hours) > maxOffsetHours {
			return nil
		}
		return offsetZone(int(hours * 3600))
	}
	if m := intervalZone.FindStringSubmatch(text); m != nil && inRange(m[1]) {
		return offsetZone(seconds(m[1]))
	}
	if location := datum.NamedZone(text); location != nil {
		return location
	}
	if m := posixZone.FindStringSubmatch(text); m != nil && inRange(m[1]) {
		return time.FixedZone(strings.ToUpper(text), -seconds(m[1]))
	}
	return nil
}

func inRange(offset string) bool {
	return seconds(strings.TrimPrefix(offset, "-"))/3600 <= maxOffsetHours
}

// seconds reads [+-]h[:mm[:ss]], which a pattern has already matched.
func seconds(offset string) int {
	total, size := 0, 3600
	for part := range strings.SplitSeq(strings.TrimLeft(offset, "+-"), ":") {
		n, _ := strconv.Atoi(part)
		total, size = total+n*size, size/60
	}
	if offset[0] == '-' {
		return -total
	}
	return total
}

func offsetZone(east int) *time.Location {
	sign, opposite, n := "+", "-", east
	if east < 0 {
		sign, opposite, n = "-", "+", -east
	}
	clock := fmt.Sprintf("%02d:%02d:%02d", n/3600, n/60%60, n%60)
	clock = strings.TrimSuffix(strings.TrimSuffix(clock, ":00"), ":00")
	return time.FixedZone("<"+sign+clock+">"+opposite+clock, east)
}
