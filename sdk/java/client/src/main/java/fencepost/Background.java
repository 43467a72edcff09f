package fencepost;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** The client's threads, and its log. The threads end when idle and keep no JVM alive, so nothing needs closing. */
final class Background {
    static final System.Logger LOG = System.getLogger("fencepost");
    static final ExecutorService THREADS = Executors.newCachedThreadPool(Background::thread);

    private Background() {}

    static ExecutorService atMost(int threads) {
        var pool = new ThreadPoolExecutor(
                threads, threads, 10, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Background::thread);
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    private static Thread thread(Runnable task) {
        Thread thread = new Thread(null, task, "fencepost", 0, false);
        thread.setDaemon(true);
        return thread;
    }
}
