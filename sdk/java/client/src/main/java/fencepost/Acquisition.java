package fencepost;

import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.Denied;
import fencepost.FencepostException.LeaseLost;
import fencepost.FencepostException.NotFound;
import fencepost.FencepostException.OutcomeUnknown;
import fencepost.FencepostException.QuotaExceeded;
import fencepost.FencepostException.RateLimited;
import java.lang.System.Logger.Level;
import java.util.Objects;

/** Gets one lease: through the queue, denials and outages, until the wait ends. */
final class Acquisition {
    /** The server allows 60 s, which is also where many proxies cut an idle request. */
    private static final long LONGEST_POLL = 55_000;
    /** How often a wait without limit asks while the units are spent. The plan may change at any time. */
    private static final long QUOTA_PAUSE = 10_000;

    private final Transport transport;
    private final String resource;
    private final LeaseOptions options;
    private final ObjectNode request;
    private final long waitEnds;
    private final boolean waitsForever;
    private boolean hasWarned;

    Acquisition(Transport transport, String resource, LeaseOptions options) {
        this.transport = transport;
        this.resource = Objects.requireNonNull(resource, "resource");
        this.options = options;
        request = options.request();
        waitEnds = Clock.now() + options.wait;
        waitsForever = options.wait == Clock.FOREVER;
    }

    /** Repeats one request id, which keeps its place in the queue. */
    Grant acquire() throws InterruptedException {
        Call call = Call.acquire(resource, request.deepCopy());
        long afterTimeout = Clock.now() + transport.timeout;
        long afterWait = Math.max(waitEnds + transport.timeout, afterTimeout);
        Retries retries = new Retries();
        boolean wasAnswered = false;
        while (true) {
            long poll = Math.min(Clock.until(waitEnds), LONGEST_POLL);
            call.fields().put("wait_seconds", Clock.seconds(poll));
            try {
                long timeout = Math.min(poll + Transport.ATTEMPT_TIMEOUT, Clock.until(afterWait + 1000));
                return new Grant(transport, transport.attempt(call, retries, timeout));
            } catch (FencepostException error) {
                if (error instanceof Denied && Clock.now() < waitEnds) {
                    Clock.sleepUntil(Math.min(Clock.now() + error.retryAfterMillis, waitEnds));
                } else if (error instanceof QuotaExceeded && waitsForever) {
                    warnOnce(error);
                    Clock.sleepUntil(Clock.now() + QUOTA_PAUSE);
                } else {
                    // The wait rides out an outage, which a wrong certificate is not.
                    boolean isHopeless = !wasAnswered && Node.isTlsFailure(error.getCause());
                    if (poll > 0 && error.isTransient() && !retries.movesOn && !(error instanceof RateLimited)) {
                        warnOnce(error);
                    }
                    pause(retries, error, isHopeless ? afterTimeout : afterWait);
                    continue;
                }
                retries = new Retries();
                wasAnswered = true;
            }
        }
    }

    /** Gives a grant that has time left for work to start, and keeps none after an error. */
    Grant acquireForWork() throws InterruptedException {
        long margin = options.margin();
        while (true) {
            Grant grant = null;
            try {
                grant = acquire();
                confirm(grant, margin);
                return grant;
            } catch (InterruptedException interruption) {
                giveBack(grant);
                throw interruption;
            } catch (FencepostException error) {
                giveBack(grant);
                if (!mayQueueAgain(error, grant != null)) {
                    throw error;
                }
            }
        }
    }

    /** Renews a grant that was slow to arrive. */
    private void confirm(Grant grant, long margin) throws InterruptedException {
        if (Clock.until(grant.deadline()) <= options.ttl * 2 / 3) {
            grant.renew(Json.object(), Tenure.attemptTimeout(options.ttl));
        }
        if (Clock.until(grant.deadline()) <= margin) {
            throw new LeaseLost(
                    grant + " has less time left than its margin: fit the TTL to the network's delay and the policy's "
                            + "max_hold_seconds",
                    "deadline");
        }
    }

    /** No work has started, so that is safe. A wait with no limit also outlasts a grant that was revoked. */
    private boolean mayQueueAgain(FencepostException error, boolean wasGranted) {
        if (error instanceof LeaseLost lost) {
            return lost.reason().equals("expired")
                    ? Clock.now() < waitEnds
                    : waitsForever && !lost.reason().equals("deadline");
        }
        return waitsForever && wasGranted && (error.isTransient() || error instanceof NotFound);
    }

    private void pause(Retries retries, FencepostException error, long giveUpAt) throws InterruptedException {
        try {
            retries.pause(error, giveUpAt);
        } catch (OutcomeUnknown unknown) {
            throw new OutcomeUnknown(
                    unknown.getMessage() + "; try again later: any lease that was granted will expire",
                    unknown.getCause());
        } catch (Denied denied) {
            if (options.wait == 0) {
                throw denied;
            }
            Denied ranOut =
                    new Denied("\"" + resource + "\" was not free when the wait ran out (" + denied.getMessage() + ")");
            ranOut.retryAfterMillis = denied.retryAfterMillis;
            throw ranOut;
        }
    }

    private void warnOnce(FencepostException error) {
        if (!hasWarned) {
            hasWarned = true;
            Background.LOG.log(Level.WARNING, "still trying to acquire \"" + resource + "\": " + error.getMessage());
        }
    }

    private static void giveBack(Grant unused) {
        try {
            if (unused != null) {
                unused.sendRelease(Json.object(), 0, 0);
            }
        } catch (FencepostException error) {
            // It will expire.
        }
    }
}
