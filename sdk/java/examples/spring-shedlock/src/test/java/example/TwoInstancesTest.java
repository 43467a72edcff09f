package example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import fencepost.junit.FencepostExtension;
import fencepost.junit.TestProject;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(FencepostExtension.class)
class TwoInstancesTest {
    private final List<Process> processes = new ArrayList<>();

    private record Instance(Process process, BlockingQueue<Long> tokens) {
        long nextToken() throws InterruptedException {
            Long token = tokens.poll(3, TimeUnit.MINUTES);
            assertNotNull(token, "the instance ran no report");
            return token;
        }
    }

    @AfterEach
    void stopInstances() {
        processes.forEach(process -> process.destroyForcibly().onExit().join());
    }

    @Test
    void oneTakesOverWhenTheOtherIsKilledInItsJob(TestProject project) throws Exception {
        Instance survivor = start(project);
        survivor.nextToken();
        // It asks more often, so it soon gets a turn.
        Instance victim = start(project, "--report.takes=1h", "--report.pause=20");
        long killed = victim.nextToken();
        victim.process().destroyForcibly();
        while (survivor.nextToken() < killed) {
            // Those ran before the kill.
        }
        survivor.nextToken();

        List<JsonNode> runs = oldestFirst(project);
        for (int next = 1; next < runs.size(); next++) {
            JsonNode run = runs.get(next - 1);
            boolean wasKilled = run.get("fencing_token").asLong() == killed;
            assertEquals(wasKilled ? "EXPIRED" : "RELEASED", run.get("status").asText(), run.toString());
            Instant locksUntil = grantedAt(run).plusSeconds(wasKilled ? 5 : 1);
            assertFalse(grantedAt(runs.get(next)).isBefore(locksUntil), runs.toString());
        }
        assertTrue(runs.stream().anyMatch(run -> run.get("fencing_token").asLong() == killed));
    }

    private Instance start(TestProject project, String... arguments) throws IOException {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> command = new ArrayList<>(List.of(
                java, "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"), "example.Application"));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        builder.environment().put("FENCEPOST_URL", project.url());
        builder.environment().put("FENCEPOST_API_KEY", project.apiKey());
        Instance instance = new Instance(builder.start(), new LinkedBlockingQueue<>());
        processes.add(instance.process());
        new Thread(() -> instance.process()
                        .inputReader()
                        .lines()
                        .peek(System.out::println)
                        .filter(line -> line.startsWith("report with token "))
                        .forEach(line -> instance.tokens().add(Long.parseLong(line.replaceAll("\\D", "")))))
                .start();
        return instance;
    }

    private static List<JsonNode> oldestFirst(TestProject project) throws IOException, InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(
                        URI.create(project.url() + "/v1/resources/report/history?limit=1000"))
                .header("Authorization", "Bearer " + project.apiKey())
                .build();
        String history = HttpClient.newHttpClient()
                .send(request, BodyHandlers.ofString())
                .body();
        List<JsonNode> runs = new ArrayList<>();
        new ObjectMapper().readTree(history).get("leases").forEach(run -> runs.add(0, run));
        return runs;
    }

    private static Instant grantedAt(JsonNode run) {
        return Instant.parse(run.get("granted_at").asText());
    }
}
