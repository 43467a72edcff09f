package fencepost;

import fencepost.FencepostException.Misconfigured;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.List;
import java.util.regex.Pattern;

/** Reads a list of nodes. Its errors never repeat the text, which may be a key pasted in the wrong place. */
final class Addresses {
    private static final int MOST = 16;
    private static final Pattern PADDING = Pattern.compile("^[,\\s\\p{Z}]+|[,\\s\\p{Z}]+$");
    /** A comma that no scheme follows is part of a path. */
    private static final Pattern SEPARATOR = Pattern.compile("(?i)[,\\s\\p{Z}]+(?=https?://)");

    private static final Pattern SHAPE = Pattern.compile("(?i)https?://[^@?#]+");

    private Addresses() {}

    /** Each has no slash at its end. */
    static List<String> parse(String text) {
        List<String> addresses = SEPARATOR
                .splitAsStream(PADDING.matcher(text).replaceAll(""))
                .map(address -> address.replaceFirst("/+$", ""))
                .distinct()
                .toList();
        if (addresses.isEmpty() || !addresses.stream().allMatch(Addresses::isValid)) {
            String advice = text.contains(",") ? ", and each address needs its own http:// or https://" : "";
            if (text.matches("(?is).*://[^/]*_.*")) {
                advice += ", and Java takes no host name with an underscore";
            }
            throw new Misconfigured("the URL must look like https://host[:port], with no user or query" + advice
                    + ": check FENCEPOST_URL");
        }
        if (addresses.size() > MOST) {
            throw new Misconfigured("the URL lists more than " + MOST + " addresses: check FENCEPOST_URL");
        }
        return addresses;
    }

    private static boolean isValid(String address) {
        try {
            URI uri = new URI(address);
            return SHAPE.matcher(address).matches() && uri.getHost() != null && uri.getPort() <= 65_535;
        } catch (URISyntaxException error) {
            return false;
        }
    }
}
