package fencepost.shedlock;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import fencepost.Client;
import fencepost.junit.FencepostExtension;
import java.util.concurrent.ExecutionException;
import net.javacrumbs.shedlock.core.ExtensibleLockProvider;
import net.javacrumbs.shedlock.core.SimpleLock;
import net.javacrumbs.shedlock.test.support.AbstractExtensibleLockProviderIntegrationTest;
import net.javacrumbs.shedlock.test.support.FuzzTester;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** ShedLock's own suite. The three tests that are overridden need a lock of less than a second. */
@ExtendWith(FencepostExtension.class)
class ShedLockSuiteTest extends AbstractExtensibleLockProviderIntegrationTest {
    private Client client;

    @BeforeEach
    void useProject(Client client) {
        this.client = client;
    }

    @Override
    protected ExtensibleLockProvider getLockProvider() {
        return new FencepostLockProvider(client);
    }

    @Override
    protected void assertUnlocked(String lockName) {
        assertThat(assertDoesNotThrow(() -> client.status(lockName)).available())
                .isTrue();
    }

    @Override
    protected void assertLocked(String lockName) {
        assertThat(assertDoesNotThrow(() -> client.status(lockName)).available())
                .isFalse();
    }

    /** The original's lockAtMostFor is 50 ms. */
    @Test
    @Override
    public void shouldTimeout() throws InterruptedException {
        doTestTimeout(ofSeconds(1));
    }

    /** The original's lockAtMostFor is 2 ms. */
    @Test
    @Override
    public void shouldNotBeAbleToExtendExpiredLock() {
        SimpleLock lock = getLockProvider()
                .lock(lockConfig(LOCK_NAME1, ofSeconds(1), ZERO))
                .orElseThrow();
        sleepFor(ofSeconds(2));
        assertThat(lock.extend(ofSeconds(10), ZERO)).isEmpty();
        assertUnlocked(LOCK_NAME1);
    }

    /** The original's lockAtLeastFor is 5 ms. At a second each, its 400 turns would take seven minutes. */
    @Test
    @Override
    public void fuzzTestShouldPass() throws ExecutionException, InterruptedException {
        ExtensibleLockProvider provider = getLockProvider();
        new FuzzTester(asked -> provider.lock(lockConfig(asked.getName(), asked.getLockAtMostFor(), ZERO)))
                .doFuzzTest();
    }
}
