package fencepost.junit;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.Client;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** An empty project on a real server, with no limit on its units. */
public final class TestProject {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final String url;
    private final String apiKey;
    private final Client client;

    TestProject(String url, String apiKey) {
        this.url = url;
        this.apiKey = apiKey;
        this.client = Client.builder().url(url).apiKey(apiKey).build();
    }

    public String url() {
        return url;
    }

    /** An admin key. */
    public String apiKey() {
        return apiKey;
    }

    /** Give this to the code under test. */
    public Client client() {
        return client;
    }

    /**
     * Ends every lease on a resource, and frees it for a successor. The holds of {@link #client} are lost when this
     * returns. Any other holder finds out at its next call.
     *
     * @throws AssertionError if nobody holds the resource
     */
    public void lose(String resource) throws InterruptedException {
        loseSilently(resource);
        client.renewNow(resource);
    }

    /** As {@link #lose}, but no holder is told. So it goes on like a worker that was paused, and tests your guard. */
    public void loseSilently(String resource) throws InterruptedException {
        List<String> leaseIds = leasesOn(resource);
        if (leaseIds.isEmpty()) {
            throw new AssertionError("nobody holds \"" + resource + "\", so there is no lease to lose");
        }
        for (String leaseId : leaseIds) {
            call("POST", "leases/" + leaseId + "/revoke?immediate=true&reason=a+test");
        }
    }

    private List<String> leasesOn(String resource) throws InterruptedException {
        List<String> leaseIds = new ArrayList<>();
        String list = "leases?limit=1000&prefix=" + escape(resource);
        for (String path = list; path != null; ) {
            JsonNode page = call("GET", path);
            for (JsonNode lease : page.get("leases")) {
                if (lease.get("resource").asText().equals(resource)) {
                    leaseIds.add(lease.get("lease_id").asText());
                }
            }
            path = page.hasNonNull("next_cursor")
                    ? list + "&cursor=" + escape(page.get("next_cursor").asText())
                    : null;
        }
        return leaseIds;
    }

    private JsonNode call(String method, String path) throws InterruptedException {
        HttpRequest request = HttpRequest.newBuilder(URI.create(url + "/v1/" + path))
                .method(method, BodyPublishers.noBody())
                .header("Authorization", "Bearer " + apiKey)
                .timeout(Duration.ofSeconds(30))
                .build();
        try {
            var response = HTTP.send(request, BodyHandlers.ofString());
            if (response.statusCode() != 200) {
                throw new IllegalStateException("the temporary Fencepost server answered " + response.body());
            }
            return TemporaryServer.JSON.readTree(response.body());
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private static String escape(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8);
    }
}
