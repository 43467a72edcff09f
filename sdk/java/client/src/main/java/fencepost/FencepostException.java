package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.Optional;

/** Any outcome but success. Each kind is a nested class, and none comes with a lease. */
@SuppressWarnings("serial")
public class FencepostException extends RuntimeException {
    /** Zero if no reply came. */
    int httpStatus;

    long retryAfterMillis;

    FencepostException(String message) {
        super(message);
    }

    FencepostException(String message, Throwable cause) {
        super(message, cause);
    }

    /** How long the server asks the caller to wait before it tries again, or zero. */
    public Duration retryAfter() {
        return Duration.ofMillis(retryAfterMillis);
    }

    /** Whether another attempt could succeed. A gateway that answers in the server's place may get its route back. */
    boolean isTransient() {
        return this instanceof OutcomeUnknown
                || this instanceof Unreachable
                || this instanceof RateLimited
                || this instanceof UnexpectedReply;
    }

    static FencepostException ofRefusal(String status, String message, JsonNode refusal) {
        String reason = refusal.path("reason").asText("expired");
        return switch (status) {
            case "DENIED" -> new Denied(message);
            case "COMPLETED" -> new Completed(message, refusal.path("receipt"));
            case "EXHAUSTED" -> new Exhausted(message, refusal.path("attempts").asInt());
            case "SUPERSEDED" ->
                new Superseded(message, refusal.path("superseded_by").asLong());
            case "CANCELLED" ->
                new Cancelled(message, refusal.path("cancel_reason").textValue());
            case "EXPIRED" -> new LeaseLost(message, reason);
            case "STALE" -> new Stale(message, reason, null);
            case "QUOTA_EXCEEDED" -> new QuotaExceeded(message);
            case "RATE_LIMITED" -> new RateLimited(message);
            case "CAPACITY_CONFLICT" -> new CapacityConflict(message);
            case "INVALID_REQUEST", "TOO_LARGE" ->
                new InvalidRequest(refusal.path("field").textValue(), message);
            case "UNAUTHORIZED" -> new Unauthorized(message + " (see FENCEPOST_API_KEY)");
            case "FORBIDDEN" -> new Forbidden(message);
            case "NOT_FOUND" -> new NotFound(message);
            default -> new FencepostException(status + ": " + message);
        };
    }

    /** Others hold the resource, or it is frozen, and any wait has run out. */
    public static final class Denied extends FencepostException {
        Denied(String message) {
            super(message);
        }
    }

    /** The work has been done already. */
    public static final class Completed extends FencepostException {
        private final JsonNode receipt;

        Completed(String message, JsonNode receipt) {
            super(message);
            this.receipt = receipt;
        }

        /** What was given to {@link Lease#complete(Object)}. */
        public Optional<Json> result() {
            return Json.of(receipt.path("result"));
        }
    }

    /** The work has used all its attempts, and is not completed. */
    public static final class Exhausted extends FencepostException {
        private final int attempts;

        Exhausted(String message, int attempts) {
            super(message);
            this.attempts = attempts;
        }

        public int attempts() {
            return attempts;
        }
    }

    /** A higher number waits for the resource, or has been granted it. */
    public static final class Superseded extends FencepostException {
        private final long supersededBy;

        Superseded(String message, long supersededBy) {
            super(message);
            this.supersededBy = supersededBy;
        }

        public long supersededBy() {
            return supersededBy;
        }
    }

    /** An admin ended the wait. */
    public static final class Cancelled extends FencepostException {
        private final String cancelReason;

        Cancelled(String message, String cancelReason) {
            super(message);
            this.cancelReason = cancelReason;
        }

        public Optional<String> cancelReason() {
            return Optional.ofNullable(cancelReason);
        }
    }

    /** The lease has ended, or can no longer be trusted. Stop the work. */
    public static final class LeaseLost extends FencepostException {
        private final String reason;

        LeaseLost(String message, String reason) {
            super(message);
            this.reason = reason;
        }

        /**
         * The server's {@code expired}, {@code released} or {@code revoked}, or the holder's {@code deadline}, {@code
         * max_hold}, {@code unauthorized} or {@code not_found}.
         */
        public String reason() {
            return reason;
        }
    }

    /** The token is of no live lease, or a guard has refused it. Do not retry. */
    public static final class Stale extends FencepostException {
        final String reason;

        Stale(String message, String reason, Throwable cause) {
            super(message, cause);
            this.reason = reason;
        }
    }

    /** The project has spent its units for the month. */
    public static final class QuotaExceeded extends FencepostException {
        QuotaExceeded(String message) {
            super(message);
        }
    }

    /** The call would have to wait for longer than it may take. */
    public static final class RateLimited extends FencepostException {
        RateLimited(String message) {
            super(message);
        }
    }

    /** The call got no answer, and may have taken effect. */
    public static final class OutcomeUnknown extends FencepostException {
        OutcomeUnknown(String message, Throwable cause) {
            super(message, cause);
        }
    }

    /** No connection could be made, so nothing was sent. */
    public static final class Unreachable extends FencepostException {
        Unreachable(String message, Throwable cause) {
            super(message, cause);
        }
    }

    /** The resource is in use, or pinned, with another capacity. */
    public static final class CapacityConflict extends FencepostException {
        CapacityConflict(String message) {
            super(message);
        }
    }

    /** A value is malformed, out of range or too large. */
    public static final class InvalidRequest extends FencepostException {
        private final String field;

        InvalidRequest(String field, String message) {
            super(message);
            this.field = field;
        }

        /** The value at fault, in the API's spelling. */
        public Optional<String> field() {
            return Optional.ofNullable(field);
        }
    }

    /** The API key is wrong, expired or revoked. */
    public static final class Unauthorized extends FencepostException {
        Unauthorized(String message) {
            super(message);
        }
    }

    /** The call is outside the key's role or prefix. */
    public static final class Forbidden extends FencepostException {
        Forbidden(String message) {
            super(message);
        }
    }

    /** The project has no such lease. */
    public static final class NotFound extends FencepostException {
        NotFound(String message) {
            super(message);
        }
    }

    /** Something other than Fencepost answered, or a gateway altered the call. */
    public static final class UnexpectedReply extends FencepostException {
        UnexpectedReply(String message) {
            super(message);
        }
    }

    /** The URL, the key, the proxy or the time zone is missing or malformed. */
    public static final class Misconfigured extends FencepostException {
        Misconfigured(String message) {
            super(message);
        }
    }
}
