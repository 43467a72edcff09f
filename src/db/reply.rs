//! What the database answers to a call: the SQL type `reply`.

use serde::Deserialize;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::PgRecordDecoder;
use sqlx::postgres::{PgHasArrayType, PgTypeInfo, PgTypeKind, PgValueRef};
use sqlx::{Decode, Postgres, Type, TypeInfo, ValueRef};
use time::OffsetDateTime;
use tokio::time::Instant;

use super::errors::{LOCK_TIMEOUT, server_error};
use crate::domain::answer::{Answer, Row};
use crate::domain::caller::Rate;
use crate::domain::fields::Value;
use crate::domain::wire::{JsonText, Status, Timestamp};
use crate::domain::{Error, Result};

#[derive(Default)]
pub struct Reply {
    /// `None` if the call failed. The answer is then a [`Failure`].
    refused: Option<bool>,
    units_remaining: Option<i64>,
    rate: Option<Rate>,
    pub units_charged: Option<i32>,
    pub charged_at: Option<OffsetDateTime>,
    pub answer: Answer,
    place: Option<i64>,
}

#[derive(Deserialize)]
struct Failure {
    code: String,
    message: String,
}

/// What the database decided about a call. It has committed.
pub struct Decision {
    /// An error is always [`Error::Refused`]. `Ok(None)` tells a waiting call to go on waiting.
    pub outcome: Result<Option<Answer>>,
    pub units_remaining: Option<i64>,
    pub rate: Option<Rate>,
    /// The place in the queue, for an acquire that is to go on waiting.
    pub place: Option<i64>,
    /// Just before the statement was sent.
    pub sent_at: Instant,
}

impl Reply {
    /// For a function that returns plain JSON.
    pub fn of(json: Option<String>) -> Self {
        let mut reply = Self::default();
        reply.answer.json = json;
        reply
    }

    /// The `status` that the caller sees. It is valid only for a call that was charged or refused.
    pub fn status(&self) -> Option<Status> {
        #[derive(Deserialize)]
        struct Body {
            status: Status,
        }
        let Some(row) = self.answer.rows.first() else {
            return self.answer.parse().ok().map(|body: Body| body.status);
        };
        Some(match (row.has("lease_id"), row.has("end_reason")) {
            (true, _) => Status::Granted,
            (false, true) => Status::Expired,
            (false, false) => Status::Renewed,
        })
    }

    /// Whether the database accepted the call's key.
    pub fn accepts_key(&self) -> bool {
        // A charge proves that the key was accepted, which saves parsing the body of each denial.
        self.refused.is_some_and(|refused| {
            !refused || self.units_charged.is_some() || self.status() != Some(Status::Unauthorized)
        })
    }

    pub fn timed_out_on_a_lock(&self) -> bool {
        let is_timeout = |failure: Failure| failure.code == LOCK_TIMEOUT;
        self.refused.is_none() && self.answer.parse().is_ok_and(is_timeout)
    }

    pub fn into_decision(self, sent_at: Instant) -> Result<Decision> {
        let (answer, units_remaining) = (self.answer, self.units_remaining);
        let outcome = match self.refused {
            Some(false) => Ok((answer.json.is_some() || !answer.rows.is_empty()).then_some(answer)),
            Some(true) => Err(Error::Refused {
                refusal: answer.parse()?,
                units_remaining,
            }),
            None => {
                let failure: Failure = answer.parse()?;
                return Err(server_error(&failure.code, &failure.message));
            }
        };
        Ok(Decision {
            outcome,
            units_remaining,
            rate: self.rate,
            place: self.place,
            sent_at,
        })
    }
}

impl Decode<'_, Postgres> for Reply {
    fn decode(value: PgValueRef<'_>) -> std::result::Result<Self, BoxDynError> {
        let mut record = PgRecordDecoder::new(value)?;
        let mut reply = Self {
            refused: record.try_decode()?,
            units_remaining: record.try_decode()?,
            rate: Rate::from_plan(record.try_decode()?, record.try_decode()?),
            units_charged: record.try_decode()?,
            charged_at: record.try_decode()?,
            ..Self::default()
        };
        reply.answer.json = record.try_decode::<Option<Text>>()?.map(|json| json.0);
        let granted: Option<Vec<Column>> = record.try_decode()?;
        let (renewed, released) = (record.try_decode()?, record.try_decode()?);
        reply.place = record.try_decode()?;
        for column in granted.into_iter().flatten().chain([renewed, released]) {
            if let Column::Record(row) = column {
                reply.answer.rows.push(row);
            }
        }
        Ok(reply)
    }
}

/// A `json` value, not yet parsed.
struct Text(String);

impl Decode<'_, Postgres> for Text {
    fn decode(value: PgValueRef<'_>) -> std::result::Result<Self, BoxDynError> {
        Ok(Self(value.as_str()?.to_owned()))
    }
}

/// A value of any type that occurs in a reply. A nested record's columns are merged into the outer record.
enum Column {
    Null,
    Plain(Value),
    Record(Row),
}

impl Decode<'_, Postgres> for Column {
    fn decode(value: PgValueRef<'_>) -> std::result::Result<Self, BoxDynError> {
        if value.is_null() {
            return Ok(Self::Null);
        }
        let type_info = value.type_info().into_owned();
        if let PgTypeKind::Composite(members) = type_info.kind() {
            let (mut record, mut row) = (PgRecordDecoder::new(value)?, Row::default());
            for (name, _) in members.iter() {
                match record.try_decode()? {
                    Self::Null => {}
                    Self::Plain(value) => row.0.push((name.clone(), value)),
                    Self::Record(inner) => row.0.extend(inner.0),
                }
            }
            return Ok(Self::Record(row));
        }
        Ok(Self::Plain(match type_info.name() {
            "BOOL" => Value::Flag(decode(value)?),
            "INT4" => Value::Integer(decode::<i32>(value)?.try_into()?),
            "INT8" => Value::Long(decode::<i64>(value)?.try_into()?),
            "TEXT" => Value::Text(decode(value)?),
            "TEXT[]" => Value::Texts(decode(value)?),
            "UUID" => Value::Uuid(decode(value)?),
            "TIMESTAMPTZ" => Value::Time(Timestamp(decode(value)?)),
            "JSON" => Value::Json(JsonText::from_text(value.as_str()?)?),
            other => return Err(format!("a reply has a column of the type {other}").into()),
        }))
    }
}

fn decode<'r, T: Decode<'r, Postgres>>(
    value: PgValueRef<'r>,
) -> std::result::Result<T, BoxDynError> {
    T::decode(value)
}

/// Lets sqlx decode these types from whatever type Postgres reports. They are never encoded.
macro_rules! accept_any_type {
    ($($name:ty),+) => {$(
        impl Type<Postgres> for $name {
            fn type_info() -> PgTypeInfo {
                PgTypeInfo::with_name("record")
            }

            fn compatible(_: &PgTypeInfo) -> bool {
                true
            }
        }

        impl PgHasArrayType for $name {
            fn array_type_info() -> PgTypeInfo {
                PgTypeInfo::array_of("record")
            }

            fn array_compatible(_: &PgTypeInfo) -> bool {
                true
            }
        }
    )+};
}

accept_any_type!(Reply, Text, Column);
