package fencepost.workers;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import fencepost.BaseLease;
import fencepost.Client;
import fencepost.FencepostException;
import fencepost.Grant;
import fencepost.Lease;
import fencepost.LeaseOptions;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** The worker for the scenarios that all SDKs share. See sdk/scenarios/README.md. */
public final class ScenarioWorker {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Map<String, String> OUTCOMES = Map.ofEntries(
            Map.entry("WorkFailed", "failed"),
            Map.entry("InterruptedException", "cancelled"),
            Map.entry("LeaseLost", "lost"),
            Map.entry("Denied", "denied"),
            Map.entry("Completed", "completed"),
            Map.entry("Exhausted", "exhausted"),
            Map.entry("Superseded", "superseded"),
            Map.entry("Cancelled", "wait_cancelled"),
            Map.entry("QuotaExceeded", "over_quota"),
            Map.entry("OutcomeUnknown", "unknown"),
            Map.entry("Unreachable", "unreachable"),
            Map.entry("Unauthorized", "unauthorized"),
            Map.entry("Misconfigured", "misconfigured"));

    private final JsonNode given;
    private final String resource;
    private final BlockingQueue<String> commands = new LinkedBlockingQueue<>();
    private final Map<String, Object> ending = new HashMap<>(Map.of("outcome", "done"));
    private double lastSafeAt;

    /** A scenario checks its name. */
    @SuppressWarnings("serial")
    private static final class WorkFailed extends RuntimeException {}

    private ScenarioWorker(JsonNode given) {
        this.given = given;
        this.resource = given.get("resource").asText();
    }

