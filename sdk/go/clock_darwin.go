package fencepost

import (
	"encoding/binary"
	"syscall"
	"time"
)

// Some sandboxes hide the boot time.
var _, hasBootTime = bootTime()

// bootTime reads kern.boottime, which the system shifts whenever the wall clock is set.
func bootTime() (time.Time, bool) {
	timeval, err := syscall.Sysctl("kern.boottime")
	if err != nil || len(timeval) < 12 {
		return time.Time{}, false
	}
	seconds := binary.NativeEndian.Uint64([]byte(timeval))
	microseconds := binary.NativeEndian.Uint32([]byte(timeval[8:]))
	return time.Unix(int64(seconds), int64(microseconds)*1000), true
}

// now returns the wall clock minus the boot time, which equals the system's CLOCK_MONOTONIC and
// counts sleep. The standard library cannot read that clock, and the time package's own stops while
// a Mac sleeps.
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
		// If the boot times differ, the wall clock was set between the readings, so read again.
		if before.Equal(after) {
			return instant(wall.Sub(after))
		}
	}
}
