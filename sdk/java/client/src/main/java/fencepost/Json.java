package fencepost;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.SerializationFeature;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.MissingNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import fencepost.FencepostException.InvalidRequest;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Optional;

/**
 * A JSON value, such as a checkpoint. The client writes any other object with Jackson 2. To use a mapper of your own,
 * pass it a {@code Json}, and read {@link #text}.
 *
 * @param text the value as JSON
 */
public record Json(String text) {
    private static final JsonMapper MAPPER = JsonMapper.builder()
            .findAndAddModules()
            .disable(SerializationFeature.WRITE_DATES_AS_TIMESTAMPS)
            .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
            .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
            .enable(JsonNodeFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .build();

    /** Reads the value as a number, a string, a record, a map or any other type that Jackson can make. */
    public <T> T as(Class<T> type) {
        try {
            return MAPPER.readValue(text, type);
        } catch (JsonProcessingException error) {
            throw new IllegalArgumentException(
                    "the value is no " + type.getName() + ": " + error.getOriginalMessage(), error);
        }
    }

    static Optional<Json> of(JsonNode value) {
        return value.isMissingNode() ? Optional.empty() : Optional.of(new Json(value.toString()));
    }

    static ObjectNode object() {
        return MAPPER.createObjectNode();
    }

    /** Reading the text back refuses what JSON cannot carry, such as NaN. */
    static JsonNode encode(String field, Object value) {
        try {
            String text = value instanceof Json json ? json.text : MAPPER.writeValueAsString(value);
            return MAPPER.readValue(text, JsonNode.class);
        } catch (JsonProcessingException error) {
            throw new InvalidRequest(field, field + " cannot be written as JSON: " + error.getOriginalMessage());
        }
    }

    static byte[] bytes(JsonNode value) {
        try {
            return MAPPER.writeValueAsBytes(value);
        } catch (JsonProcessingException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** A missing node, if it is not JSON. */
    static JsonNode parse(byte[] body) {
        try {
            return MAPPER.readTree(body);
        } catch (IOException error) {
            return MissingNode.getInstance();
        }
    }
}
