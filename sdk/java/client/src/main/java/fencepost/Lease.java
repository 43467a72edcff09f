package fencepost;

import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.InvalidRequest;
import fencepost.FencepostException.LeaseLost;
import fencepost.Tenure.Loss;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * A lease that the client renews until it is closed. Use it in a try-with-resources statement, and stop any threads
 * that work under it before that ends. It is safe to share between threads.
 */
public final class Lease extends BaseLease implements AutoCloseable {
    /** What a holder may believe. The last two are final. */
    public enum State {
        /** Go on. */
        HELD,
        /** A renewal has failed: start nothing new until one succeeds. */
        UNCERTAIN,
        /** Stop. */
        LOST,
        RELEASED
    }

    final Tenure tenure;
    private final Scheduler scheduler;
    private final LeaseOptions options;
    private final AtomicBoolean closed = new AtomicBoolean();
    /** Admits one change at a time, so that STALE can only mean that the lease has ended. */
    private final Lock changing = new ReentrantLock();

    private int sequence;

    Lease(Grant granted, LeaseOptions options, Scheduler scheduler) {
        super(granted.transport, granted.grant);
        this.tenure = new Tenure(options.ttl, options.margin(), granted.deadline());
        this.options = options;
        this.scheduler = scheduler;
    }

    /** Worked out from the clock, so it is right at once after a pause. */
    public State state() {
        return tenure.state();
    }

    /** Whether to start more work: false from a failed renewal until one succeeds, and for good after a loss. */
    public boolean isSafe() {
        return state() == State.HELD;
    }

    /**
     * Call it before each piece of work. It returns at once, unless renewals are failing.
     *
     * @throws LeaseLost if the lease is over
     */
    public void awaitSafe() throws InterruptedException {
        while (!isSafe()) {
            if (!tenure.isRunning()) {
                throw over();
            }
            awaitLoss(Duration.ofMillis(25));
        }
    }

    /** A sleep that ends early on a loss. Returns whether the lease is lost. */
    public boolean awaitLoss(Duration timeout) throws InterruptedException {
        try {
            tenure.lost.get(state() == State.LOST ? 0 : Clock.millis(timeout), TimeUnit.MILLISECONDS);
            return true;
        } catch (TimeoutException | ExecutionException notSignalled) {
            return state() == State.LOST;
        }
    }

    /**
     * Calls {@code action} once, in another thread, when the lease is lost, or now if it has been. The work then has
     * the {@linkplain LeaseOptions#margin margin} to stop in, before anyone else can be granted.
     */
    public void onLost(Consumer<LeaseLost> action) {
        tenure.lost.thenRunAsync(
                () -> {
                    try {
                        action.accept(over());
                    } catch (RuntimeException error) {
                        Background.LOG.log(Level.ERROR, "onLost failed for " + this, error);
                    }
                },
                Background.THREADS);
    }

    /**
     * Saves up to 32 KiB of JSON for a successor to resume from. You can save a last one in the margin after a loss.
     *
     * @throws LeaseLost if the lease has ended
     */
    public void saveCheckpoint(Object data) throws InterruptedException {
        changeCheckpoint("PUT", Json.object().set("data", Json.encode("data", data)));
    }

    /**
     * Lets the next holder start afresh.
     *
     * @throws LeaseLost if the lease has ended
     */
    public void dropCheckpoint() throws InterruptedException {
        changeCheckpoint("DELETE", Json.object());
    }

    /** {@link #complete(Object)}, with no result. */
    public void complete() {
        complete(null);
    }

    /**
     * Records the work as done, and releases the lease. A result that cannot be stored is left out, and the call then
     * throws {@link InvalidRequest}, with the work recorded.
     *
     * @param result up to 32 KiB of JSON, which later callers get with {@link FencepostException.Completed}
     * @throws LeaseLost if the lease was lost or is closed, in which case nothing is recorded
     * @throws FencepostException.OutcomeUnknown if no answer came
     */
    public void complete(Object result) {
        if (!stopRenewing()) {
            throw over();
        }
        throwIfLost();
        Optional<String> ended;
        try {
            ObjectNode fields = Json.object().put("outcome", "completed");
            ended = release(result == null ? fields : fields.set("result", Json.encode("result", result)));
        } catch (InvalidRequest badResult) {
            // The job is done all the same, and must not run again.
            throwIfEnded(release(Json.object().put("outcome", "completed")));
            throw badResult;
        }
        throwIfEnded(ended);
    }

