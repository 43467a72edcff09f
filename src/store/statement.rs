//! Builds a call of one SQL function, and reads what it returns.

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgConnection, PgRow};
use sqlx::{Arguments, Encode, Postgres, Row, Type};
use tokio::time::Instant;
use uuid::Uuid;

use super::admission::{Lane, Priority};
use super::pool::fetch_row;
use super::{CALL_DEADLINE, Store, database_error};
use crate::domain::caller::{Caller, Rate};
use crate::domain::names::ResourceTag;
use crate::domain::replay::Replay;
use crate::domain::{Error, Result};

/// What the database decided about a call. It has committed.
pub struct Decision<T> {
    /// Always [`Error::Refused`] if an error.
    pub outcome: Result<T>,
    pub units_remaining: Option<i64>,
    pub rate: Option<Rate>,
    /// From receiving the request to sending the deciding statement.
    head_start: Duration,
}

impl<T> Decision<T> {
    /// The database counts `valid_for_ms` from its decision, and callers from their request.
    /// `add` gets the milliseconds that surely passed between the two.
    pub fn with_head_start(mut self, add: impl FnOnce(&mut T, u64)) -> Self {
        if let Ok(body) = &mut self.outcome {
            add(body, self.head_start.as_millis().try_into().unwrap_or(0));
        }
        self
    }
}

impl<T> Decision<Option<T>> {
    /// `None` if the call is to go on waiting.
    pub fn transpose(self) -> Option<Decision<T>> {
        let Self {
            outcome,
            units_remaining,
            rate,
            head_start,
        } = self;
        Some(Decision {
            outcome: outcome.transpose()?,
            units_remaining,
            rate,
            head_start,
        })
    }
}

#[must_use]
pub(super) struct Statement<'a> {
    store: &'a Store,
    function: &'static str,
    arguments: Result<PgArguments>,
    lane: Lane,
    received_at: Instant,
}

impl Store {
    /// A function that acts for no project, or takes no caller. These share one lane.
    pub(super) fn function(&self, function: &'static str) -> Statement<'_> {
        let now = Instant::now();
        Statement {
            store: self,
            function,
            arguments: Ok(PgArguments::default()),
            lane: Lane {
                project_id: Uuid::nil(),
                resource: None,
                priority: Priority::Ordinary,
                deadline: now + CALL_DEADLINE,
            },
            received_at: now,
        }
    }

    /// A function whose first argument is the project.
    pub(super) fn project_function(
        &self,
        function: &'static str,
        project_id: Uuid,
    ) -> Statement<'_> {
        let mut statement = self.function(function).bind(project_id);
        statement.lane.project_id = project_id;
        statement
    }

    /// A function whose first arguments are the caller's project and key.
    pub(super) fn call(&self, function: &'static str, caller: &Caller) -> Statement<'_> {
        let mut statement = self
            .project_function(function, caller.project_id)
            .bind(caller.key_id);
        statement.received_at = caller.received_at;
        statement.started_at(caller.received_at)
    }
}

impl Statement<'_> {
    pub fn bind<'v>(mut self, value: impl Encode<'v, Postgres> + Type<Postgres>) -> Self {
        self.arguments = self.arguments.and_then(|mut arguments| {
            arguments.add(value).map_err(Error::internal)?;
            Ok(arguments)
        });
        self
    }

    pub fn bind_replay(self, replay: Option<&Replay>) -> Self {
        self.bind(replay.map(|replay| &replay.request_id))
            .bind(replay.map(|replay| replay.fingerprint))
    }

    /// Says which resource's row the function locks.
    pub fn locking(mut self, resource: ResourceTag) -> Self {
        self.lane.resource = Some(resource);
        self
    }

    pub fn priority(mut self, priority: Priority) -> Self {
        self.lane.priority = priority;
        self
    }

    /// Counts the deadline from this moment.
    pub fn started_at(mut self, moment: Instant) -> Self {
        self.lane.deadline = moment + CALL_DEADLINE;
        self
    }

    /// Runs a function that returns `reply`.
    pub async fn decide<T: DeserializeOwned>(self) -> Result<Decision<T>> {
        let columns = "body::text, refused, units_remaining, calls_per_minute, burst";
        let sql = format!("select {columns} from {}", self.invocation());
        let executed = self
            .store
            .pool
            .execute(self.lane, sql, self.arguments?)
            .await?;
        let row = executed.row;
        let units_remaining = column(&row, 2)?;
        let outcome = if column(&row, 1)? {
            Err(Error::Refused {
                refusal: body(&row)?,
                units_remaining,
            })
        } else {
            Ok(body(&row)?)
        };
        Ok(Decision {
            outcome,
            units_remaining,
            rate: Rate::from_plan(column(&row, 3)?, column(&row, 4)?),
            head_start: executed.sent_at.duration_since(self.received_at),
        })
    }

    /// Runs a function that returns JSON, a number or nothing.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T> {
        let sql = self.select_text();
        body(
            &self
                .store
                .pool
                .execute(self.lane, sql, self.arguments?)
                .await?
                .row,
        )
    }

    /// As [`Self::fetch`], on a connection outside the pool and with no deadline.
    pub async fn fetch_on<T: DeserializeOwned>(self, connection: &mut PgConnection) -> Result<T> {
        let sql = self.select_text();
        body(
            &fetch_row(connection, sql, self.arguments?)
                .await
                .map_err(database_error)?,
        )
    }

    fn select_text(&self) -> String {
        format!("select nullif({}::text, '')", self.invocation())
    }

    /// Made of the schema's hash, a constant and placeholders: no input reaches the SQL text.
    fn invocation(&self) -> String {
        let count = self.arguments.as_ref().map_or(0, Arguments::len);
        let placeholders: Vec<String> = (1..=count).map(|index| format!("${index}")).collect();
        format!(
            "{}.{}({})",
            self.store.schema,
            self.function,
            placeholders.join(",")
        )
    }
}

fn column<'r, T: sqlx::Decode<'r, Postgres> + Type<Postgres>>(
    row: &'r PgRow,
    index: usize,
) -> Result<T> {
    row.try_get(index).map_err(Error::internal)
}

fn body<T: DeserializeOwned>(row: &PgRow) -> Result<T> {
    let json: Option<&str> = column(row, 0)?;
    serde_json::from_str(json.unwrap_or("null")).map_err(Error::internal)
}
