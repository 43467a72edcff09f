package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.FencepostException.OutcomeUnknown;
import fencepost.FencepostException.UnexpectedReply;
import fencepost.FencepostException.Unreachable;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import javax.net.ssl.SSLContext;

/** Sends calls, and stays on one node until that fails. */
final class Transport {
    /** The server answers within 5 s, with a 503 if it must. */
    static final long ATTEMPT_TIMEOUT = 6000;
    /** With several nodes, a dead host must leave time for the next. */
    private static final long FAILOVER_CONNECT_TIMEOUT = 2000;

    private static final long CONNECT_TIMEOUT = 5000;
    private static final long SHORTEST_ATTEMPT = 50;

    /** How long a call is retried, beyond any wait that it asks for. */
    final long timeout;

    private final List<Node> nodes;
    private final String apiKey;
    /** It only rises, so that calls which fail together move on once. */
    private final AtomicLong moves = new AtomicLong();

    /** @param sentAt a time before the server can have had the request */
    record Reply(JsonNode json, long sentAt) {
        long deadline() {
            return sentAt + json.path("valid_for_ms").asLong();
        }
    }

    Transport(List<String> addresses, String apiKey, long timeout, SSLContext sslContext) {
        // With HTTP/1.1, an attempt that times out takes its connection with it. With HTTP/2, every retry would go
        // down the same dead one.
        HttpClient.Builder builder = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .connectTimeout(Duration.ofMillis(addresses.size() > 1 ? FAILOVER_CONNECT_TIMEOUT : CONNECT_TIMEOUT));
        HttpClient http = (sslContext == null ? builder : builder.sslContext(sslContext)).build();
        this.nodes = addresses.stream().map(base -> new Node(base, http)).toList();
        this.apiKey = apiKey;
        this.timeout = timeout;
    }

    Reply perform(Call call) throws InterruptedException {
        return perform(call, Clock.now() + timeout, ATTEMPT_TIMEOUT);
    }

    Reply perform(Call call, long giveUpAt, long attemptTimeout) throws InterruptedException {
        Retries retries = new Retries();
        while (true) {
            try {
                return attempt(call, retries, Math.min(attemptTimeout, Clock.until(giveUpAt)));
            } catch (FencepostException error) {
                retries.pause(error, giveUpAt);
            }
        }
    }

    /** For a release. It goes on through an interrupt, and tries less hard as the lease's time runs out. */
    Reply performBefore(Call call, long deadline) {
        // Each node may take this long to connect, and then one must still have time to answer.
        long total = Math.min(timeout, Math.max(Clock.until(deadline), FAILOVER_CONNECT_TIMEOUT * nodes.size()));
        long giveUpAt = Clock.now() + total;
        boolean interrupted = Thread.interrupted();
        try {
            while (true) {
                try {
                    return perform(call, giveUpAt, Math.max(total / 3, FAILOVER_CONNECT_TIMEOUT));
                } catch (InterruptedException interruption) {
                    interrupted = true;
                }
            }
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    Reply attempt(Call call, Retries retries, long attemptTimeout) throws InterruptedException {
        long movesSeen = moves.get();
        int current = (int) (movesSeen % nodes.size());
        // Other calls may have moved the client round to a node that this one has tried.
        int index = current;
        while (hasUntriedNode(retries) && retries.failedNodes.get(index)) {
            index = (index + 1) % nodes.size();
        }
        Node node = nodes.get(index);
        HttpRequest request = call.request(node.base)
                .header("Authorization", "Bearer " + apiKey)
                .header("User-Agent", "fencepost-java")
                .build();
        long sentAt = Clock.now();
        try {
            long answerBy = sentAt + Math.max(attemptTimeout, SHORTEST_ATTEMPT);
            Node.Response response = node.exchange(request, answerBy, call.waits() && nodes.size() > 1);
            return new Reply(
                    call.read(node.base, response.code(), response.retryAfter(), Json.parse(response.body())), sentAt);
        } catch (FencepostException error) {
            boolean noReply = error instanceof UnexpectedReply
                    || error instanceof Unreachable
                    || (error instanceof OutcomeUnknown && error.httpStatus == 0);
            if (noReply || error.httpStatus >= 500) {
                retries.failedNodes.set(index);
                if (index == current) {
                    moves.compareAndSet(movesSeen, movesSeen + 1);
                }
            }
            retries.movesOn = noReply && hasUntriedNode(retries);
            throw error;
        }
    }

    private boolean hasUntriedNode(Retries retries) {
        return retries.failedNodes.cardinality() < nodes.size();
    }
}
