package fencepost

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const minutesPerDay = 24 * 60

var (
	periodSynonyms = map[string]string{
		"minute": "1m", "hour": "1h", "hourly": "1h", "daily": "day", "weekly": "week", "monthly": "month",
	}
	countedPeriod  = regexp.MustCompile(`^(\d{1,6})\s*([mhd])$`)
	capitalM       = regexp.MustCompile(`^(\d+)\s*M$`)
	minutesPerUnit = map[string]int{"m": 1, "h": 60, "d": minutesPerDay}
	namesOfUTC     = regexp.MustCompile(`^:?((Etc/)?(UTC|GMT)([+-]?0)?)?$`)
)

// RunIDFor returns the run id that [HoldOptions.OncePer] uses at a given time. It is the same as
// that of "fencepost run --once-per" and of the other SDKs.
//
// The period is "minute", "hour", "day", "week" or "month", or a part of a day such as "15m" or
// "6h". A day, week or month follows the calendar of the time's location. Shorter periods are in
// UTC, where no hour is skipped or repeated.
func RunIDFor(period string, at time.Time) (string, error) {
	period = strings.TrimSpace(period)
	if parts := capitalM.FindStringSubmatch(period); parts != nil {
		return "", invalid("once_per", "%q is not a period: M could mean minutes or months; write %sm for minutes, or month", period, parts[1])
	}
	name := strings.ToLower(period)
	name = cmp.Or(periodSynonyms[name], name)
	var id string
	switch name {
	case "day":
		id = at.Format(time.DateOnly)
	case "week":
		year, week := at.ISOWeek()
		id = fmt.Sprintf("%d-W%02d", year, week)
	case "month":
		id = at.Format("2006-01")
	default:
		return partOfDay(name, at.UTC())
	}
	// Go falls back on UTC in silence, and this host would then name other runs than the rest.
	zone := at.Location()
	if tz := os.Getenv("TZ"); zone == time.Local && zone != time.UTC && zone.String() == "UTC" && !namesOfUTC.MatchString(tz) {
		return "", newError(ErrConfiguration, "cannot tell the local date: TZ is %q, which is not a time zone on this host; correct it, or import time/tzdata", tz)
	}
	return id, nil
}

func partOfDay(period string, at time.Time) (string, error) {
	var minutes int
	if parts := countedPeriod.FindStringSubmatch(period); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		minutes = count * minutesPerUnit[parts[2]]
	}
	switch {
	case minutes == 0:
		return "", invalid("once_per", "%q is not a period: give minute, hour, day, week or month, or a part of a day such as 15m or 6h", period)
	case minutes >= minutesPerDay:
		return "", invalid("once_per", "%q is not a period: say day, week or month, which follow the local calendar", period)
	case minutesPerDay%minutes != 0:
		return "", invalid("once_per", "%q is not a period: it must divide a day evenly, as 15m and 6h do", period)
	}
	layout, count, unit := "2006-01-02T15:04", minutes, "m"
	if minutes%60 == 0 {
		layout, count, unit = "2006-01-02T15", minutes/60, "h"
	}
	id := at.Truncate(time.Duration(minutes)*time.Minute).Format(layout) + "Z"
	if count > 1 {
		id += fmt.Sprintf("/%d%s", count, unit)
	}
	return id, nil
}
