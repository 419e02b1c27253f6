package kind

import "time"

// Reset says how often the counters of a keyed sequence start again.
type Reset string

// The values of the reset parameter.
const (
	Never       Reset = "never"
	EachYear    Reset = "year"
	EachQuarter Reset = "quarter"
	EachMonth   Reset = "month"
	EachWeek    Reset = "week"
	EachDay     Reset = "day"
)

// Day is a date written as the number YYYYMMDD.
type Day int32

// DayOf returns the date of t in t's own time zone. A year that a label cannot
// show in four digits gives a Day that is not Valid.
func DayOf(t time.Time) Day {
	year, month, day := t.Date()
	return Day(min(max(year, 0), 10000)*10000 + int(month)*100 + day)
}

// Valid reports whether the day is in the years 1000 to 9999.
func (d Day) Valid() bool { return d >= 1000_01_01 && d <= 9999_12_31 }

// Time returns the day's start in UTC.
func (d Day) Time() time.Time {
	return time.Date(int(d/10000), time.Month(d/100%100), int(d%100), 0, 0, 0, 0, time.UTC)
}

func (d Day) String() string { return d.Time().Format(time.DateOnly) }

// Today returns the date at an instant, in the sequence's time zone.
func (n Numbering) Today(now time.Time) Day { return DayOf(now.In(n.zone)) }

// Period returns a number that is the same for all days of one period, and
// greater for a later period. Stores hold these numbers.
func (n Numbering) Period(d Day) Day {
	switch n.reset {
	case EachYear:
		return Day(n.year(d) * 10000)
	case EachQuarter:
		return Day(n.year(d)*10000 + n.quarter(d)*100)
	case EachMonth:
		return d - d%100
	case EachWeek:
		_, week := d.Time().ISOWeek()
		return Day(n.year(d)*10000 + week)
	case EachDay:
		return d
	}
	return 0
}

// year returns the calendar year in which d's fiscal year began. With weekly
// periods it is the ISO year, so that no week has two.
func (n Numbering) year(d Day) int {
	switch {
	case n.reset == EachWeek:
		year, _ := d.Time().ISOWeek()
		return year
	case d%10000 < n.yearStarts:
		return int(d/10000) - 1
	}
	return int(d / 10000)
}

// yearEnd returns the calendar year in which d's fiscal year ends.
func (n Numbering) yearEnd(d Day) int {
	if n.yearStarts == firstOfJanuary {
		return n.year(d)
	}
	return n.year(d) + 1
}

// quarter returns the quarter of d's fiscal year, from 1 to 4.
func (n Numbering) quarter(d Day) int {
	months := int(d/100%100 - n.yearStarts/100)
	if d%100 < n.yearStarts%100 {
		months--
	}
	return (months+12)%12/3 + 1
}
