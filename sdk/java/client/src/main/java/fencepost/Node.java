package fencepost;

import fencepost.FencepostException.Misconfigured;
import fencepost.FencepostException.OutcomeUnknown;
import fencepost.FencepostException.Unreachable;
import java.io.ByteArrayOutputStream;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpConnectTimeoutException;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLHandshakeException;

/** One address of the service, and single exchanges with it. */
final class Node {
    private static final long PROBE_INTERVAL = 3000;
    private static final long PROBE_TIMEOUT = 3000;
    private static final int MAX_REPLY_BYTES = 8 << 20;

    final String base;
    private final HttpClient http;
    private long nextProbeAt;
    private volatile long lastFailedProbeAt = -1;

    record Response(int code, String retryAfter, byte[] body) {}

    Node(String base, HttpClient http) {
        this.base = base;
        this.http = http;
    }

    /** With {@code probes}, it gives up on a node that hangs, which is as quiet as one that waits. */
    Response exchange(HttpRequest request, long answerBy, boolean probes) throws InterruptedException {
        long began = Clock.now();
        // Not sendAsync, whose result goes through the common pool. The work may be keeping that busy.
        Future<Response> response = Background.THREADS.submit(() -> send(request));
        try {
            while (true) {
                try {
                    return response.get(Math.min(Clock.until(answerBy), Clock.TICK), TimeUnit.MILLISECONDS);
                } catch (TimeoutException notYet) {
                    if (Clock.now() >= answerBy || (probes && hangs(began))) {
                        throw new OutcomeUnknown("no answer from " + base + " in time", null);
                    }
                }
            }
        } catch (ExecutionException failure) {
            throw noReply(failure.getCause());
        } finally {
            response.cancel(true); // This closes the connection, so a waiter leaves its queue.
        }
    }

    private Response send(HttpRequest request) throws Exception {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        HttpResponse<Void> response = http.send(request, BodyHandlers.ofByteArrayConsumer(chunk -> {
            chunk.ifPresent(body::writeBytes);
            if (body.size() > MAX_REPLY_BYTES) {
                throw new IllegalStateException("the reply is too long");
            }
        }));
        if (response.statusCode() == 407) {
            throw new Misconfigured("the proxy for " + base + " asks for a password, which this client cannot give");
        }
        return new Response(
                response.statusCode(),
                response.headers().firstValue("Retry-After").orElse(""),
                body.toByteArray());
    }

    private FencepostException noReply(Throwable cause) {
        if (cause instanceof Misconfigured misconfigured) {
            return misconfigured;
        }
        String advice = " (" + cause + "): check FENCEPOST_URL, that the server is running, and any proxy settings";
        boolean nothingWasSent = cause instanceof ConnectException
                || cause instanceof HttpConnectTimeoutException
                || isTlsFailure(cause);
        return nothingWasSent
                ? new Unreachable("cannot reach " + base + advice, cause)
                : new OutcomeUnknown("no answer from " + base + advice, cause);
    }

    /** A wrong certificate, or https:// for a server that speaks plain HTTP. */
    static boolean isTlsFailure(Throwable cause) {
        return cause instanceof SSLHandshakeException
                || (cause instanceof SSLException
                        && String.valueOf(cause.getMessage()).contains("Unrecognized SSL message"));
    }

    /** All calls that wait on this node share one probe of /healthz, which costs no unit. */
    private synchronized boolean hangs(long waitingSince) {
        long now = Clock.now();
        if (now >= waitingSince + PROBE_INTERVAL && now >= nextProbeAt) {
            nextProbeAt = now + PROBE_INTERVAL;
            Background.THREADS.execute(this::probe);
        }
        return lastFailedProbeAt >= waitingSince;
    }

    private void probe() {
        long began = Clock.now();
        HttpRequest request =
                HttpRequest.newBuilder(URI.create(base + "/healthz")).build();
        try {
            // A gateway that does not pass this route says nothing about the node.
            if (exchange(request, began + PROBE_TIMEOUT, false).code() >= 500) {
                lastFailedProbeAt = began;
            }
        } catch (FencepostException | InterruptedException error) {
            lastFailedProbeAt = began;
        }
    }
}
