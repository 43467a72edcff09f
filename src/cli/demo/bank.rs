//! The store that the workers race for: an ordinary table in a database of its own.

use fencepost_client::wire::FencingToken;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgTransaction};

use super::Result;

pub const OPENING_BALANCE: i64 = 100;

/// The SQLSTATE with which the guard refuses a token.
const STALE_TOKEN: &str = "FP001";

pub async fn install(url: &str, guard_sql: &str) -> Result<()> {
    let mut connection = PgConnection::connect(url).await?;
    let table = "CREATE TABLE accounts (name text PRIMARY KEY, balance bigint NOT NULL)";
    sqlx::raw_sql(table).execute(&mut connection).await?;
    let guard = sqlx::raw_sql(AssertSqlSafe(guard_sql.to_owned()));
    let installed = guard.execute(&mut connection).await;
    installed.map_err(|cause| format!("cannot install the guard: {cause}"))?;
    Ok(())
}

pub struct Account {
    connection: PgConnection,
    name: String,
}

pub enum Write {
    Accepted,
    /// Holds the guard's error message.
    Rejected(String),
}

impl Account {
    pub async fn connect(url: &str, name: &str) -> Result<Self> {
        Ok(Self {
            connection: PgConnection::connect(url).await?,
            name: name.to_owned(),
        })
    }

    pub async fn open(&mut self) -> Result<()> {
        let insert = sqlx::query("INSERT INTO accounts VALUES ($1, $2)");
        let insert = insert.bind(&self.name).bind(OPENING_BALANCE);
        insert.execute(&mut self.connection).await?;
        Ok(())
    }

    /// With a token, calls the guard first, so that no earlier holder can write after this read.
    pub async fn read(&mut self, token: Option<FencingToken>) -> Result<i64> {
        let mut transaction = begin(&mut self.connection, &self.name, token).await?;
        let select = sqlx::query_scalar("SELECT balance FROM accounts WHERE name = $1");
        let balance = select.bind(&self.name).fetch_one(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(balance)
    }

    pub async fn write(&mut self, balance: i64, token: Option<FencingToken>) -> Result<Write> {
        let mut transaction = match begin(&mut self.connection, &self.name, token).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(STALE_TOKEN) => {
                return Ok(Write::Rejected(error.message().to_owned()));
            }
            begun => begun?,
        };
        let update = sqlx::query("UPDATE accounts SET balance = $2 WHERE name = $1");
        let update = update.bind(&self.name).bind(balance);
        update.execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(Write::Accepted)
    }
}

async fn begin<'a>(
    connection: &'a mut PgConnection,
    resource: &str,
    token: Option<FencingToken>,
) -> sqlx::Result<PgTransaction<'a>> {
    let mut transaction = connection.begin().await?;
    if let Some(FencingToken(token)) = token {
        let guard = sqlx::query("SELECT fencepost_guard($1, $2)");
        let guard = guard.bind(resource).bind(token);
        guard.execute(&mut *transaction).await?;
    }
    Ok(transaction)
}
