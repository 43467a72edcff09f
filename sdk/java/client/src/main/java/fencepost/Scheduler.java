package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.Transport.Reply;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;

/**
 * Renews all of a client's holds, and watches their deadlines. One thread does so while there are holds. It sends
 * nothing itself, so no call can delay a loss.
 */
final class Scheduler {
    private static final int LEASES_PER_CALL = 500;
    private static final int TROUBLED_AT_ONCE = 16;
    /** Retries are rounded up to this, so that thousands of them share their wake-ups. */
    private static final long RETRY_STEP = 50;

    private final Transport transport;
    private final Map<Lease, Hold> holds = new HashMap<>();
    /** For the leases that were locked, or failed alone. Only these wait for a thread, so they hold up no others. */
    private final ExecutorService troubled = Background.atMost(TROUBLED_AT_ONCE);

    private boolean isRunning;
    private long wakeAt;

    /** One lease's entry. The scheduler's lock guards it, except while it is being sent. */
    private static final class Hold {
        final Lease lease;
        boolean isSending;
        /** Zero unless the last attempt failed. */
        long retryAt;

        Retries retries = new Retries();
        /** Set once the lease has gone alone. It is repeated, with one request id, until it is answered. */
        Call alone;

        Hold(Lease lease) {
            this.lease = lease;
        }

        long dueAt() {
            return retryAt == 0 ? lease.tenure.renewAt() : retryAt;
        }

        long needsAttentionAt() {
            if (!lease.tenure.isRunning()) {
                return Clock.FOREVER;
            }
            return isSending ? lease.tenure.lossAt() : Math.min(lease.tenure.lossAt(), dueAt());
        }
    }

    Scheduler(Transport transport) {
        this.transport = transport;
    }

    synchronized void add(Lease lease) {
        if (!isRunning) {
            Background.THREADS.execute(this::run);
            isRunning = true;
            wakeAt = Clock.FOREVER;
        }
        Hold hold = new Hold(lease);
        holds.put(lease, hold);
        wakeFor(hold);
    }

    synchronized void remove(Lease lease) {
        holds.remove(lease);
    }

    synchronized List<Lease> leasesOn(String resource) {
        return holds.keySet().stream()
                .filter(lease -> lease.resource().equals(resource))
                .toList();
    }

    private synchronized void run() {
        try {
            while (!holds.isEmpty()) {
                if (Clock.now() >= wakeAt) {
                    act();
                }
                wait(Math.max(1, Math.min(Clock.until(wakeAt), Clock.TICK)));
            }
        } catch (InterruptedException shutdown) {
            // Each lease is then lost by its own clock.
            Thread.currentThread().interrupt();
        } finally {
            isRunning = false;
        }
    }

    /** Signals the losses, and starts the calls that are due. */
    private void act() {
        long now = Clock.now();
        List<Hold> together = new ArrayList<>();
        boolean anyIsDue = false;
        for (Hold hold : holds.values()) {
            Tenure tenure = hold.lease.tenure;
            if (!tenure.isRunning() || hold.isSending) {
                continue;
            }
            boolean isDue = hold.dueAt() <= now;
            // One that is nearly due joins another's call, so that holds settle into few calls.
            boolean isNearlyDue = hold.retryAt == 0 && hold.dueAt() - tenure.ttl / 6 <= now;
            if (hold.alone != null && isDue) {
                hold.isSending = true;
                troubled.execute(() -> sendAlone(hold));
            } else if (hold.alone == null && (isDue || isNearlyDue)) {
                together.add(hold);
                anyIsDue |= isDue;
            }
        }
        for (int from = 0; anyIsDue && from < together.size(); from += LEASES_PER_CALL) {
            List<Hold> group = together.subList(from, Math.min(from + LEASES_PER_CALL, together.size()));
            group.forEach(hold -> hold.isSending = true);
            Background.THREADS.execute(group.size() == 1 ? () -> sendAlone(group.get(0)) : () -> sendTogether(group));
        }
        wakeAt = holds.values().stream().mapToLong(Hold::needsAttentionAt).min().orElse(Clock.FOREVER);
    }

    private void sendTogether(List<Hold> group) {
        Retries retries = new Retries();
        long timeout = Transport.ATTEMPT_TIMEOUT;
        List<String> leaseIds = new ArrayList<>();
        for (Hold hold : group) {
            retries = hold.retryAt == 0 ? retries : hold.retries;
            timeout = Math.min(timeout, Tenure.attemptTimeout(hold.lease.tenure.ttl));
            leaseIds.add(hold.lease.leaseId());
        }
        // A group that failed may go on in several calls, which must not share one record.
        retries = retries.copy();
        Reply reply;
        try {
            reply = transport.attempt(Call.renewMany(leaseIds), retries, timeout);
        } catch (RuntimeException | InterruptedException error) {
            failed(group, retries, error);
            return;
        }
        for (int index = 0; index < group.size(); index++) {
            Hold hold = group.get(index);
            JsonNode entry = reply.json().get("leases").get(index);
            String status = entry.path("status").asText();
            switch (status) {
                case "RENEWED" -> renewed(hold, new Reply(entry, reply.sentAt()));
                case "EXPIRED", "NOT_FOUND" ->
                    hold.lease.loseIfFinal(FencepostException.ofRefusal(
                            status, entry.path("message").asText(), entry));
                // Alone, it can wait for its resource's lock, or be refused.
                default -> troubled.execute(() -> sendAlone(hold));
            }
        }
    }

    private void sendAlone(Hold hold) {
        Tenure tenure = hold.lease.tenure;
        if (!tenure.isRunning()) {
            return;
        }
        if (hold.alone == null) {
            hold.alone = Call.renew(hold.lease.leaseId(), Json.object());
        }
        Retries retries = hold.retries.copy();
        try {
            renewed(hold, transport.attempt(hold.alone, retries, Tenure.attemptTimeout(tenure.ttl)));
        } catch (RuntimeException | InterruptedException error) {
            failed(List.of(hold), retries, error);
        }
    }

    private synchronized void renewed(Hold hold, Reply renewal) {
        hold.lease.tenure.renewed(renewal);
        hold.isSending = false;
        hold.retryAt = 0;
        hold.retries = new Retries();
        hold.alone = null;
        wakeFor(hold);
    }

    /** The whole group gets one time, so that it is retried in one call. */
    private synchronized void failed(List<Hold> group, Retries retries, Exception cause) {
        FencepostException error =
                cause instanceof FencepostException ours ? ours : new FencepostException(cause.toString(), cause);
        long retryAt = (retries.nextAttemptAt(error) / RETRY_STEP + 1) * RETRY_STEP;
        for (Hold hold : group) {
            hold.lease.loseIfFinal(error);
            hold.lease.tenure.markUncertain(error);
            hold.isSending = false;
            hold.retryAt = retryAt;
            hold.retries = retries;
            wakeFor(hold);
        }
    }

    private void wakeFor(Hold hold) {
        long at = hold.needsAttentionAt();
        if (at < wakeAt) {
            wakeAt = at;
            notifyAll();
        }
    }
}