    public static void main(String[] arguments) throws IOException {
        ScenarioWorker worker = new ScenarioWorker(JSON.readTree(arguments[0]));
        Thread working = new Thread(worker::run);
        working.start();
        // The process lives on after the outcome, so that a renewer which was left running is seen.
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String command; (command = input.readLine()) != null; ) {
            if (command.equals("cancel")) {
                working.interrupt();
            } else {
                worker.commands.add(command);
            }
        }
        worker.commands.add("fail");
    }

    private void run() {
        try {
            Client client;
            try {
                client = Client.fromEnvironment();
            } finally {
                // After the slow part of a JVM's start, which the runner lets only a few do at once.
                report("ready", Map.of());
            }
            if (given.has("call")) {
                plainCall(client);
            } else if (given.has("holds")) {
                holdMany(client);
            } else {
                hold(client);
            }
        } catch (RuntimeException | InterruptedException error) {
            ending.put("outcome", OUTCOMES.getOrDefault(error.getClass().getSimpleName(), "error"));
            ending.put("message", String.valueOf(error.getMessage()));
            if (error instanceof FencepostException.Exhausted exhausted) {
                ending.put("attempts", exhausted.attempts());
            }
        }
        report("outcome", ending);
    }

    private LeaseOptions options() {
        LeaseOptions options = new LeaseOptions();
        for (Map.Entry<String, JsonNode> option : given.properties()) {
            JsonNode value = option.getValue();
            Duration seconds = Duration.ofSeconds(value.asLong());
            options = switch (option.getKey()) {
                case "ttl_seconds" -> options.ttl(seconds);
                case "wait_seconds" -> options.waitUpTo(seconds);
                case "min_hold_seconds" -> options.minHold(seconds);
                case "capacity" -> options.capacity(value.asInt());
                case "once" -> value.asBoolean() ? options.once() : options;
                case "once_per" -> options.oncePer(value.asText());
                case "max_attempts" -> options.maxAttempts(value.asInt());
                case "run_id" -> options.runId(value.asText());
                case "mode" ->
                    options.mode(BaseLease.Mode.valueOf(value.asText().toUpperCase(Locale.ROOT)));
                case "paths" -> options.paths(JSON.convertValue(value, String[].class));
                case "priority" -> options.priority(value.asInt());
                case "supersede" -> options.supersede(value.asLong());
                case "resource", "forever", "call", "holds", "lingers", "step_seconds" -> options;
                default -> throw new IllegalArgumentException("no such option: " + option.getKey());
            };
        }
        return given.has("forever") ? options.waitForever() : options;
    }

    private void plainCall(Client client) throws InterruptedException {
        if (given.get("call").asText().equals("status")) {
            report("replied", Map.of("status", client.status(resource).available() ? "AVAILABLE" : "BUSY"));
            return;
        }
        Grant grant = client.acquire(resource, options());
        double left = grant.timeLeft().toMillis() / 1e3;
        report(
                "replied",
                Map.of(
                        "status",
                        "GRANTED",
                        "seconds_left",
                        left,
                        "waited_ms",
                        grant.waited().toMillis()));
    }

    private void hold(Client client) throws InterruptedException {
        try (Lease lease = client.hold(resource, options())) {
            try {
                work(lease);
            } catch (WorkFailed failure) {
                lease.fail(failure);
                throw failure;
            }
            if (given.get("once").asBoolean()) {
                lease.complete("ok");
            }
        }
    }

    private void work(Lease lease) throws InterruptedException {
        Map<String, Object> started = new HashMap<>(Map.of(
                "resources", List.of(lease.resource()),
                "lease_id", lease.leaseId(),
                "fencing_token", lease.fencingToken(),
                "slot", lease.slot(),
                "attempt", lease.attempt()));
        lease.checkpoint().ifPresent(saved -> started.put("checkpoint", saved.as(Object.class)));
        report("started", started);
        try {
            obey(lease);
        } finally {
            if (lease.state() == Lease.State.LOST) {
                report("lost", Map.of());
                if (given.has("lingers")) {
                    commands.take();
                }
                Thread.sleep(200);
            }
            report("stopped", Map.of("last_safe_at", lastSafeAt));
        }
    }

    /** It returns after a loss too. Even so, the hold must not end as done. */
    private void obey(Lease lease) throws InterruptedException {
        Lease.State reported = Lease.State.HELD;
        int saves = 0;
        while (!lease.awaitLoss(Duration.ZERO)) {
            double at = unixNow();
            Lease.State state = lease.state();
            boolean isSafe = lease.isSafe();
            lastSafeAt = isSafe ? at : lastSafeAt;
            // Skipped if the state changes between the readings.
            if (state != reported && state != Lease.State.LOST && state == lease.state()) {
                reported = state;
                report(state.name().toLowerCase(Locale.ROOT), Map.of("safe", isSafe));
            }
            if (given.has("step_seconds")) {
                lease.awaitSafe();
                Thread.sleep(1000 * given.get("step_seconds").asLong());
            }
            switch (String.valueOf(commands.poll(20, TimeUnit.MILLISECONDS))) {
                case "checkpoint" -> {
                    lease.saveCheckpoint(Map.of("saves", ++saves));
                    report("saved", Map.of());
                }
                case "drop" -> {
                    lease.dropCheckpoint();
                    report("dropped", Map.of());
                }
                case "fail" -> throw new WorkFailed();
                case "finish" -> {
                    return;
                }
                default -> {}
            }
        }
    }

    private void holdMany(Client client) throws InterruptedException {
        List<Lease> leases = new ArrayList<>();
        LeaseOptions options = options();
        for (int count = 0; count < given.get("holds").asInt(); count++) {
            int index = count;
            leases.add(client.hold(resource + "/" + index, options));
            leases.get(index).onLost(loss -> report("hold_lost", Map.of("index", index, "reason", loss.reason())));
        }
        report("holding", Map.of("count", leases.size()));
        commands.take();
        List<Integer> lost = new ArrayList<>();
        for (int index = 0; index < leases.size(); index++) {
            try {
                leases.get(index).close();
            } catch (FencepostException.LeaseLost loss) {
                lost.add(index);
            }
        }
        ending.put("lost", lost);
    }

    private static double unixNow() {
        Instant now = Instant.now();
        return now.getEpochSecond() + now.getNano() / 1e9;
    }

    private static void report(String event, Map<String, Object> details) {
        Map<String, Object> line = new HashMap<>(details);
        line.putAll(Map.of("event", event, "at", unixNow()));
        System.out.println(JSON.<JsonNode>valueToTree(line));
    }
}
