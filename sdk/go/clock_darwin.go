package fencepost

import (
	"encoding/binary"
	"syscall"
	"time"
)

// Some sandboxes hide the time of the boot.
var _, hasBootTime = bootTime()

// The system moves it whenever the wall clock is set.
func bootTime() (time.Time, bool) {
	timeval, err := syscall.Sysctl("kern.boottime")
	if err != nil || len(timeval) < 12 {
		return time.Time{}, false
	}
	seconds := binary.NativeEndian.Uint64([]byte(timeval))
	microseconds := binary.NativeEndian.Uint32([]byte(timeval[8:]))
	return time.Unix(int64(seconds), int64(microseconds)*1000), true
}

// The time package's monotonic clock stands still while a Mac sleeps. The system's CLOCK_MONOTONIC
// does not, but the standard library cannot read it. It is the wall clock less the time of the boot.
func now() instant {
	if !hasBootTime {
		return sinceProcessStart()
	}
	for {
		before, _ := bootTime()
		wall := time.Now()
		after, ok := bootTime()
		if !ok {
			// With a clock that has stopped, every lease would look safe for good.
			panic("fencepost: kern.boottime can no longer be read")
		}
		// Otherwise the wall clock was set between the readings.
		if before.Equal(after) {
			return instant(wall.Sub(after))
		}
	}
}