    /**
     * Records the work as failed, and releases the lease. Only the error's class is sent, since its message may hold a
     * secret. This throws nothing, so it cannot hide the error in a catch block.
     */
    public void fail(Throwable error) {
        if (stopRenewing()) {
            try {
                throwIfLost();
                releaseOrWarn(failure(error.getClass().getSimpleName()));
            } catch (LeaseLost lost) {
                if (!(error instanceof LeaseLost)) {
                    error.addSuppressed(lost);
                }
            }
        }
    }

    /**
     * Releases the lease, unless {@link #complete} or {@link #fail} has. With {@link LeaseOptions#once}, the work is
     * recorded as failed. A release that gets no answer is only logged, and the lease expires.
     *
     * @throws LeaseLost if the lease was lost before the work ended
     */
    @Override
    public void close() {
        if (stopRenewing()) {
            throwIfLost();
            releaseOrWarn(options.isOnce() ? failure("not completed") : Json.object());
            if (options.isOnce()) {
                Background.LOG.log(Level.WARNING, this + " was closed with no complete(), so its work can run again");
            }
        }
    }

    @Override
    long deadline() {
        return closed.get() ? 0 : tenure.deadline();
    }

    @Override
    void throwIfTooLate() {
        if (Clock.until(deadline()) == 0) {
            throw over();
        }
    }

    @Override
    void loseIfFinal(FencepostException error) {
        Loss.of(error).ifPresent(tenure::lose);
    }

    /** Each call is numbered, so that one delayed in the network cannot undo a later one. */
    private void changeCheckpoint(String method, ObjectNode fields) throws InterruptedException {
        changing.lockInterruptibly();
        try {
            throwIfTooLate();
            Call call = Call.onLease(method, leaseId(), "checkpoint", fields.put("sequence", ++sequence), "status");
            transport.perform(call, Math.min(Clock.now() + transport.timeout, deadline()), Transport.ATTEMPT_TIMEOUT);
        } catch (FencepostException error) {
            loseIfFinal(error);
            throw state() == State.LOST ? over() : error;
        } finally {
            changing.unlock();
        }
    }

    /** False if it was stopped before. */
    private boolean stopRenewing() {
        tenure.end();
        scheduler.remove(this);
        return !closed.getAndSet(true);
    }

    /** The release is sent after a loss too. It frees a revoked lease's slot, and shows work that ran late. */
    private void throwIfLost() {
        Optional<Loss> loss = tenure.loss();
        if (loss.isPresent()) {
            LeaseLost lost = over();
            try {
                release(loss.get().isHoldersDecision() ? failure("lease lost: " + lost.reason()) : Json.object());
            } catch (FencepostException unreleased) {
                lost.addSuppressed(unreleased);
            }
            throw lost;
        }
    }

    private void releaseOrWarn(ObjectNode fields) {
        Optional<String> ended = Optional.empty();
        try {
            ended = release(fields);
        } catch (FencepostException error) {
            Background.LOG.log(Level.WARNING, this + " could not be released, and may be left to expire: " + error);
        }
        throwIfEnded(ended);
    }

    private Optional<String> release(ObjectNode fields) {
        return sendRelease(fields, options.minHoldSeconds, tenure.deadline());
    }

    private void throwIfEnded(Optional<String> reason) {
        if (reason.isPresent()) {
            throw new LeaseLost(this + " had ended before the work did (" + reason.get() + ")", reason.get());
        }
    }

    /** A new one each time: try-with-resources cannot add an exception to itself. */
    private LeaseLost over() {
        return tenure.loss()
                .map(loss -> new LeaseLost(this + " is lost: " + loss.why(), loss.reason()))
                .orElseGet(() -> new LeaseLost(this + " has been released", "released"));
    }

    private static ObjectNode failure(String error) {
        ObjectNode fields = Json.object().put("outcome", "failed");
        fields.putObject("result").put("error", error);
        return fields;
    }
}
