package fencepost

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const systemZone = "/etc/localtime"

var (
	namesOfUTC = regexp.MustCompile(`(?i)^((Etc/)?(UTC|GMT))?$`)
	// A POSIX string, such as JST-9. Not every client could follow rules for daylight saving after it.
	posixOffset = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?)([01]?\d|2[0-3])(?::([0-5]\d))?$`)
)

// hostZone reads the zone by the rule that every Fencepost client follows. For one that it cannot
// read, [time.Local] is UTC, and this host would name other runs than the rest.
func hostZone() (*time.Location, error) {
	text, isSet := os.LookupEnv("TZ")
	source := fmt.Sprintf("TZ is %q, which", text)
	if !isSet {
		// A container with no zone keeps UTC, and Windows keeps its own elsewhere.
		if _, err := os.Lstat(systemZone); err != nil {
			return time.Local, nil
		}
		text, source = systemZone, systemZone
	}
	zone, err := readZone(strings.TrimPrefix(text, ":"))
	if err != nil {
		return nil, newError(ErrConfiguration, "cannot tell the local time: %s is not a time zone that can be read here; set TZ to a name such as Europe/London, and install tzdata or import time/tzdata", source)
	}
	return zone, nil
}

func readZone(text string) (*time.Location, error) {
	if !strings.HasPrefix(text, "/") {
		return namedZone(text)
	}
	data, err := os.ReadFile(text)
	if err == nil {
		return time.LoadLocationFromTZData(text, data)
	}
	// An image without tzdata may still have the link.
	target, _ := os.Readlink(text)
	if _, name, found := strings.Cut(target, "zoneinfo/"); found {
		return namedZone(name)
	}
	return nil, err
}

func namedZone(name string) (*time.Location, error) {
	if namesOfUTC.MatchString(name) {
		return time.UTC, nil
	}
	if parts := posixOffset.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi("0" + parts[3])
		// POSIX counts westwards.
		seconds := -(hours*60 + minutes) * 60
		if parts[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds), nil
	}
	// Only Go knows this name.
	if name == "Local" {
		return nil, os.ErrNotExist
	}
	return time.LoadLocation(name)
}
