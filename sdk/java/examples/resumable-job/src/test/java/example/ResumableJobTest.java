package example;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import fencepost.FencepostException.LeaseLost;
import fencepost.junit.FencepostExtension;
import fencepost.junit.TestProject;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(FencepostExtension.class)
class ResumableJobTest {
    @Test
    void aSuccessorRepeatsOnlyThePageThatWasUnderWay(TestProject project) throws InterruptedException {
        List<Integer> written = new ArrayList<>();
        ResumableJob.Store losesTheLease = (page, token) -> {
            written.add(page);
            if (page == 2) {
                project.lose("examples/export");
            }
        };
        assertThrows(LeaseLost.class, () -> ResumableJob.export(project.client(), losesTheLease));

        ResumableJob.export(project.client(), (page, token) -> written.add(page));
        assertEquals(List.of(0, 1, 2, 2, 3, 4), written);
    }
}
