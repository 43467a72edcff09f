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
	// A fixed POSIX offset, such as JST-9. Daylight saving rules are refused, since not every SDK can
	// apply them.
	posixOffset = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?)([01]?\d|2[0-3])(?::([0-5]\d))?$`)
)

// hostZone reads the time zone by the rules that every Fencepost client follows. [time.Local] will
// not do: it silently becomes UTC if the zone cannot be read, and this host would then make
// different run ids.
func hostZone() (*time.Location, error) {
	text, isSet := os.LookupEnv("TZ")
	source := fmt.Sprintf("TZ is %q, which", text)
	if !isSet {
		// A container with no zone file uses UTC, and Windows stores its zone elsewhere.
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
		// In POSIX, a positive offset is west of Greenwich.
		seconds := -(hours*60 + minutes) * 60
		if parts[1] == "-" {
			seconds = -seconds
		}
		return time.FixedZone(name, seconds), nil
	}
	// Only Go accepts this name, so refuse it as the other SDKs do.
	if name == "Local" {
		return nil, os.ErrNotExist
	}
	return time.LoadLocation(name)
}
