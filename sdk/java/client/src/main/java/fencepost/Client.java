package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.FencepostException.InvalidRequest;
import fencepost.FencepostException.Misconfigured;
import java.time.Duration;
import javax.net.ssl.SSLContext;

/**
 * Talks to one project. Make one and share it: it is safe for concurrent use, and renews all its holds together. It
 * needs no closing.
 */
public final class Client {
    private final Transport transport;
    private final Scheduler scheduler;

    /**
     * A resource at one moment.
     *
     * @param available whether an acquire would have been granted
     * @param active how many hold it
     * @param queued how many wait for it
     */
    public record Status(boolean available, int active, int queued) {}

    private Client(Transport transport) {
        this.transport = transport;
        this.scheduler = new Scheduler(transport);
    }

    /** Reads {@code FENCEPOST_URL} and {@code FENCEPOST_API_KEY}. It does not connect. */
    public static Client fromEnvironment() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    /** {@link #hold(String, LeaseOptions)}, with the default options. */
    public Lease hold(String resource) throws InterruptedException {
        return hold(resource, new LeaseOptions());
    }

    /**
     * Takes a lease, and renews it until it is closed.
     *
     * @throws FencepostException.Denied if the resource is busy, and any wait has run out
     * @throws InterruptedException which also leaves the queue. A grant that was on its way expires
     */
    public Lease hold(String resource, LeaseOptions options) throws InterruptedException {
        Lease lease = new Lease(new Acquisition(transport, resource, options).acquireForWork(), options, scheduler);
        scheduler.add(lease);
        return lease;
    }

    /** Takes a lease that the caller must renew and release. */
    public Grant acquire(String resource, LeaseOptions options) throws InterruptedException {
        if (options.needsHold()) {
            throw new InvalidRequest(null, "once, oncePer, margin and minHold are for hold, and not for acquire");
        }
        return new Acquisition(transport, resource, options).acquire();
    }

    /**
     * Renews this client's holds on a resource now, and waits for the answer. So a hold that was revoked is lost when
     * this returns, and not at its next renewal.
     */
    public void renewNow(String resource) throws InterruptedException {
        for (Lease lease : scheduler.leasesOn(resource)) {
            try {
                if (lease.tenure.isRunning()) {
                    lease.tenure.renewed(transport.perform(Call.renew(lease.leaseId(), Json.object())));
                }
            } catch (FencepostException error) {
                lease.loseIfFinal(error);
                if (lease.tenure.isRunning()) {
                    throw error;
                }
            }
        }
    }

    /**
     * Asks whether a token's lease is live, and returns the time that it has left. The answer can be out of date by
     * the time you act on it.
     *
     * @param operation what the holder was about to do, for the history. It may be null
     * @throws FencepostException.Stale if it is not, which the resource's history then shows
     */
    public Duration verify(String resource, long fencingToken, String operation) throws InterruptedException {
        return Duration.ofMillis(Clock.until(transport
                .perform(Call.verify(resource, fencingToken, operation))
                .deadline()));
    }

    public Status status(String resource) throws InterruptedException {
        JsonNode status = transport
                .perform(Call.onResource("GET", resource, "status", Json.object(), "active"))
                .json();
        return new Status(
                status.path("status").asText().equals("AVAILABLE"),
                status.path("active").asInt(),
                status.path("queued").asInt());
    }

    /** Where the server is, and how to talk to it. A proxy is set for the whole JVM, as with -Dhttps.proxyHost. */
    public static final class Builder {
        private String url = System.getenv("FENCEPOST_URL");
        private String apiKey = System.getenv("FENCEPOST_API_KEY");
        private Duration timeout = Duration.ofSeconds(15);
        private SSLContext sslContext;

        private Builder() {}

        /**
         * The server's address, or those of up to 16 nodes with commas between. The default is {@code FENCEPOST_URL},
         * and then {@code http://127.0.0.1:8080}.
         */
        public Builder url(String url) {
            this.url = url;
            return this;
        }

        /** The default is {@code FENCEPOST_API_KEY}. */
        public Builder apiKey(String apiKey) {
            this.apiKey = apiKey;
            return this;
        }

        /** How long a call is retried, beyond any wait that it asks for. The default is 15 seconds. */
        public Builder timeout(Duration timeout) {
            this.timeout = timeout;
            return this;
        }

        /** For a private certificate authority, or a client certificate. */
        public Builder sslContext(SSLContext sslContext) {
            this.sslContext = sslContext;
            return this;
        }

        /** @throws Misconfigured if a setting is missing or malformed */
        public Client build() {
            String key = apiKey == null ? "" : apiKey.strip();
            if (!key.matches("[!-~]+")) {
                throw new Misconfigured(
                        (key.isEmpty() ? "there is no API key" : "the API key has characters that no key has")
                                + ": check FENCEPOST_API_KEY");
            }
            if (timeout.isNegative() || timeout.isZero()) {
                throw new Misconfigured("the timeout is " + timeout + ": give more than zero");
            }
            var addresses = Addresses.parse(url == null || url.isEmpty() ? "http://127.0.0.1:8080" : url);
            return new Client(new Transport(addresses, key, Clock.millis(timeout), sslContext));
        }
    }
}
