package fencepost

import (
	"cmp"
	"fmt"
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
)

// RunIDFor returns the run id that [HoldOptions.OncePer] uses at a given time. It is the same as
// that of "fencepost run --once-per" and of the other SDKs.
//
// The period is "minute", "hour", "day", "week" or "month", or a part of a day such as "15m" or
// "6h". A period longer than an hour follows the time's location, as cron does. For [time.Local], a
// zone that cannot be read is an [ErrConfiguration].
func RunIDFor(period string, at time.Time) (string, error) {
	period = strings.TrimSpace(period)
	if parts := capitalM.FindStringSubmatch(period); parts != nil {
		return "", invalid("once_per", "%q is not a period: M could mean minutes or months; write %sm for minutes, or month", period, parts[1])
	}
	name := strings.ToLower(period)
	name = cmp.Or(periodSynonyms[name], name)
	minutes := minutesPerDay
	var err error
	if name != "day" && name != "week" && name != "month" {
		if minutes, err = minutesIn(name); err != nil {
			return "", err
		}
	}
	zone := at.Location()
	if minutes <= 60 {
		// Short periods use UTC, so that the hour that repeats when daylight saving ends gets its own
		// ids.
		zone = time.UTC
	} else if zone == time.Local && zone != time.UTC {
		if zone, err = hostZone(); err != nil {
			return "", err
		}
	}
	switch at = at.In(zone); name {
	case "day":
		return at.Format(time.DateOnly), nil
	case "week":
		year, week := at.ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week), nil
	case "month":
		return at.Format("2006-01"), nil
	}
	return partOfDay(minutes, at), nil
}

func minutesIn(period string) (int, error) {
	var minutes int
	if parts := countedPeriod.FindStringSubmatch(period); parts != nil {
		count, _ := strconv.Atoi(parts[1])
		minutes = count * minutesPerUnit[parts[2]]
	}
	switch {
	case minutes == 0:
		return 0, invalid("once_per", "%q is not a period: give minute, hour, day, week or month, or a part of a day such as 15m or 6h", period)
	case minutes >= minutesPerDay:
		return 0, invalid("once_per", "%q is not a period: say day, week or month, which follow the local calendar", period)
	case minutesPerDay%minutes != 0:
		return 0, invalid("once_per", "%q is not a period: it must divide a day evenly, as 15m and 6h do", period)
	}
	return minutes, nil
}

func partOfDay(minutes int, at time.Time) string {
	offsetAt := func(moment time.Time) time.Duration {
		_, seconds := moment.In(at.Location()).Zone()
		return time.Duration(seconds) * time.Second
	}
	onTheClock := at.UTC().Add(offsetAt(at)).Truncate(time.Duration(minutes) * time.Minute)
	// If daylight saving skips or repeats the start time, use the offset from before the change.
	fits := func(offset time.Duration) bool { return offsetAt(onTheClock.Add(-offset)) == offset }
	offset := offsetAt(onTheClock.Add(-24 * time.Hour))
	if !fits(offset) && fits(offsetAt(at)) {
		offset = offsetAt(at)
	}
	start := onTheClock.Add(-offset)

	layout, count, unit := "2006-01-02T15:04", minutes, "m"
	if minutes%60 == 0 {
		count, unit = minutes/60, "h"
		if start.Minute() == 0 {
			layout = "2006-01-02T15"
		}
	}
	id := start.Format(layout) + "Z"
	if count > 1 {
		id += fmt.Sprintf("/%d%s", count, unit)
	}
	return id
}
