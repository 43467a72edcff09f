package fencepost;

import fencepost.BaseLease.Mode;
import fencepost.FencepostException.InvalidRequest;
import fencepost.FencepostException.Stale;
import java.lang.System.Logger.Level;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.text.Normalizer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import javax.sql.DataSource;

/**
 * Has your database refuse a holder that has been replaced. It works on Postgres, MySQL, MariaDB and SQLite, once that
 * database's file from {@code guards/} has been run in it.
 */
public final class JdbcGuard {
    /** The refusal is certain already, so a slow report must not hold it back for long. */
    private static final long REPORT_TIMEOUT = 3000;

    private final BaseLease lease;
    private final String name;
    /** In one order for all holders, so that none deadlock. */
    private final List<String> files;

    /** Statements that run behind the guard. They must not commit. */
    @FunctionalInterface
    public interface Work {
        void run(Connection connection) throws SQLException;
    }

    private JdbcGuard(BaseLease lease, String name, List<String> files) {
        this.lease = lease;
        this.name = name;
        this.files = files;
    }

    /** An exclusive holder fences every slot, and a semaphore's holder its own. */
    public static JdbcGuard of(BaseLease lease) {
        if (lease.mode() == Mode.SHARED) {
            throw new InvalidRequest("mode", lease + " is shared, so it must not write");
        }
        return new JdbcGuard(lease, lease.resource(), List.of());
    }

    /** Takes the place of the resource in the fence's name, as when two projects share a database. */
    public JdbcGuard named(String name) {
        return new JdbcGuard(lease, Objects.requireNonNull(name, "name"), files);
    }

    /** For a tree: the files that will be written. The lease must cover them. */
    public JdbcGuard paths(String... paths) {
        if (lease.mode() == Mode.SEMAPHORE) {
            throw new InvalidRequest("paths", "a semaphore's slot covers no paths");
        }
        // Other SDKs sort by code point.
        List<String> covered = Arrays.stream(paths)
                .map(this::coveredFile)
                .distinct()
                .sorted((one, other) -> Arrays.compare(
                        one.codePoints().toArray(), other.codePoints().toArray()))
                .toList();
        return new JdbcGuard(lease, name, covered);
    }

    /**
     * Opens a transaction, passes the guard, runs the work and commits.
     *
     * @throws Stale if the guard refuses. The work does not run
     * @throws FencepostException.LeaseLost if the lease was released, or its deadline has passed
     */
    public void inTransaction(DataSource source, Work work) throws SQLException {
        try (Connection connection = source.getConnection()) {
            boolean autoCommit = connection.getAutoCommit();
            connection.setAutoCommit(false);
            try {
                fence(connection);
                work.run(connection);
                connection.commit();
            } catch (SQLException | RuntimeException | Error failure) {
                try {
                    connection.rollback();
                    // Only after a rollback, since this would commit.
                    connection.setAutoCommit(autoCommit);
                } catch (SQLException another) {
                    failure.addSuppressed(another);
                }
                throw failure;
            }
            connection.setAutoCommit(autoCommit);
        }
    }

    /**
     * Passes the guard in a transaction that you commit, such as one of Spring's. Call it before you read or write, and
     * roll back if it throws.
     *
     * @throws Stale if the guard refuses
     * @throws FencepostException.LeaseLost if the lease was released, or its deadline has passed
     */
    public void fence(Connection connection) throws SQLException {
        if (connection.getAutoCommit()) {
            throw new IllegalStateException("the connection is in auto-commit mode, where the guard would be over "
                    + "before the write: begin a transaction first, or call inTransaction");
        }
        if (!lease.paths().isEmpty() && files.isEmpty()) {
            throw new InvalidRequest("paths", lease + " holds only some paths: give paths() the files that you write");
        }
        String database = connection.getMetaData().getDatabaseProductName();
        try {
            if (lease.paths().isEmpty()) {
                guard(connection, database, name, lease.mode() == Mode.SEMAPHORE ? lease.slot() : null);
            }
            for (String file : files) {
                guard(connection, database, name + "/" + file, 0);
            }
        } catch (SQLException error) {
            // SQLite has no SQLSTATE.
            boolean isRefusal = "FP001".equals(error.getSQLState())
                    || String.valueOf(error.getMessage()).contains("FENCEPOST_STALE:");
            if (isRefusal) {
                throw report(database, error);
            }
            throw error;
        }
        lease.throwIfTooLate();
    }

    /** @param slot null for every slot */
    private void guard(Connection connection, String database, String fence, Integer slot) throws SQLException {
        String guard = slot == null ? "fencepost_guard_all_slots" : "fencepost_guard";
        String values = slot == null ? "(?, ?)" : "(?, ?, ?)";
        String columns = slot == null ? " (resource, token)" : " (resource, token, slot)";
        String sql = switch (database) {
            case "PostgreSQL" -> "SELECT " + guard + values;
            case "MySQL", "MariaDB" -> "CALL " + guard + values;
            case "SQLite" -> "INSERT INTO " + guard + columns + " VALUES " + values;
            default ->
                throw new SQLFeatureNotSupportedException(
                        "there is no guard for " + database + ", but only for Postgres, MySQL, MariaDB and SQLite");
        };
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setString(1, fence);
            statement.setLong(2, lease.fencingToken());
            if (slot != null) {
                statement.setInt(3, slot);
            }
            statement.execute();
        }
    }

    /** Puts the refused write in the resource's history. */
    private Stale report(String database, SQLException refusal) {
        String cause = "a newer holder has taken over";
        try {
            Call verify = Call.verify(lease.resource(), lease.fencingToken(), "write to " + database);
            lease.transport.perform(verify, Clock.now() + REPORT_TIMEOUT, REPORT_TIMEOUT);
            cause = "the lease is live, so another project or resource shares this fence";
        } catch (Stale stale) {
            lease.loseIfFinal(stale);
        } catch (FencepostException error) {
            Background.LOG.log(Level.WARNING, "a refused write under " + lease + " could not be reported: " + error);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
        return new Stale(database + " refused " + lease + ": " + cause + "; do not retry", "expired", refusal);
    }

    /** In the server's spelling, since two spellings of one file would have a fence each. */
    private String coveredFile(String path) {
        List<String> parts =
                List.of(Normalizer.normalize(path, Normalizer.Form.NFC).split("[/\\\\]", -1));
        String file = parts.stream().filter(part -> !part.matches("\\.?")).collect(Collectors.joining("/"));
        if (parts.get(0).isEmpty()
                || parts.get(parts.size() - 1).matches("\\.?")
                || parts.contains("..")
                || file.contains("*")) {
            throw new InvalidRequest("paths", "\"" + path + "\" must name one file, from the tree's root");
        }
        List<String> held = lease.paths();
        if (!held.isEmpty() && held.stream().noneMatch(top -> top.equals(".") || (file + "/").startsWith(top + "/"))) {
            throw new InvalidRequest("paths", "the lease's paths do not cover \"" + file + "\"");
        }
        return file;
    }
}
