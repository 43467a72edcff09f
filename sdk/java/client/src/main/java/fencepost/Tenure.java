package fencepost;

import fencepost.FencepostException.LeaseLost;
import fencepost.FencepostException.NotFound;
import fencepost.FencepostException.Stale;
import fencepost.FencepostException.Unauthorized;
import fencepost.Lease.State;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;

/** What a holder may believe about its lease. It does no I/O: every answer comes from the clock. */
final class Tenure {
    record Loss(String reason, String why) {
        static final Loss UNANSWERED = new Loss("deadline", "no renewal was answered in time");
        static final Loss CAPPED = new Loss("max_hold", "it reached its policy's max_hold_seconds");

        static Loss onServer(String reason) {
            return new Loss(reason, "the server says that it ended (" + reason + ")");
        }

        /** Empty for an error that a retry could mend. */
        static Optional<Loss> of(FencepostException error) {
            if (error instanceof LeaseLost lost) {
                return Optional.of(onServer(lost.reason()));
            } else if (error instanceof Stale stale) {
                return Optional.of(onServer(stale.reason));
            } else if (error instanceof Unauthorized) {
                return Optional.of(new Loss("unauthorized", error.getMessage()));
            } else if (error instanceof NotFound) {
                return Optional.of(new Loss("not_found", error.getMessage()));
            }
            return Optional.empty();
        }

        /** The server knows of every other kind. */
        boolean isHoldersDecision() {
            return reason.equals(UNANSWERED.reason) || reason.equals(CAPPED.reason);
        }
    }

    final long ttl;
    /** Completed under this object's lock, so what follows it must run in another thread. */
    final CompletableFuture<Loss> lost = new CompletableFuture<>();

    private final long margin;
    private State state = State.HELD;
    private long deadline;
    private long renewAt;
    /** What the loss will be if time runs out. */
    private Loss pendingLoss = Loss.UNANSWERED;

    Tenure(long ttl, long margin, long deadline) {
        this.ttl = ttl;
        this.margin = margin;
        this.deadline = deadline;
        renewAt = nextRenewalAt();
    }

    /** Short enough that a renewal which is never answered leaves time for another. */
    static long attemptTimeout(long ttl) {
        return Math.min(Math.max(ttl / 6, 500), Transport.ATTEMPT_TIMEOUT);
    }

    /** Decided here and not by a timer, so that it is right at once after a pause. */
    synchronized State state() {
        if ((state == State.HELD || state == State.UNCERTAIN) && Clock.now() >= lossAt()) {
            state = State.LOST;
            lost.complete(pendingLoss);
        }
        return state;
    }

    boolean isRunning() {
        State now = state();
        return now == State.HELD || now == State.UNCERTAIN;
    }

    Optional<Loss> loss() {
        return state() == State.LOST ? Optional.of(lost.join()) : Optional.empty();
    }

    synchronized long deadline() {
        return deadline;
    }

    synchronized long lossAt() {
        return deadline - margin;
    }

    synchronized long renewAt() {
        return renewAt;
    }

    synchronized void renewed(Transport.Reply renewal) {
        if (isRunning()) {
            state = State.HELD;
            deadline = Math.max(deadline, renewal.deadline());
            boolean renewable = renewal.json().path("renewable").asBoolean();
            // A capped lease is still asked about, to hear of a revoke or a lifted cap.
            renewAt = renewable ? nextRenewalAt() : Clock.now() + ttl / 3;
            pendingLoss = renewable ? Loss.UNANSWERED : Loss.CAPPED;
        }
    }

    synchronized void markUncertain(RuntimeException error) {
        if (isRunning()) {
            state = State.UNCERTAIN;
            pendingLoss = new Loss(Loss.UNANSWERED.reason, "it could not be renewed in time: " + error.getMessage());
        }
    }

    synchronized void lose(Loss loss) {
        if (isRunning()) {
            state = State.LOST;
            lost.complete(loss);
        }
    }

    /** The work has stopped, so nothing that happens from now on is a loss. */
    synchronized void end() {
        if (isRunning()) {
            state = State.RELEASED;
        }
    }

    private long nextRenewalAt() {
        return deadline - ttl * 2 / 3 - ThreadLocalRandom.current().nextLong(ttl / 30);
    }
}
