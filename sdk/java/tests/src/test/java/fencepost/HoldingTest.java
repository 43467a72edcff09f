package fencepost;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.FencepostException.Completed;
import fencepost.FencepostException.InvalidRequest;
import fencepost.FencepostException.LeaseLost;
import fencepost.FencepostException.Stale;
import fencepost.junit.FencepostExtension;
import fencepost.junit.TestProject;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** What is particular to Java. The shared scenarios test the rest. */
@ExtendWith(FencepostExtension.class)
class HoldingTest {
    private static final LeaseOptions AN_HOUR = new LeaseOptions().ttl(Duration.ofHours(1));

    private TestProject project;
    private Client client;
    private Api api;

    record Progress(long id, BigDecimal amount, double rate, String name) {}

    @BeforeEach
    void useProject(TestProject project) {
        this.project = project;
        client = project.client();
        api = new Api(project);
    }

    @Test
    void aCheckpointComesBackAsItWasSaved() throws InterruptedException {
        var progress = new Progress(Long.MAX_VALUE, new BigDecimal("12345678901234567890.10"), 0.1, "é\u0000😀");
        long token;
        try (Lease lease = client.hold("job", AN_HOUR.agentId("first"))) {
            assertThat(lease.checkpoint()).isEmpty();
            token = lease.fencingToken();
            lease.saveCheckpoint(progress);
        }
        try (Lease lease = client.hold("job")) {
            assertThat(lease.checkpoint().orElseThrow().as(Progress.class)).isEqualTo(progress);
            assertThat(lease.checkpoint().orElseThrow().as(Map.class).get("rate"))
                    .isEqualTo(0.1);
            assertThat(lease.previous())
                    .contains(new BaseLease.Previous(token, Optional.of("first"), "released", Optional.empty()));
            lease.saveCheckpoint(null);
        }
        try (Lease lease = client.hold("job")) {
            assertThat(lease.checkpoint()).contains(new Json("null"));
        }
    }

    @Test
    void aValueThatCannotBeSavedIsNamedAndCostsNoLease() throws InterruptedException {
        try (Lease lease = client.hold("job", AN_HOUR)) {
            lease.saveCheckpoint(new Json("[1]"));
            for (Object value : List.of(Double.NaN, new Object(), new Json("1 2"), new Json(""), "x".repeat(40_000))) {
                assertThatThrownBy(() -> lease.saveCheckpoint(value))
                        .isInstanceOf(InvalidRequest.class)
                        .hasMessageContaining("data");
            }
            assertThat(lease.isSafe()).isTrue();
        }
        assertThat(client.acquire("job", AN_HOUR).checkpoint()).contains(new Json("[1]"));
    }

    @Test
    void aResultThatCannotBeSavedStillCompletesTheWork() throws InterruptedException {
        for (Object result : List.of(Double.NaN, "x".repeat(40_000), "x".repeat(100_000))) {
            LeaseOptions run = AN_HOUR.once().runId(UUID.randomUUID().toString());
            try (Lease lease = client.hold("job", run)) {
                assertThatThrownBy(() -> lease.complete(result)).isInstanceOf(InvalidRequest.class);
            }
            assertThatThrownBy(() -> client.hold("job", run)).isInstanceOf(Completed.class);
        }
    }

    @Test
    void workThatThrowsIsNotCompleted() throws InterruptedException {
        assertThatThrownBy(() -> {
                    try (Lease lease = client.hold("job", AN_HOUR.once())) {
                        throw new IOException("attempt " + lease.attempt());
                    }
                })
                .hasMessage("attempt 1");
        assertThat(api.lastLease("job").get("outcome").asText()).isEqualTo("failed");
        try (Lease lease = client.hold("job", AN_HOUR.once())) {
            lease.complete();
            assertThatThrownBy(lease::complete).isInstanceOf(LeaseLost.class);
            assertThatThrownBy(() -> lease.saveCheckpoint(1)).isInstanceOf(LeaseLost.class);
            assertThat(lease.timeLeft()).isZero();
        }
    }

    @Test
    void aLossIsThrownByTheWorkAndByTheCloseAndSignalledOnce() throws Exception {
        CompletableFuture<LeaseLost> signalled = new CompletableFuture<>();
        Throwable thrown = catchThrowable(() -> {
            try (Lease lease = client.hold("job", AN_HOUR)) {
                lease.onLost(signalled::complete);
                assertThat(lease.awaitLoss(Duration.ofMillis(1))).isFalse();
                project.lose("job");
                assertThat(lease.awaitLoss(Duration.ofDays(1))).isTrue();
                lease.awaitSafe();
            }
        });
        assertThat(thrown).isInstanceOf(LeaseLost.class);
        assertThat(thrown.getSuppressed()).singleElement().isInstanceOf(LeaseLost.class);
        assertThat(signalled.get(1, TimeUnit.MINUTES).reason()).isEqualTo("revoked");
    }

