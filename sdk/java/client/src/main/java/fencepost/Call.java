package fencepost;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.LeaseLost;
import fencepost.FencepostException.OutcomeUnknown;
import fencepost.FencepostException.UnexpectedReply;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;

/**
 * One request, which is sent until it is answered, and the reading of its reply.
 *
 * @param path the route under {@code /v1/}
 * @param subject what is asked about. A reply that names anything else does not count
 * @param requiredFields fields that every success has, so that another server's 200 is not one
 */
record Call(String method, String path, ObjectNode fields, ObjectNode subject, List<String> requiredFields) {
    static Call acquire(String resource, ObjectNode fields) {
        fields.put("resource", resource).put("request_id", UUID.randomUUID().toString());
        List<String> requiredFields = List.of("resource", "lease_id", "fencing_token", "valid_for_ms", "mode");
        return new Call("POST", "leases", fields, Json.object().put("resource", resource), requiredFields);
    }

    static Call onLease(String method, String leaseId, String action, ObjectNode fields, String requiredField) {
        fields.put("request_id", UUID.randomUUID().toString());
        ObjectNode subject = Json.object().put("lease_id", leaseId);
        return new Call(
                method,
                "leases/" + escape(leaseId) + "/" + action,
                fields,
                subject,
                List.of("lease_id", requiredField));
    }

    static Call renew(String leaseId, ObjectNode fields) {
        return onLease("POST", leaseId, "renew", fields, "valid_for_ms");
    }

    static Call renewMany(List<String> leaseIds) {
        ObjectNode fields = Json.object();
        leaseIds.forEach(fields.putArray("lease_ids")::add);
        return new Call("POST", "leases/renew", fields, Json.object(), List.of("leases"));
    }

    static Call verify(String resource, long fencingToken, String operation) {
        ObjectNode fields = Json.object().put("fencing_token", Long.toString(fencingToken));
        return onResource("POST", resource, "verify", fields.put("operation", operation), "valid_for_ms");
    }

    /** The name goes in the query, where a gateway that tidies paths leaves it alone. */
    static Call onResource(String method, String resource, String action, ObjectNode fields, String requiredField) {
        String path = "resources/-/" + action + "?resource=" + escape(resource);
        return new Call(
                method, path, fields, Json.object().put("resource", resource), List.of("resource", requiredField));
    }

    boolean waits() {
        return fields.path("wait_seconds").asInt() > 0;
    }

    HttpRequest.Builder request(String base) {
        String url = base + "/v1/" + path;
        if (method.equals("POST") || method.equals("PUT")) {
            return HttpRequest.newBuilder(URI.create(url))
                    .header("Content-Type", "application/json")
                    .method(method, BodyPublishers.ofByteArray(Json.bytes(fields)));
        }
        // Some gateways drop the body of a DELETE.
        StringJoiner query = new StringJoiner("&", path.contains("?") ? "&" : "?", "").setEmptyValue("");
        fields.fieldNames()
                .forEachRemaining(
                        name -> query.add(name + "=" + escape(fields.get(name).asText())));
        return HttpRequest.newBuilder(URI.create(url + query)).method(method, BodyPublishers.noBody());
    }

    /** Returns a success, and throws what any other reply stands for. */
    JsonNode read(String base, int code, String retryAfter, JsonNode reply) {
        if (!isAboutSubject(reply)) {
            throw new UnexpectedReply(base + " answered about another resource or lease: a gateway altered the call "
                    + "or mixed up replies; have it pass paths unchanged");
        }
        if (code / 100 != 2) {
            FencepostException refusal = refusal(base, code, reply);
            long header = retryAfter.matches("\\d{1,9}") ? Long.parseLong(retryAfter) : 0;
            refusal.retryAfterMillis = 1000 * reply.path("retry_after_seconds").asLong(header);
            refusal.httpStatus = code;
            throw refusal;
        }
        if (!requiredFields.stream().allMatch(reply::hasNonNull)) {
            throw notFencepost(base, code);
        }
        if (reply.path("status").asText().equals("EXPIRED")) {
            String reason = reply.path("reason").asText("expired");
            throw new LeaseLost("the lease has ended (" + reason + "): stop the work", reason);
        }
        return reply;
    }

    private boolean isAboutSubject(JsonNode reply) {
        for (String name : List.of("resource", "lease_id")) {
            if (subject.has(name) && reply.hasNonNull(name) && !reply.get(name).equals(subject.get(name))) {
                return false;
            }
        }
        if (!fields.has("lease_ids") || !reply.has("leases")) {
            return true;
        }
        var answered = Json.object().arrayNode();
        reply.get("leases").forEach(entry -> answered.add(entry.get("lease_id")));
        return answered.equals(fields.get("lease_ids"));
    }

    private static FencepostException refusal(String base, int code, JsonNode reply) {
        String status = reply.path("status").asText();
        // The server's advice is to repeat a request id, and this client takes none.
        String message = reply.path("message").asText().replaceFirst(";[^;]*request_id.*", "");
        // A gateway may have these fields too, with a status such as "error" or "404".
        boolean isOurs = status.matches("[A-Z_]+") && !message.isEmpty();
        String answered = base + " answered HTTP " + code + ": " + (isOurs ? message : "try again later");
        if (code >= 500 || code == 408) {
            return new OutcomeUnknown(answered, null);
        } else if (isOurs) {
            return FencepostException.ofRefusal(status, message, reply);
        }
        return code == 429 ? new FencepostException.RateLimited(answered) : notFencepost(base, code);
    }

    private static UnexpectedReply notFencepost(String base, int code) {
        return new UnexpectedReply(
                base + " answered HTTP " + code + ", but not as Fencepost does: check FENCEPOST_URL");
    }

    private static String escape(String text) {
        return URLEncoder.encode(text, StandardCharsets.UTF_8);
    }
}
