package fencepost;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import com.fasterxml.jackson.databind.JsonNode;
import fencepost.junit.TestProject;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** The calls that the client lacks, as an admin. */
public record Api(TestProject project) {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    public JsonNode call(String method, String path) {
        HttpRequest request = HttpRequest.newBuilder(URI.create(project.url() + "/v1/" + path))
                .method(method, BodyPublishers.noBody())
                .header("Authorization", "Bearer " + project.apiKey())
                .build();
        var response = assertDoesNotThrow(() -> HTTP.send(request, BodyHandlers.ofByteArray()));
        JsonNode reply = Json.parse(response.body());
        assertThat(response.statusCode()).describedAs(reply.toString()).isEqualTo(200);
        return reply;
    }

    /** With its result, which a list leaves out. */
    public JsonNode lastLease(String resource) {
        JsonNode history = call("GET", "resources/" + resource + "/history");
        return call("GET", "leases/" + history.at("/leases/0/lease_id").asText());
    }
}
