package fencepost;

import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.InvalidRequest;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Objects;
import java.util.UUID;
import java.util.function.Consumer;

/** What to ask for. Each method returns a changed copy, so one value can be kept and shared. */
public final class LeaseOptions {
    private static final Duration LONGEST = Duration.ofHours(24);

    private ObjectNode fields = Json.object();
    private Long margin;
    private String period;
    long ttl = 60_000;
    long wait;
    long minHoldSeconds;

    /** An exclusive lease with a TTL of a minute, and no wait. */
    public LeaseOptions() {}

    /** How long the lease outlives a process that dies: up to 24 hours, rounded up to whole seconds. */
    public LeaseOptions ttl(Duration ttl) {
        return with(copy -> copy.ttl = 1000 * ttlSeconds(ttl));
    }

    /** How long to queue. The wait also rides out a server that is down. */
    public LeaseOptions waitUpTo(Duration wait) {
        if (wait.isNegative()) {
            throw new InvalidRequest("wait_seconds", "the wait is " + wait + ": give zero or more");
        }
        return with(copy -> copy.wait = Clock.millis(wait));
    }

    /** Queues until the thread is interrupted. This also outlasts a spent quota. */
    public LeaseOptions waitForever() {
        return with(copy -> copy.wait = Clock.FOREVER);
    }

    /** Above 1, it makes the resource a semaphore. */
    public LeaseOptions capacity(int capacity) {
        return with(copy -> copy.fields.put("capacity", capacity));
    }

    public LeaseOptions mode(BaseLease.Mode mode) {
        return with(copy -> copy.fields.put("mode", mode.name()));
    }

    /** Limits the lease to these files or folders of the resource, and all below them. */
    public LeaseOptions paths(String... paths) {
        return with(copy -> Arrays.stream(paths).forEach(copy.fields.putArray("paths")::add));
    }

    /** Names a run of a recurring job. Each has its own checkpoint and completion. */
    public LeaseOptions runId(String runId) {
        return with(copy -> copy.fields.put("run_id", Objects.requireNonNull(runId, "runId")));
    }

    /** Never starts work that is completed. End the work with {@link Lease#complete()}, or it counts as failed. */
    public LeaseOptions once() {
        return with(copy -> copy.fields.put("unless_completed", true));
    }

    /**
     * {@link #once}, with a run id from this host's clock as the hold starts. The period is {@code minute}, {@code
     * hour}, {@code day}, {@code week} or {@code month}, or a part of a day such as {@code 15m} or {@code 6h}.
     */
    public LeaseOptions oncePer(String period) {
        return once().with(copy -> copy.period = Objects.requireNonNull(period, "period"));
    }

    /** With {@link #once}: gives up when the work has been tried this often. */
    public LeaseOptions maxAttempts(int attempts) {
        return with(copy -> copy.fields.put("max_attempts", attempts));
    }

    /** From -100 to 100. In the queue, higher goes first. It never disturbs a holder. */
    public LeaseOptions priority(int priority) {
        return with(copy -> copy.fields.put("priority", priority));
    }

    /** A number such as a build's. The caller gives way if a higher one waits for the resource, or was granted it. */
    public LeaseOptions supersede(long number) {
        return with(copy -> copy.fields.put("supersede", number));
    }

    /** Keeps everyone out until this long after the grant, however soon the work ends: up to 24 hours. */
    public LeaseOptions minHold(Duration minHold) {
        return with(copy -> copy.minHoldSeconds = minHoldSeconds(minHold));
    }

    /** The time that the work has to stop after a loss: a fifth of the TTL by default, and at most half. */
    public LeaseOptions margin(Duration margin) {
        return with(copy -> copy.margin = Clock.millis(margin));
    }

    /** A label that others see. */
    public LeaseOptions agentId(String agentId) {
        return with(copy -> copy.fields.put("agent_id", agentId));
    }

    /** Shown to others. It must be written as a JSON object of up to 1 KiB. */
    public LeaseOptions metadata(Object metadata) {
        return with(copy -> copy.fields.set("metadata", Json.encode("metadata", metadata)));
    }

    /** Kept with the lease. */
    public LeaseOptions processSessionId(UUID id) {
        return with(copy -> copy.fields.put("process_session_id", id.toString()));
    }

    static long ttlSeconds(Duration ttl) {
        if (ttl.isNegative() || ttl.isZero() || ttl.compareTo(LONGEST) > 0) {
            throw new InvalidRequest("ttl_seconds", "the TTL is " + ttl + ": give from 1 second to 24 hours");
        }
        return Clock.seconds(Clock.millis(ttl));
    }

    /** Checked here, since the server sees it only when the work is over. */
    static long minHoldSeconds(Duration minHold) {
        if (minHold.isNegative() || minHold.compareTo(LONGEST) > 0) {
            throw new InvalidRequest("min_hold_seconds", "the minimum hold is " + minHold + ": give up to 24 hours");
        }
        return Clock.seconds(Clock.millis(minHold));
    }

    boolean isOnce() {
        return fields.has("unless_completed");
    }

    boolean needsHold() {
        return isOnce() || margin != null || minHoldSeconds > 0;
    }

    long margin() {
        if (margin != null && (margin < 1 || margin > ttl / 2)) {
            throw new InvalidRequest(
                    "margin_seconds", "the margin must be above zero and at most half the TTL, to leave time to renew");
        }
        return margin == null ? ttl / 5 : margin;
    }

    /** The fields of the acquire. A run is named now, before a wait that may last into the next period. */
    ObjectNode request() {
        ObjectNode request = fields.deepCopy().put("ttl_seconds", ttl / 1000);
        if (period != null) {
            if (request.has("run_id")) {
                throw new InvalidRequest("once_per", "oncePer makes the run id: give only one of them");
            }
            request.put("run_id", Periods.runId(period, Instant.now(), System.getenv("TZ")));
        }
        boolean coversAll = !request.has("paths");
        for (var path : request.path("paths")) {
            coversAll |= path.asText().equals(".");
        }
        if (isOnce() && (!coversAll || request.path("mode").asText().equals("SHARED"))) {
            throw new InvalidRequest(
                    "once",
                    "a shared lease, or one on paths, cannot complete the whole name, so it cannot be held once: "
                            + "give the job a name of its own");
        }
        return request;
    }

    private LeaseOptions with(Consumer<LeaseOptions> change) {
        LeaseOptions copy = new LeaseOptions();
        copy.fields = fields.deepCopy();
        copy.margin = margin;
        copy.period = period;
        copy.ttl = ttl;
        copy.wait = wait;
        copy.minHoldSeconds = minHoldSeconds;
        change.accept(copy);
        return copy;
    }
}
