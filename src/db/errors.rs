//! Sorts the driver's errors into outages of the database and bugs in the node.

use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::domain::Error;

/// Prefixes of the SQLSTATE codes that blame the server's state and not the statement. In order: the connection, a
/// read-only server, prepared statements behind a pooler (two codes), the login, the database's name, a dropped
/// schema, resources, locks, an operator's action, the system, and damaged data.
const OUTAGE_CODES: [&str; 12] = [
    "08", "25006", "26000", "42P05", "28", "3D", "3F", "53", "55P03", "57", "58", "XX",
];
/// After these errors the connection is discarded: its server has become read-only, or its prepared
/// statements no longer match the server's.
const CONNECTION_UNUSABLE_CODES: [&str; 3] = ["25006", "26000", "42P05"];

pub const LOCK_TIMEOUT: &str = "55P03";

pub fn database_error(cause: impl std::fmt::Display) -> Error {
    Error::unavailable("the database is unavailable", cause)
}

pub fn statement_error(error: &sqlx::Error) -> Error {
    match error {
        sqlx::Error::Database(refusal) => {
            server_error(&refusal.code().unwrap_or_default(), &explain(error))
        }
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::Protocol(_) => {
            database_error(error)
        }
        _ => Error::internal(error),
    }
}

/// Treats any error that is not an outage as a bug in the statement.
pub fn server_error(code: &str, message: &str) -> Error {
    if OUTAGE_CODES.iter().any(|start| code.starts_with(start)) {
        database_error(message)
    } else {
        Error::internal(message)
    }
}

pub fn leaves_connection_usable(error: &sqlx::Error) -> bool {
    let refusal = error.as_database_error();
    let refusal = refusal.and_then(|refusal| refusal.try_downcast_ref::<PgDatabaseError>());
    refusal.is_some_and(|refusal| {
        refusal.severity() == PgSeverity::Error
            && !CONNECTION_UNUSABLE_CODES.contains(&refusal.code())
    })
}

/// The error's text. It adds the likely cause if a prepared statement is missing or duplicated, or if
/// Postgres does not know the time zone UTC, which the driver asks for.
pub fn explain(error: &sqlx::Error) -> String {
    if has_code(error, "26000") || has_code(error, "42P05") {
        format!("{error}; a pooler such as PgBouncer needs pool_mode = session")
    } else if has_code(error, "22023") && error.to_string().contains("TimeZone") {
        format!("{error}; the machine that runs Postgres has no time zone files: install tzdata")
    } else {
        error.to_string()
    }
}

pub fn has_code(error: &sqlx::Error, code: &str) -> bool {
    error
        .as_database_error()
        .and_then(|error| error.code())
        .is_some_and(|found| found == code)
}
