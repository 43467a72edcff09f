package fencepost.workers;

import fencepost.Client;
import fencepost.FencepostException;
import fencepost.JdbcGuard;
import fencepost.Lease;
import fencepost.LeaseOptions;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import javax.sql.DataSource;
import org.mariadb.jdbc.MariaDbDataSource;
import org.postgresql.ds.PGSimpleDataSource;
import org.sqlite.SQLiteDataSource;

/**
 * For guards/tests/test_jdbc.py. It reads a JDBC URL, a resource, and a capacity or a folder, and holds that lease. Each
 * further line is a way to write, an entry and any files, and is answered with what came of it.
 */
public final class GuardWorker {
    private GuardWorker() {}

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        DataSource source = open(input.readLine());
        String resource = input.readLine();
        String kind = input.readLine();
        LeaseOptions options = new LeaseOptions().ttl(Duration.ofHours(1));
        options = kind.matches("\\d+") ? options.capacity(Integer.parseInt(kind)) : options.paths(kind);
        Lease lease = Client.fromEnvironment().hold(resource, options);
        System.out.println(lease.leaseId());
        for (String line; (line = input.readLine()) != null; ) {
            try {
                write(source, lease, List.of(line.split(" ")));
                System.out.println("written");
            } catch (FencepostException | IllegalStateException | ArithmeticException error) {
                System.out.println(error.getClass().getSimpleName() + " " + lease.state());
            }
        }
    }

    private static void write(DataSource source, Lease lease, List<String> words) throws SQLException {
        JdbcGuard.Work insert = connection -> {
            try (PreparedStatement statement =
                    connection.prepareStatement("INSERT INTO log (resource, entry) VALUES (?, ?)")) {
                statement.setString(1, lease.resource());
                statement.setString(2, words.get(1));
                statement.execute();
            }
            if (words.get(1).equals("fail")) {
                throw new ArithmeticException("on purpose");
            }
        };
        JdbcGuard guard = JdbcGuard.of(lease);
        if (words.size() > 2) {
            guard = guard.paths(words.subList(2, words.size()).toArray(String[]::new));
        }
        String way = words.get(0);
        if (way.equals("released")) {
            lease.close();
        }
        if (way.equals("joined") || way.equals("autocommit")) {
            try (Connection connection = source.getConnection()) {
                connection.setAutoCommit(way.equals("autocommit"));
                guard.fence(connection);
                insert.run(connection);
                connection.commit();
            }
        } else {
            (way.equals("named") ? guard.named("shop/" + lease.resource()) : guard).inTransaction(source, insert);
        }
    }

    private static DataSource open(String url) throws SQLException {
        if (url.startsWith("jdbc:mariadb:")) {
            return new MariaDbDataSource(url);
        } else if (url.startsWith("jdbc:sqlite:")) {
            SQLiteDataSource sqlite = new SQLiteDataSource();
            sqlite.setUrl(url);
            return sqlite;
        }
        PGSimpleDataSource postgres = new PGSimpleDataSource();
        postgres.setUrl(url);
        return postgres;
    }
}
