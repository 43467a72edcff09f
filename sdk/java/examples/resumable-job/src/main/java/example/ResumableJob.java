package example;

import fencepost.Client;
import fencepost.FencepostException.Completed;
import fencepost.Lease;
import fencepost.LeaseOptions;
import java.time.Duration;

/** A job that runs once, whichever machines start it, and resumes where a dead worker stopped. */
public final class ResumableJob {
    private static final int PAGES = 5;

    record Progress(int nextPage) {}

    interface Store {
        void write(int page, long fencingToken) throws InterruptedException;
    }

    private ResumableJob() {}

    public static void main(String[] arguments) throws InterruptedException {
        // A real store would hand the token to a guard with the write.
        Store store = (page, token) -> System.out.println("page " + page + " written with token " + token);
        try {
            export(Client.fromEnvironment(), store);
        } catch (Completed done) {
            System.out.println("already done: " + done.result().orElseThrow().as(Integer.class) + " pages");
        }
    }

    static void export(Client client, Store store) throws InterruptedException {
        LeaseOptions options = new LeaseOptions()
                .ttl(Duration.ofSeconds(30))
                .waitUpTo(Duration.ofMinutes(10))
                .once();
        try (Lease lease = client.hold("examples/export", options)) {
            int first = lease.checkpoint()
                    .map(saved -> saved.as(Progress.class).nextPage())
                    .orElse(0);
            for (int page = first; page < PAGES; page++) {
                lease.awaitSafe();
                store.write(page, lease.fencingToken());
                lease.saveCheckpoint(new Progress(page + 1));
            }
            lease.complete(PAGES);
        }
    }
}
