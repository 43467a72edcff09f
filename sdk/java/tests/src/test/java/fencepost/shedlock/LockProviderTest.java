package fencepost.shedlock;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.Api;
import fencepost.BaseLease;
import fencepost.Client;
import fencepost.junit.FencepostExtension;
import fencepost.junit.TestProject;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import net.javacrumbs.shedlock.core.DefaultLockingTaskExecutor;
import net.javacrumbs.shedlock.core.LockConfiguration;
import net.javacrumbs.shedlock.core.LockExtender;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.support.KeepAliveLockProvider;
import net.javacrumbs.shedlock.support.LockException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(FencepostExtension.class)
class LockProviderTest {
    private TestProject project;
    private Api api;
    private FencepostLockProvider provider;

    @BeforeEach
    void useProject(TestProject project) {
        this.project = project;
        api = new Api(project);
        String key =
                api.call("POST", "keys?name=app&role=worker").get("api_key").asText();
        provider = new FencepostLockProvider(
                Client.builder().url(project.url()).apiKey(key).build());
    }

    private static LockConfiguration job(Duration atMost, Duration atLeast) {
        return new LockConfiguration(Instant.now(), "job", atMost, atLeast);
    }

    private static Instant time(JsonNode object, String field) {
        return Instant.parse(object.get(field).asText());
    }

    private Instant blockedUntil() {
        return time(api.call("GET", "resources/job/status").at("/blocked/0"), "available_at");
    }

    @Test
    void bothTimesAreRoundedUp() {
        provider.lock(job(ofMillis(600_001), ofMillis(300_001))).orElseThrow().unlock();
        JsonNode run = api.lastLease("job");
        assertThat(run.get("ttl_seconds").asInt()).isEqualTo(601);
        assertThat(blockedUntil()).isEqualTo(time(run, "granted_at").plusSeconds(301));
    }

    @Test
    void anExtensionCountsBothTimesFromItself() throws InterruptedException {
        SimpleLock lock = provider.lock(job(ofSeconds(300), ZERO)).orElseThrow();
        Thread.sleep(1100);
        Instant before = Instant.now();
        SimpleLock extended = lock.extend(ofSeconds(600), ofSeconds(400)).orElseThrow();
        assertThat(time(api.lastLease("job"), "expires_at")).isAfter(before.plusSeconds(600));
        extended.unlock();
        assertThat(blockedUntil()).isAfter(before.plusSeconds(400));
    }

    @Test
    void aMinimumThatEndsOverADayAfterTheGrantIsKeptByExpiry() throws InterruptedException {
        SimpleLock lock = provider.lock(job(ofSeconds(300), ZERO)).orElseThrow();
        lock.extend(ofHours(24), ofHours(24)).orElseThrow().unlock();
        assertThat(project.client().status("job").active()).isEqualTo(1);
    }

    @Test
    void overADayIsAClearErrorAndKeepsTheLock() {
        Duration tooLong = ofHours(24).plusMillis(1);
        assertThatThrownBy(() -> provider.lock(job(tooLong, ZERO)))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContainingAll("lockAtMostFor", "\"job\"", "24 hours");
        SimpleLock lock = provider.lock(job(ofHours(24), ZERO)).orElseThrow();
        assertThatThrownBy(() -> lock.extend(tooLong, ZERO)).hasMessageContaining("24 hours");
        lock.unlock();
        assertThat(api.lastLease("job").get("status").asText()).isEqualTo("RELEASED");
    }

    @Test
    void aJobReadsItsTokenAlsoAfterAnExtension() {
        Runnable task = () -> {
            BaseLease lease = FencepostLockProvider.lease("job");
            assertThat(lease.fencingToken())
                    .isEqualTo(api.lastLease("shop/job").get("fencing_token").asLong());
            LockExtender.extendActiveLock(ofHours(1), ZERO);
            assertThat(FencepostLockProvider.lease("job").timeLeft()).isGreaterThan(ofSeconds(600));
        };
        new DefaultLockingTaskExecutor(new FencepostLockProvider(project.client(), "shop/"))
                .executeWithLock(task, job(ofSeconds(600), ZERO));
        assertThat(api.lastLease("shop/job").get("renewals").asInt()).isPositive();
        assertThatThrownBy(() -> FencepostLockProvider.lease("job")).isInstanceOf(IllegalStateException.class);
    }

    @Test
    void shedLocksKeepAliveExtendsTheLockFromItsOwnThread() throws InterruptedException {
        // It would first extend after half of lockAtMostFor.
        var eager = new ScheduledThreadPoolExecutor(1) {
            @Override
            public ScheduledFuture<?> scheduleAtFixedRate(Runnable task, long delay, long period, TimeUnit unit) {
                return super.scheduleAtFixedRate(task, 0, period, unit);
            }
        };
        var keepAlive = new KeepAliveLockProvider(provider, eager);
        SimpleLock lock = keepAlive.lock(job(ofHours(1), ZERO)).orElseThrow();
        assertDoesNotThrow(() -> eager.submit(() -> {}).get());
        JsonNode run = api.lastLease("job");
        assertThat(run.get("renewals").asInt()).isPositive();
        assertThat(FencepostLockProvider.lease("job").fencingToken())
                .isEqualTo(run.get("fencing_token").asLong());
        lock.unlock();
        eager.shutdown();
        assertThat(project.client().status("job").available()).isTrue();
    }

    @Test
    void aJobThatOverranKeepsItsOwnTokenAndLeavesItsSuccessorAlone() throws InterruptedException {
        SimpleLock first = provider.lock(job(ofHours(1), ZERO)).orElseThrow();
        long token = FencepostLockProvider.lease("job").fencingToken();
        project.lose("job");
        assertThat(CompletableFuture.supplyAsync(
                                () -> provider.lock(job(ofHours(1), ZERO)), task -> new Thread(task).start())
                        .join())
                .isPresent();
        assertThat(FencepostLockProvider.lease("job").fencingToken()).isEqualTo(token);
        first.unlock();
        assertThat(project.client().status("job").active()).isEqualTo(1);
        assertThat(api.call("GET", "resources/job/history")
                        .at("/leases/1/stale_attempts")
                        .asInt())
                .isEqualTo(1);
    }

    @Test
    void anExtensionThatAPolicyCutsShortFailsAndFreesNothing() throws InterruptedException {
        api.call("PUT", "resources/job/policy?max_hold_seconds=900");
        SimpleLock lock = provider.lock(job(ofSeconds(600), ZERO)).orElseThrow();
        assertThat(lock.extend(ofHours(1), ZERO)).isEmpty();
        assertThat(project.client().status("job").active()).isEqualTo(1);
    }

    @Test
    void aFrozenJobIsSkippedAndABadKeyIsAnError() {
        api.call("POST", "resources/job/freeze");
        assertThat(provider.lock(job(ofHours(1), ZERO))).isEmpty();
        Client stranger = Client.builder().url(project.url()).apiKey("wrong").build();
        assertThatThrownBy(() -> new FencepostLockProvider(stranger).lock(job(ofHours(1), ZERO)))
                .isInstanceOf(LockException.class)
                .hasMessageContaining("FENCEPOST_API_KEY");
    }

    @Test
    void aJobThatIsInterruptedAtShutdownStillUnlocks() throws InterruptedException {
        SimpleLock lock = provider.lock(job(ofHours(1), ZERO)).orElseThrow();
        Thread.currentThread().interrupt();
        lock.unlock();
        assertThat(Thread.interrupted()).isTrue();
        assertThat(project.client().status("job").available()).isTrue();
    }
}
