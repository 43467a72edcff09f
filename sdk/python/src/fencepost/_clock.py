"""A monotonic clock that keeps counting while the machine sleeps, as the server's does."""

import sys
import time

if sys.platform == "linux":

    def now() -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

elif sys.platform == "darwin":

    def now() -> float:
        return time.clock_gettime(time.CLOCK_MONOTONIC)

else:

    def now() -> float:
        return time.monotonic()


# Timers stop while the machine sleeps, so a long wait is cut into pieces that each read the clock.
TICK_SECONDS = 0.25
