package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;

/** What a holder knows of its lease, whether the client renews it ({@link Lease}) or the caller does ({@link Grant}). */
public abstract sealed class BaseLease permits Lease, Grant {
    /** How a lease shares its resource. */
    public enum Mode {
        EXCLUSIVE,
        SEMAPHORE,
        /** A reader's, who must not write. */
        SHARED
    }

    /**
     * The holder before this one.
     *
     * @param reason how its lease ended: {@code released}, {@code expired} or {@code revoked}
     * @param outcome {@code completed} or {@code failed}, if it said
     */
    public record Previous(long fencingToken, Optional<String> agentId, String reason, Optional<String> outcome) {}

    final Transport transport;
    final JsonNode grant;

    BaseLease(Transport transport, JsonNode grant) {
        this.transport = transport;
        this.grant = grant;
    }

    public String resource() {
        return grant.get("resource").asText();
    }

    /** A secret, with which any worker key can renew or release the lease. */
    public String leaseId() {
        return grant.get("lease_id").asText();
    }

    /** Above every earlier token of the resource. Send it with each guarded write. */
    public long fencingToken() {
        return Long.parseLong(grant.get("fencing_token").asText());
    }

    /** Tells a semaphore's holders apart, from 0. */
    public int slot() {
        return grant.path("slot").asInt();
    }

    public Mode mode() {
        return Mode.valueOf(grant.get("mode").asText().toUpperCase(Locale.ROOT));
    }

    /** In the server's spelling. Empty if the lease covers the whole resource. */
    public List<String> paths() {
        List<String> paths = new ArrayList<>();
        grant.path("paths").forEach(path -> paths.add(path.asText()));
        return paths;
    }

    public Optional<String> runId() {
        return text(grant.path("run_id"));
    }

    /** With {@link LeaseOptions#once}, which attempt at the work this is, from 1. Otherwise 0. */
    public int attempt() {
        return grant.path("attempt").asInt();
    }

    /** What an earlier holder last saved. */
    public Optional<Json> checkpoint() {
        return Json.of(grant.path("checkpoint").path("data"));
    }

    public Optional<Previous> previous() {
        return Optional.of(grant.path("previous"))
                .filter(JsonNode::isObject)
                .map(previous -> new Previous(
                        previous.path("fencing_token").asLong(),
                        text(previous.path("agent_id")),
                        previous.path("reason").asText(),
                        text(previous.path("outcome"))));
    }

    /** How long the last request of the acquire spent in the queue. */
    public Duration waited() {
        return Duration.ofMillis(grant.path("waited_ms").asLong());
    }

    /** The time to the deadline, which is never later than the server's expiry. */
    public Duration timeLeft() {
        return Duration.ofMillis(Clock.until(deadline()));
    }

    @Override
    public String toString() {
        return "the lease on \"" + resource() + "\" with token " + fencingToken();
    }

    abstract long deadline();

    /** Allows a last write or checkpoint in the margin between a loss and the deadline. */
    abstract void throwIfTooLate();

    /** Takes the error of a call about this lease. */
    abstract void loseIfFinal(FencepostException error);

    /** Returns the reason for which the lease had ended before, if it had. */
    Optional<String> sendRelease(ObjectNode fields, long minHoldSeconds, long deadline) {
        if (minHoldSeconds > 0) {
            fields.put("min_hold_seconds", minHoldSeconds);
        }
        Call release = Call.onLease("POST", leaseId(), "release", fields, "status");
        JsonNode reply = transport.performBefore(release, deadline).json();
        return reply.get("status").asText().equals("NOT_ACTIVE")
                ? Optional.of(reply.path("reason").asText("expired"))
                : Optional.empty();
    }

    private static Optional<String> text(JsonNode value) {
        return Optional.ofNullable(value.textValue());
    }
}
