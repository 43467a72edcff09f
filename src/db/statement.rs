//! Calls the SQL functions that are not operations: those of the node, of hosting and of the operator.

use std::time::Duration;

use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgConnection};
use sqlx::{Arguments, Encode, Postgres, Type};
use tokio::time::{Instant, timeout};
use uuid::Uuid;

use super::connect::{Purpose, Query, fetch};
use super::errors::{database_error, statement_error};
use super::functions::SCHEMA;
use super::pool::{self, Deadline, Lane, Priority, Target, Tenant};
use super::reply::Reply;
use super::{CALL_DEADLINE, Db};
use crate::domain::wire::Refusal;
use crate::domain::{Error, Result};

#[must_use]
pub struct Statement<'a> {
    db: &'a Db,
    function: &'static str,
    arguments: Result<PgArguments>,
    lane: Lane,
}

impl Db {
    /// A function that acts for no project.
    pub fn function(&self, function: &'static str) -> Statement<'_> {
        self.statement(function, Tenant::Visitors)
    }

    /// A function of the node's own background work.
    pub fn node_function(&self, function: &'static str) -> Statement<'_> {
        self.statement(function, Tenant::Node)
    }

    /// A function whose first argument is the project.
    pub fn project_function(&self, function: &'static str, project_id: Uuid) -> Statement<'_> {
        self.statement(function, Tenant::Project(project_id))
            .bind(project_id)
    }

    fn statement(&self, function: &'static str, tenant: Tenant) -> Statement<'_> {
        Statement {
            db: self,
            function,
            arguments: Ok(PgArguments::default()),
            lane: Lane {
                tenant,
                priority: Priority::Ordinary,
                targets: Vec::new(),
                is_grouped: false,
                takes_follower: false,
            },
        }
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

    /// Uses this project's share of the connections, if there is one.
    pub fn on_behalf_of(mut self, project_id: Option<Uuid>) -> Self {
        self.lane.tenant = project_id.map_or(self.lane.tenant, Tenant::Project);
        self
    }

    /// Says that the function reads a page of a list.
    pub fn listing(mut self) -> Self {
        self.lane.targets = vec![Target::List];
        self
    }

    pub fn priority(mut self, priority: Priority) -> Self {
        self.lane.priority = priority;
        self
    }

    /// Runs a function that returns JSON, a number or nothing.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T> {
        self.execute("").await?.answer.parse()
    }

    /// Runs a function that returns the SQL type `reply`. A refusal becomes the error.
    pub async fn decide(self) -> Result<()> {
        let refusal_of = format!("{}.refusal_of", *SCHEMA);
        let refusal: Option<Refusal> = self.execute(&refusal_of).await?.answer.parse()?;
        refusal.map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    /// As [`Self::fetch`], but on a new connection and with `limit` as its timeout.
    pub async fn fetch_slowly<T: DeserializeOwned>(self, limit: Duration) -> Result<T> {
        let mut connection = self.db.pool.connector.connect(Purpose::Upkeep).await?;
        let late = format!("no answer in {} seconds; run it again", limit.as_secs());
        let outcome = timeout(limit, self.fetch_on(&mut connection)).await;
        outcome.map_err(|_| database_error(late))?
    }

    /// As [`Self::fetch`], on a connection outside the pool and with no deadline.
    pub(super) async fn fetch_on<T: DeserializeOwned>(
        self,
        connection: &mut PgConnection,
    ) -> Result<T> {
        let row = fetch(connection, query(self.function, "", self.arguments?)).await;
        let (json,) = row.map_err(|error| statement_error(&error))?;
        Reply::of(json).answer.parse()
    }

    async fn execute(self, conversion: &str) -> Result<Reply> {
        let statement = pool::Statement::Query(query(self.function, conversion, self.arguments?));
        let deadline = Deadline::new(Instant::now() + CALL_DEADLINE);
        Ok(self
            .db
            .pool
            .execute(self.lane, deadline, statement)
            .await?
            .row)
    }
}

/// The SQL text has only the schema's name, constants and placeholders, so no input reaches it. The `case` runs
/// `commit_durably` first, so that a function that needs no durable commit can turn that off again.
fn query(function: &str, conversion: &str, arguments: PgArguments) -> Query {
    let placeholders: Vec<String> = (1..=arguments.len())
        .map(|index| format!("${index}"))
        .collect();
    let (schema, placeholders) = (&*SCHEMA, placeholders.join(","));
    let sql = format!(
        "select nullif({conversion}(case when {schema}.commit_durably() is not null \
         then {schema}.{function}({placeholders}) end)::text, '')"
    );
    Query { sql, arguments }
}

/// For a function whose one argument is `jsonb`.
pub(super) fn query_with_json(function: &str, json: serde_json::Value) -> Result<Query> {
    let mut arguments = PgArguments::default();
    arguments.add(json).map_err(Error::internal)?;
    Ok(query(function, "", arguments))
}

/// A duration in whole seconds, as the SQL functions take it.
pub fn seconds(span: Duration) -> i32 {
    i32::try_from(span.as_secs()).unwrap_or(i32::MAX)
}
