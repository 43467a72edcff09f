package fencepost;

import fencepost.FencepostException.InvalidRequest;
import fencepost.FencepostException.Misconfigured;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.temporal.IsoFields;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Names the run of a recurring job, as the command line and the other SDKs do. */
final class Periods {
    private static final int MINUTES_PER_DAY = 24 * 60;
    private static final Map<String, String> SYNONYMS =
            Map.of("minute", "1m", "hour", "1h", "hourly", "1h", "daily", "day", "weekly", "week", "monthly", "month");
    private static final Pattern COUNTED = Pattern.compile("(\\d{1,6})\\s*([mhd])");
    /** Such as JST-9. Not every client could follow rules for daylight saving after it. */
    private static final Pattern POSIX_OFFSET =
            Pattern.compile("(?:[A-Za-z]{3,}|<[\\w+-]{3,}>)([+-]?)([01]?\\d|2[0-3])(?::([0-5]\\d))?");

    private Periods() {}

    /** @param tz the variable TZ, or null */
    static String runId(String period, Instant at, String tz) {
        if (period.strip().matches("\\d+\\s*M")) {
            throw notAPeriod(period, "M could mean minutes or months; write m for minutes, or month");
        }
        String name = period.strip().toLowerCase(Locale.ROOT);
        name = SYNONYMS.getOrDefault(name, name);
        if (!name.matches("day|week|month")) {
            int minutes = minutesIn(name);
            // Cron fires in both of the hours that the local clock repeats.
            return partOfDay(minutes, at, minutes <= 60 ? ZoneOffset.UTC : zone(tz));
        }
        LocalDate date = LocalDate.ofInstant(at, zone(tz));
        return switch (name) {
            case "day" -> date.toString();
            case "month" -> date.toString().substring(0, 7);
            default ->
                String.format(
                        Locale.ROOT,
                        "%d-W%02d",
                        date.get(IsoFields.WEEK_BASED_YEAR),
                        date.get(IsoFields.WEEK_OF_WEEK_BASED_YEAR));
        };
    }

    private static int minutesIn(String period) {
        Matcher parts = COUNTED.matcher(period);
        int minutes = parts.matches()
                ? Integer.parseInt(parts.group(1))
                        * Map.of("m", 1, "h", 60, "d", MINUTES_PER_DAY).get(parts.group(2))
                : 0;
        if (minutes == 0) {
            throw notAPeriod(period, "give minute, hour, day, week or month, or a part of a day such as 15m or 6h");
        } else if (minutes >= MINUTES_PER_DAY) {
            throw notAPeriod(period, "say day, week or month, which follow the local calendar");
        } else if (MINUTES_PER_DAY % minutes != 0) {
            throw notAPeriod(period, "it must divide a day evenly, as 15m and 6h do");
        }
        return minutes;
    }

    private static String partOfDay(int minutes, Instant at, ZoneId zone) {
        LocalDateTime local = LocalDateTime.ofInstant(at, zone);
        int minuteOfDay = local.getHour() * 60 + local.getMinute();
        // A start that the clock skips or repeats is read with the offset from before the change.
        var start = local.toLocalDate()
                .atStartOfDay()
                .plusMinutes(minuteOfDay / minutes * (long) minutes)
                .atZone(zone)
                .withZoneSameInstant(ZoneOffset.UTC);
        boolean inHours = minutes % 60 == 0;
        String layout = inHours && start.getMinute() == 0 ? "uuuu-MM-dd'T'HH'Z'" : "uuuu-MM-dd'T'HH:mm'Z'";
        int count = inHours ? minutes / 60 : minutes;
        return start.format(DateTimeFormatter.ofPattern(layout, Locale.ROOT))
                + (count > 1 ? "/" + count + (inHours ? "h" : "m") : "");
    }

    /** The JVM would take a TZ that it cannot read for some fixed offset, and name other runs than the other hosts. */
    private static ZoneId zone(String tz) {
        if (tz == null) {
            return ZoneId.systemDefault();
        }
        try {
            String name = tz.replaceFirst("^:", "");
            if (name.startsWith("/")) {
                Path file = Path.of(name);
                Path target = Files.exists(file) ? file.toRealPath() : Files.readSymbolicLink(file);
                name = target.toString().replaceFirst("^.*zoneinfo/", "");
            }
            Matcher posix = POSIX_OFFSET.matcher(name);
            if (name.matches("(?i)((Etc/)?(UTC|GMT))?")) {
                return ZoneOffset.UTC;
            } else if (posix.matches()) {
                int minutes = 60 * Integer.parseInt(posix.group(2))
                        + (posix.group(3) == null ? 0 : Integer.parseInt(posix.group(3)));
                // POSIX counts westwards.
                return ZoneOffset.ofTotalSeconds(60 * (posix.group(1).equals("-") ? minutes : -minutes));
            } else if (ZoneId.getAvailableZoneIds().contains(name)) {
                return ZoneId.of(name);
            }
        } catch (IOException | DateTimeException unreadable) {
            // The advice is the same.
        }
        throw new Misconfigured("cannot tell the local time: TZ is \"" + tz
                + "\", which is not a time zone that can be read here; set TZ to a name such as Europe/London");
    }

    private static InvalidRequest notAPeriod(String period, String advice) {
        return new InvalidRequest("once_per", "\"" + period + "\" is not a period: " + advice);
    }
}
