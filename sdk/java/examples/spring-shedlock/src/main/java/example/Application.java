package example;

import fencepost.Client;
import fencepost.shedlock.FencepostLockProvider;
import java.time.Duration;
import net.javacrumbs.shedlock.core.LockProvider;
import net.javacrumbs.shedlock.spring.annotation.EnableSchedulerLock;
import net.javacrumbs.shedlock.spring.annotation.SchedulerLock;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Start it twice: one instance at a time runs the report. */
@SpringBootApplication
@EnableScheduling
@EnableSchedulerLock(defaultLockAtMostFor = "10m")
public class Application {
    public static void main(String[] arguments) {
        SpringApplication.run(Application.class, arguments);
    }

    @Bean
    LockProvider lockProvider() {
        return new FencepostLockProvider(Client.fromEnvironment());
    }

    @Component
    static class Report {
        private final Duration takes;

        Report(@Value("${report.takes:200ms}") Duration takes) {
            this.takes = takes;
        }

        @Scheduled(fixedDelayString = "${report.pause:500}")
        @SchedulerLock(name = "report", lockAtMostFor = "5s", lockAtLeastFor = "1s")
        public void run() throws InterruptedException {
            System.out.println(
                    "report with token " + FencepostLockProvider.lease("report").fencingToken());
            Thread.sleep(takes.toMillis());
        }
    }
}
