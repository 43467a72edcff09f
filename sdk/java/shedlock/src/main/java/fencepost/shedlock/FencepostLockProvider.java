package fencepost.shedlock;

import fencepost.BaseLease;
import fencepost.Client;
import fencepost.FencepostException;
import fencepost.Grant;
import fencepost.LeaseOptions;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import net.javacrumbs.shedlock.core.AbstractSimpleLock;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.LockException;
import net.javacrumbs.shedlock.support.Utils;

/**
 * Keeps ShedLock's locks as leases. {@code lockAtMostFor} is the TTL, and nothing renews it unless the lock is
 * extended. {@code lockAtLeastFor} is the minimum hold. Both are rounded up to whole seconds, and end at 24 hours.
 */
public final class FencepostLockProvider implements ExtensibleLockProvider {
    private static final Duration LONGEST = Duration.ofHours(24);
    /** A grant that has lost more than this on its way is renewed, so that the job gets its time. */
    private static final Duration SLOW_GRANT = Duration.ofSeconds(1);

    private static final System.Logger LOG = System.getLogger("fencepost");
    /** By thread, so that a job which has overrun never reads the token of the next run in the same JVM. */
    private static final ThreadLocal<Map<String, Grant>> HELD = ThreadLocal.withInitial(ConcurrentHashMap::new);

    private final Client client;
    private final String prefix;
    private final LeaseOptions options;

    /** Each lock's name is its resource. */
    public FencepostLockProvider(Client client) {
        this(client, "");
    }

    /** @param prefix goes before each lock's name, such as {@code "shop/"}, so that applications can share a project */
    public FencepostLockProvider(Client client, String prefix) {
        this.client = Objects.requireNonNull(client, "client");
        this.prefix = Objects.requireNonNull(prefix, "prefix");
        String host = Utils.getHostname();
        this.options = new LeaseOptions().agentId(host.substring(0, Math.min(host.length(), 128)));
    }

    /**
     * The lease that the calling job runs under, for its token or a {@link fencepost.JdbcGuard}.
     *
     * @param lockName the {@code name} of the {@code @SchedulerLock}
     * @throws IllegalStateException if this thread did not take that lock, or the lock could not be extended
     */
    public static BaseLease lease(String lockName) {
        Grant grant = HELD.get().get(lockName);
        if (grant == null) {
            throw new IllegalStateException("this thread does not hold the lock \"" + lockName
                    + "\": give the name of the @SchedulerLock, in the thread that runs the job");
        }
        return grant;
    }

    @Override
    public Optional<SimpleLock> lock(LockConfiguration configuration) {
        Duration ttl = ttlOf(configuration);
        long askedAt = System.nanoTime();
        Grant grant;
        try {
            grant = client.acquire(prefix + configuration.getName(), options.ttl(ttl));
            if (grant.timeLeft().plus(SLOW_GRANT).compareTo(ttl) < 0
                    || grant.timeLeft().isZero()) {
                renewBeforeJob(grant, ttl);
            }
        } catch (FencepostException.Denied denied) {
            return Optional.empty();
        } catch (FencepostException | InterruptedException error) {
            throw failure("take", configuration, error);
        }
        Map<String, Grant> held = HELD.get();
        held.put(configuration.getName(), grant);
        return Optional.of(new Lock(configuration, grant, held, askedAt, configuration.getLockAtLeastFor()));
    }

    private static void renewBeforeJob(Grant grant, Duration ttl) throws InterruptedException {
        try {
            if (!grant.renew(ttl)) {
                LOG.log(Level.WARNING, "a policy's max_hold_seconds ends " + grant + " before its lockAtMostFor");
            }
            if (grant.timeLeft().isZero()) {
                throw new LockException(grant + " arrived too late to use: give a longer lockAtMostFor");
            }
        } catch (RuntimeException | InterruptedException error) {
            try {
                grant.release();
            } catch (FencepostException unreleased) {
                error.addSuppressed(unreleased);
            }
            throw error;
        }
    }

    private static Duration ttlOf(LockConfiguration configuration) {
        Duration ttl = configuration.getLockAtMostFor();
        if (ttl.compareTo(LONGEST) > 0) {
            throw new IllegalArgumentException("lockAtMostFor is " + ttl + " for the lock \"" + configuration.getName()
                    + "\", and a lease lasts 24 hours at most: give less, and extend the lock while the job runs");
        }
        return ttl.isZero() ? Duration.ofSeconds(1) : ttl;
    }

    private static LockException failure(String verb, LockConfiguration configuration, Exception error) {
        if (error instanceof InterruptedException) {
            Thread.currentThread().interrupt();
        }
        return new LockException("cannot " + verb + " the lock \"" + configuration.getName() + "\": " + error, error);
    }

    private static final class Lock extends AbstractSimpleLock {
        private final Grant grant;
        /** Those of the thread that took the lock. Another may extend it or unlock it. */
        private final Map<String, Grant> held;
        /** No later than the grant. */
        private final long askedAt;
        /** Counted from the grant, as the server does. */
        private final Duration minHold;

        Lock(LockConfiguration configuration, Grant grant, Map<String, Grant> held, long askedAt, Duration minHold) {
            super(configuration);
            this.grant = grant;
            this.held = held;
            this.askedAt = askedAt;
            this.minHold = minHold.isNegative() ? Duration.ZERO : minHold;
        }

        @Override
        protected Optional<SimpleLock> doExtend(LockConfiguration extended) {
            Duration ttl = ttlOf(extended);
            Duration atLeast = extended.getLockAtLeastFor();
            Duration newMinHold = atLeast.compareTo(Duration.ZERO) > 0 ? age().plus(atLeast) : Duration.ZERO;
            try {
                if (grant.renew(ttl) || grant.timeLeft().compareTo(ttl) >= 0) {
                    return Optional.of(new Lock(extended, grant, held, askedAt, newMinHold));
                }
                // A policy has cut it short. The job may still be running, so the lease is left to expire.
            } catch (FencepostException.LeaseLost lost) {
                // ShedLock's word for this is an empty result.
            } catch (FencepostException | InterruptedException error) {
                throw failure("extend", extended, error);
            }
            held.remove(extended.getName(), grant);
            return Optional.empty();
        }

        @Override
        protected void doUnlock() {
            held.remove(lockConfiguration.getName(), grant);
            boolean isTooLong = minHold.compareTo(LONGEST) > 0;
            if (isTooLong && age().compareTo(minHold) < 0) {
                // No release can ask for this. The lease expires after lockAtMostFor, which is no sooner.
                return;
            }
            try {
                if (!grant.release(isTooLong ? Duration.ZERO : minHold)) {
                    LOG.log(Level.WARNING, grant + " ended before its job did, so another run may have overlapped it");
                }
            } catch (FencepostException error) {
                throw failure("release", lockConfiguration, error);
            }
        }

        private Duration age() {
            return Duration.ofNanos(System.nanoTime() - askedAt);
        }
    }
}
