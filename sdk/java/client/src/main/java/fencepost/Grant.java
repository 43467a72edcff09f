package fencepost;

import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.LeaseLost;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** A lease that its caller renews and releases, or else it expires. {@link Client#hold} does both for you. */
public final class Grant extends BaseLease {
    private final AtomicLong deadline;
    /** Why it is over, once that is known. */
    private volatile String endReason;

    Grant(Transport transport, Transport.Reply reply) {
        super(transport, reply.json());
        deadline = new AtomicLong(reply.deadline());
    }

    /**
     * Makes the lease last at least this long from now, rounded up to whole seconds. It never shortens it.
     *
     * @return false if the lease has reached a policy's {@code max_hold_seconds}, and so may last less long
     * @throws LeaseLost if it has ended
     */
    public boolean renew(Duration ttl) throws InterruptedException {
        return renew(Json.object().put("ttl_seconds", LeaseOptions.ttlSeconds(ttl)), Transport.ATTEMPT_TIMEOUT);
    }

    /** {@link #release(Duration)}, with no minimum hold. */
    public boolean release() {
        return release(Duration.ZERO);
    }

    /**
     * Ends the lease, also in a thread that has been interrupted.
     *
     * @param minHold nobody is granted the slot until this long after the grant, rounded up to whole seconds
     * @return false if it had ended before
     */
    public boolean release(Duration minHold) {
        long minHoldSeconds = LeaseOptions.minHoldSeconds(minHold);
        endReason = "released";
        return sendRelease(Json.object(), minHoldSeconds, deadline.get()).isEmpty();
    }

    boolean renew(ObjectNode fields, long attemptTimeout) throws InterruptedException {
        try {
            Transport.Reply renewal =
                    transport.perform(Call.renew(leaseId(), fields), Clock.now() + transport.timeout, attemptTimeout);
            deadline.accumulateAndGet(renewal.deadline(), Math::max);
            return renewal.json().path("renewable").asBoolean();
        } catch (FencepostException error) {
            loseIfFinal(error);
            throw error;
        }
    }

    @Override
    long deadline() {
        return endReason == null ? deadline.get() : 0;
    }

    @Override
    void throwIfTooLate() {
        if (Clock.until(deadline()) == 0) {
            String reason = endReason == null ? "deadline" : endReason;
            throw new LeaseLost(this + " is over (" + reason + ")", reason);
        }
    }

    @Override
    void loseIfFinal(FencepostException error) {
        Tenure.Loss.of(error).ifPresent(loss -> endReason = loss.reason());
    }
}
