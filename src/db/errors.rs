//! Says whose fault an error of the database's driver is.

use sqlx::postgres::{PgDatabaseError, PgSeverity};

use crate::domain::Error;

/// The starts of the SQLSTATE codes that speak of the server's state, not of the statement: the
/// connection, a read-only server, prepared statements behind a pooler, the login, the database's
/// name, a schema that has been dropped, resources, locks, an operator's action, the system, and
/// damaged data.
const OUTAGE_CODES: [&str; 12] = [
    "08", "25006", "26000", "42P05", "28", "3D", "3F", "53", "55P03", "57", "58", "XX",
];
/// A server that has become read-only, and prepared statements that are out of step.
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

/// A statement that the server found fault with is a bug, not an outage.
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

/// The error's text, with its likely cause if a prepared statement is missing or there twice, or if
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
