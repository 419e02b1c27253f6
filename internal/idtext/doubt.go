package idtext

import (
	"strconv"
	"time"

	"github.com/seqwire/seqwire/snowflake"
)

// firstDailyYear is before any daily number that seqwire has issued.
const firstDailyYear = 2020

// Doubt says why a number is unlikely to be a snowflake of the layout, or
// returns "" if it may well be one.
func Doubt(layout snowflake.Layout, id int64, now time.Time) string {
	parts, err := layout.Decompose(id)
	if err != nil {
		return err.Error()
	}
	epoch := time.UnixMilli(layout.EpochMillis)
	switch {
	case isDaily(id, now):
		return "it starts with a date, as a daily number does"
	case parts.Time.Sub(epoch) < now.Sub(epoch)/1000:
		return "it is too small, and would date from the very start of the epoch"
	case parts.Time.After(now.Add(24 * time.Hour)):
		return "its time is in the future, so it may be scrambled, or have another layout or epoch"
	}
	return ""
}

// isDaily reports whether a number is a recent date as YYYYMMDD, and then 1 to 10 digits.
func isDaily(id int64, now time.Time) bool {
	const date = "20060102"
	digits := strconv.FormatInt(id, 10)
	if len(digits) <= len(date) || len(digits) > len(date)+10 {
		return false
	}
	day, err := time.Parse(date, digits[:len(date)])
	return err == nil && day.Year() >= firstDailyYear && day.Year() <= max(now.Year(), firstDailyYear)+10
}
