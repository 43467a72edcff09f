package fencepost

import (
	"syscall"
	"unsafe"
)

// CLOCK_BOOTTIME counts system sleep. The time package's CLOCK_MONOTONIC does not.
const clockBoottime = 7

// Some sandboxes lack the clock.
var _, hasBoottime = boottime()

func boottime() (instant, bool) {
	var reading syscall.Timespec
	_, _, errno := syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockBoottime, uintptr(unsafe.Pointer(&reading)), 0)
	return instant(reading.Nano()), errno == 0
}

func now() instant {
	if !hasBoottime {
		return sinceProcessStart()
	}
	reading, ok := boottime()
	if !ok {
		// With a clock that has stopped, every lease would look safe for good.
		panic("fencepost: CLOCK_BOOTTIME can no longer be read")
	}
	return reading
}
