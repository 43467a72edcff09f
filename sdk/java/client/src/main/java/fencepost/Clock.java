package fencepost;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.LongSupplier;

/** A monotonic clock in milliseconds that, unlike {@link System#nanoTime}, runs while the system sleeps. */
final class Clock {
    /** Beyond any real time, and small enough to add to. */
    static final long FOREVER = Long.MAX_VALUE / 4;
    /** Timers stop while the system sleeps, so a long wait is cut into ticks that read the clock. */
    static final long TICK = 250;

    private static final long SHORTEST_SLEEP = 50;
    private static final Path UPTIME = Path.of("/proc/uptime");
    private static final long START = System.nanoTime();
    private static final Clock SYSTEM = new Clock(
            () -> (System.nanoTime() - START) / 1_000_000,
            System::currentTimeMillis,
            // With no uptime, a step of the wall clock passes for a sleep. That can only end a lease early.
            Files.isReadable(UPTIME) ? Clock::uptime : System::currentTimeMillis);

    private final LongSupplier awake;
    private final LongSupplier wall;
    private final LongSupplier uptime;
    private long uptimeOffset;
    private volatile long wallOffset;
    private volatile long slept;

    Clock(LongSupplier awake, LongSupplier wall, LongSupplier uptime) {
        this.awake = awake;
        this.wall = wall;
        this.uptime = uptime;
        wallOffset = wall.getAsLong() - awake.getAsLong();
        uptimeOffset = readUptimeOffset();
    }

    static long now() {
        return SYSTEM.read();
    }

    static long until(long time) {
        return Math.max(time - now(), 0);
    }

    static void sleepUntil(long time) throws InterruptedException {
        do {
            Thread.sleep(Math.min(until(time), TICK));
        } while (now() < time);
    }

    /** Rounded up, and at most {@link #FOREVER}. */
    static long millis(Duration duration) {
        return duration.getSeconds() >= FOREVER / 1000
                ? FOREVER
                : duration.plusNanos(999_999).toMillis();
    }

    /** Rounded up. */
    static long seconds(long millis) {
        return (millis + 999) / 1000;
    }

    long read() {
        long reading = awake.getAsLong();
        // Reading the uptime is slow. A sleep also moves the wall clock, so it is read only then.
        long offset = wall.getAsLong() - reading;
        if (Math.abs(offset - wallOffset) > SHORTEST_SLEEP) {
            measureSleep(offset);
        }
        return reading + slept;
    }

    private synchronized void measureSleep(long newWallOffset) {
        long offset = readUptimeOffset();
        if (offset - uptimeOffset > SHORTEST_SLEEP) {
            slept += offset - uptimeOffset;
        }
        uptimeOffset = offset;
        wallOffset = newWallOffset;
    }

    /** Reads again if the thread was paused between the two clocks, since that would pass for a sleep. */
    private long readUptimeOffset() {
        for (int tries = 1; ; tries++) {
            long before = awake.getAsLong();
            long offset = uptime.getAsLong() - before;
            if (awake.getAsLong() - before < SHORTEST_SLEEP / 2 || tries == 10) {
                return offset;
            }
        }
    }

    private static long uptime() {
        // Not a channel, which fails in a thread that has been interrupted.
        try (InputStream file = new FileInputStream(UPTIME.toFile())) {
            String seconds = new String(file.readAllBytes(), StandardCharsets.US_ASCII).split(" ")[0];
            return (long) (Double.parseDouble(seconds) * 1000);
        } catch (IOException error) {
            // With a clock that may have stood still, no lease can be called safe.
            throw new FencepostException("cannot read " + UPTIME + ", to tell whether the system has slept", error);
        }
    }
}