    @Test
    void aFailureKeepsItsErrorAndSendsOnlyItsClass() throws InterruptedException {
        client.hold("job").fail(new IOException("password=secret"));
        assertThat(api.lastLease("job").get("result").toString()).isEqualTo("{\"error\":\"IOException\"}");

        Lease lease = client.hold("job");
        project.lose("job");
        IOException error = new IOException();
        lease.fail(error);
        assertThat(error.getSuppressed()).singleElement().isInstanceOf(LeaseLost.class);
    }

    @Test
    void workThatFillsTheCommonPoolDelaysNoCall() throws InterruptedException {
        // On two cores the JDK would not use the pool, so the tests' JVM is given a larger one.
        int threads = ForkJoinPool.getCommonPoolParallelism();
        assertThat(threads).isGreaterThan(1);
        Semaphore started = new Semaphore(0);
        Semaphore finish = new Semaphore(0);
        for (int task = 0; task < threads; task++) {
            ForkJoinPool.commonPool().execute(() -> {
                started.release();
                finish.acquireUninterruptibly();
            });
        }
        started.acquire(threads);
        try (Lease lease = client.hold("job", AN_HOUR)) {
            client.renewNow(lease.resource());
        } finally {
            finish.release(threads);
        }
        assertThat(api.lastLease("job").get("renewals").asInt()).isEqualTo(1);
    }

    @Test
    void aGrantIsRenewedVerifiedAndReleasedByItsCaller() throws InterruptedException {
        Grant grant = client.acquire("/a//b ?&+", new LeaseOptions().ttl(Duration.ofMinutes(10)));
        assertThat(grant.renew(Duration.ofHours(1))).isTrue();
        assertThat(grant.timeLeft()).isBetween(Duration.ofMinutes(50), Duration.ofHours(1));
        assertThat(client.verify(grant.resource(), grant.fencingToken(), null))
                .isBetween(Duration.ofMinutes(50), Duration.ofHours(1));
        assertThat(grant.toString()).doesNotContain(grant.leaseId());
        assertThat(grant.release()).isTrue();
        assertThat(grant.release()).isFalse();
        assertThat(grant.timeLeft()).isZero();
        assertThatThrownBy(() -> grant.renew(Duration.ofHours(1))).isInstanceOf(LeaseLost.class);
        assertThatThrownBy(() -> client.verify(grant.resource(), grant.fencingToken(), "send"))
                .isInstanceOf(Stale.class);
    }

    @Test
    void badOptionsAreRefusedBeforeALeaseIsTaken() throws InterruptedException {
        for (LeaseOptions options : List.of(
                AN_HOUR.margin(Duration.ofMinutes(31)),
                AN_HOUR.margin(Duration.ZERO),
                AN_HOUR.oncePer("day").runId("mine"),
                AN_HOUR.oncePer("7m"),
                AN_HOUR.oncePer("1M"),
                AN_HOUR.maxAttempts(3))) {
            assertThatThrownBy(() -> client.hold("job", options)).isInstanceOf(InvalidRequest.class);
        }
        assertThatThrownBy(() -> client.acquire("job", AN_HOUR.once())).isInstanceOf(InvalidRequest.class);
        assertThatThrownBy(() -> AN_HOUR.ttl(Duration.ofDays(2))).hasMessageContaining("24 hours");
        assertThatThrownBy(() -> AN_HOUR.minHold(Duration.ofDays(2))).hasMessageContaining("24 hours");
        assertThatThrownBy(() -> JdbcGuard.of(client.acquire("tree", AN_HOUR.mode(BaseLease.Mode.SHARED))))
                .hasMessageContaining("must not write");
        assertThat(api.call("GET", "resources/job/history").get("leases")).isEmpty();
        client.hold("job", AN_HOUR.waitUpTo(Duration.ofSeconds(Long.MAX_VALUE))).close();
    }

    @Test
    void everyFieldOfAnAcquireHasAnOption() throws IOException {
        LeaseOptions all = AN_HOUR.capacity(1)
                .mode(BaseLease.Mode.EXCLUSIVE)
                .paths(".")
                .runId("run")
                .once()
                .maxAttempts(1)
                .priority(1)
                .supersede(1)
                .agentId("agent")
                .metadata(Map.of())
                .processSessionId(UUID.randomUUID());
        Set<String> sent = new HashSet<>(Set.of("wait_seconds"));
        Call.acquire("job", all.request()).fields().fieldNames().forEachRemaining(sent::add);
        JsonNode openApi = Json.parse(Files.readAllBytes(Path.of("../../../docs/openapi.json")));
        assertThat(openApi.at("/components/schemas/AcquireRequest/properties").fieldNames())
                .toIterable()
                .containsExactlyInAnyOrderElementsOf(sent);
    }
}
