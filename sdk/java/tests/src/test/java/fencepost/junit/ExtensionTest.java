package fencepost.junit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import fencepost.Client;
import fencepost.FencepostException.LeaseLost;
import fencepost.Lease;
import fencepost.LeaseOptions;
import java.time.Duration;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(FencepostExtension.class)
class ExtensionTest {
    private static final LeaseOptions AN_HOUR = new LeaseOptions().ttl(Duration.ofHours(1));

    private TestProject fromSetUp;

    @BeforeAll
    static void takeTheNameInTheProjectOfTheClass(Client client) throws InterruptedException {
        client.acquire("job", AN_HOUR);
    }

    @BeforeEach
    void setUp(TestProject project) {
        fromSetUp = project;
    }

    @RepeatedTest(2)
    void eachTestHasAProjectOfItsOwn(TestProject project, Client client) throws InterruptedException {
        assertThat(project).isSameAs(fromSetUp);
        assertThat(client).isSameAs(project.client());
        assertThat(client.acquire("job", AN_HOUR).previous()).isEmpty();
    }

    @Test
    void everyHolderOfJustThatNameIsLostAtOnce(TestProject project, Client client) throws InterruptedException {
        String name = "a/../é 100%2F?#&+";
        Lease first = client.hold(name, AN_HOUR.capacity(2));
        Lease second = client.hold(name, AN_HOUR.capacity(2));
        try (Lease neighbour = client.hold(name + "/2", AN_HOUR)) {
            project.lose(name);
            assertThat(first.state()).isEqualTo(Lease.State.LOST);
            assertThat(second.state()).isEqualTo(Lease.State.LOST);
            assertThat(neighbour.isSafe()).isTrue();
            assertThat(client.status(name)).isEqualTo(new Client.Status(true, 0, 0));
        }
        assertThatThrownBy(first::close).isInstanceOf(LeaseLost.class);
        assertThatThrownBy(second::close).isInstanceOf(LeaseLost.class);
    }

    @Test
    void aSilentLossLeavesTheHolderUnaware(TestProject project, Client client) throws InterruptedException {
        Lease lease = client.hold("job", AN_HOUR);
        project.loseSilently("job");
        assertThat(client.acquire("job", AN_HOUR).fencingToken()).isGreaterThan(lease.fencingToken());
        assertThat(lease.isSafe()).isTrue();
        assertThatThrownBy(lease::close).isInstanceOf(LeaseLost.class);
    }

    @Test
    void losingNothingFailsTheTest(TestProject project) {
        assertThatThrownBy(() -> project.lose("jbo"))
                .isInstanceOf(AssertionError.class)
                .hasMessageContaining("jbo");
    }
}
