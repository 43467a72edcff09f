package fencepost;

import fencepost.FencepostException.OutcomeUnknown;
import java.util.BitSet;
import java.util.concurrent.ThreadLocalRandom;

/** Paces the attempts of one call. */
final class Retries {
    /** The nodes that gave no reply, or a 5xx. */
    final BitSet failedNodes = new BitSet();
    /** Set when the last attempt got no reply, and some node is still untried. */
    boolean movesOn;

    private int backoffs;
    /** The last attempt that may have had an effect. */
    private OutcomeUnknown unknown;

    Retries copy() {
        Retries copy = new Retries();
        copy.failedNodes.or(failedNodes);
        copy.backoffs = backoffs;
        return copy;
    }

    long nextAttemptAt(FencepostException error) {
        if (movesOn) {
            return Clock.now();
        }
        // Capped well below the 10 s for which the server keeps a waiter's place.
        backoffs = Math.min(backoffs + 1, 5);
        long backoff = Math.min(100L << backoffs, 2000);
        return Clock.now()
                + Math.max(ThreadLocalRandom.current().nextLong(backoff / 2, backoff), error.retryAfterMillis);
    }

    /** Waits for the next attempt, or throws the error that ends the call. */
    void pause(FencepostException error, long giveUpAt) throws InterruptedException {
        if (!error.isTransient()) {
            throw error;
        }
        if (error instanceof OutcomeUnknown latest) {
            unknown = latest;
        }
        long next = nextAttemptAt(error);
        if (next >= giveUpAt) {
            throw unknown == null ? error : unknown;
        }
        Clock.sleepUntil(next);
    }
}
