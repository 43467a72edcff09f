package fencepost

import (
	"context"
	"math"
	"time"
)

// An instant is a reading of a monotonic clock that, on Linux and macOS, runs while the system sleeps.
type instant time.Duration

const never instant = math.MaxInt64

// Go's timers stop while the system sleeps, so a long wait is cut into ticks that read the clock.
const tick = 250 * time.Millisecond

var processStart = time.Now()

func sinceProcessStart() instant { return instant(time.Since(processStart)) }

// add returns never instead of overflowing.
func (i instant) add(d time.Duration) instant {
	if i == never || d > 0 && i > never-instant(d) {
		return never
	}
	return i + instant(d)
}

// left is zero once the instant has passed.
func (i instant) left() time.Duration { return max(time.Duration(i-now()), 0) }

func sleepUntil(ctx context.Context, end instant) error {
	for ctx.Err() == nil && end.left() > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(min(end.left(), tick)):
		}
	}
	return contextError(ctx)
}

// wholeSeconds rounds away from zero, because a zero would be read as "use the default".
func wholeSeconds(d time.Duration) int64 {
	seconds := int64(d / time.Second)
	switch rest := d % time.Second; {
	case rest > 0:
		seconds++
	case rest < 0:
		seconds--
	}
	return seconds
}

// A countdown is embedded in each reply that has a deadline, and gives it TimeLeft and Deadline.
type countdown struct{ deadline instant }

// TimeLeft returns the time from now until the holder must have stopped, or zero if that has
// passed. It never reaches past the server's expiry, and on Linux and macOS it counts system sleep.
func (c countdown) TimeLeft() time.Duration { return c.deadline.left() }

// Deadline returns the end of TimeLeft, as for [context.WithDeadline]. A [time.Time] does not count
// system sleep, so do not keep it for long.
func (c countdown) Deadline() time.Time { return time.Now().Add(time.Duration(c.deadline - now())) }

func (c *countdown) start(sentAt instant, validForMS int64) {
	c.deadline = sentAt.add(time.Duration(validForMS) * time.Millisecond)
}
