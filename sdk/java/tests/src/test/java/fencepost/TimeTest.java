package fencepost;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TimeTest {
    private long awake = 1000;
    private long wall = 1_800_000_000_000L;
    private long uptime = 50_000;

    static Stream<String> sharedRunIds() throws IOException {
        return Files.readAllLines(Path.of("../../scenarios/periods.txt")).stream()
                .filter(line -> !line.isBlank() && !line.startsWith("#"));
    }

    @ParameterizedTest
    @MethodSource("sharedRunIds")
    void aRunIsNamedAsInEveryOtherClient(String line) {
        String[] words = line.split(" ");
        Instant at = Instant.parse(words[2]);
        if (words[3].equals("error")) {
            assertThatThrownBy(() -> Periods.runId(words[1], at, words[0]))
                    .isInstanceOf(FencepostException.Misconfigured.class);
        } else {
            assertThat(Periods.runId(words[1], at, words[0])).isEqualTo(words[3]);
        }
    }

    /** The system's clocks are stood in for, since a test cannot put the machine to sleep. */
    @Test
    void theClockCountsASleepAndNoStepOfTheWallClock() {
        Clock clock = new Clock(() -> awake, () -> wall, () -> uptime);
        wall += 3_600_000;
        assertThat(clock.read()).isEqualTo(1000);
        wall -= 7_200_000;
        assertThat(clock.read()).isEqualTo(1000);
        wall += 90_000;
        uptime += 90_000;
        assertThat(clock.read()).isEqualTo(91_000);
        assertThat(clock.read()).isEqualTo(91_000);
    }

    @Test
    void withNoUptimeTheClockNeverRunsSlow() {
        Clock clock = new Clock(() -> awake, () -> wall, () -> wall);
        wall -= 3_600_000;
        assertThat(clock.read()).isEqualTo(1000);
        wall += 90_000;
        assertThat(clock.read()).isEqualTo(91_000);
    }
}
