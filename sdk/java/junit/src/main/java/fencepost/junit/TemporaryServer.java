package fencepost.junit;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.extension.ExtensionContext.Store;

/** Runs {@code fencepost serve --temporary}, which also stops by itself when the JVM ends. */
@SuppressWarnings("deprecation") // Before 5.13, JUnit closes only a CloseableResource.
final class TemporaryServer implements AutoCloseable, Store.CloseableResource {
    static final ObjectMapper JSON = new ObjectMapper();
    /** The first start on a machine may download Postgres. */
    private static final long TIMEOUT_SECONDS = 300;

    private final Process process;
    private final String url;
    private final String dataDir;

    TemporaryServer() {
        process = start("serve", "--temporary", "--log-level", "warn");
        JsonNode started = reply(process);
        url = started.get("url").asText();
        dataDir = started.get("data_dir").asText();
    }

    TestProject newProject() {
        JsonNode project = reply(
                start("admin", "project", "create", "test-" + UUID.randomUUID(), "--json", "--data-dir", dataDir));
        return new TestProject(url, project.get("api_key").asText());
    }

    @Override
    public void close() {
        // Process.destroy would also close the pipe that it logs to.
        process.toHandle().destroy();
        process.onExit().completeOnTimeout(process, 60, TimeUnit.SECONDS).join();
    }

    private static Process start(String... arguments) {
        String program = System.getenv().getOrDefault("FENCEPOST_BIN", "");
        List<String> command = new ArrayList<>(List.of(program.isEmpty() ? "fencepost" : program));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        // These name the developer's own database.
        builder.environment().keySet().removeAll(List.of("DATABASE_URL", "FENCEPOST_DATABASE_URL"));
        try {
            return builder.start();
        } catch (IOException error) {
            throw new IllegalStateException(
                    "cannot run " + command.get(0) + ": install Fencepost, or set FENCEPOST_BIN to the program", error);
        }
    }

    /** Returns the line of JSON that it prints. What follows is its log, which goes to standard error. */
    private static JsonNode reply(Process process) {
        CompletableFuture<JsonNode> reply = new CompletableFuture<>();
        Thread reader = new Thread(() -> read(process, reply), "fencepost-log");
        reader.setDaemon(true);
        reader.start();
        try {
            return reply.get(TIMEOUT_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException | TimeoutException | InterruptedException error) {
            process.destroy();
            if (error instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            String cause = error.getCause() == null
                    ? error.toString()
                    : error.getCause().getMessage();
            throw new IllegalStateException("the temporary Fencepost server failed: " + cause, error);
        }
    }

    private static void read(Process process, CompletableFuture<JsonNode> reply) {
        String lastLine = "it printed nothing";
        try (BufferedReader lines = process.inputReader(StandardCharsets.UTF_8)) {
            for (String line; (line = lines.readLine()) != null; ) {
                JsonNode json = reply.isDone() || !line.startsWith("{") ? null : JSON.readTree(line);
                if (json != null && json.has("api_key")) {
                    reply.complete(json);
                } else {
                    lastLine = line;
                    System.err.println(line);
                }
            }
        } catch (IOException error) {
            lastLine = "its output cannot be read (" + error.getClass().getSimpleName() + ")";
        }
        reply.completeExceptionally(new IOException(lastLine));
    }
}
