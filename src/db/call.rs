//! A call of an operation, and its binary form: the SQL type `group_member`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sqlx::encode::IsNull;
use sqlx::error::BoxDynError;
use sqlx::postgres::types::{Oid, PgRecordEncoder};
use sqlx::postgres::{PgArgumentBuffer, PgHasArrayType, PgTypeInfo};
use sqlx::{Encode, Postgres, Type};
use time::OffsetDateTime;
use tokio::time::Instant;
use uuid::Uuid;

use super::witness::Guard;
use crate::domain::fields::Value;

/// The operations that have a member of their own in `group_member`, in its order.
const SENT_IN_BINARY: [&str; 3] = ["acquire", "renew", "release"];

/// The type that is sent for records and nulls. Postgres takes each member's type from its catalog, and
/// checks the type that was sent only if that is a built-in type.
const ANY_TYPE: PgTypeInfo = PgTypeInfo::with_oid(Oid(u32::MAX));
/// Postgres works out the type of such a parameter from the statement.
const INFERRED_TYPE: PgTypeInfo = PgTypeInfo::with_oid(Oid(0));

/// All fields but the last two are members of the SQL type `call`, which describes them.
#[derive(Clone, Default)]
pub struct Call {
    pub operation: &'static str,
    pub project_id: Uuid,
    pub key_id: Option<Uuid>,
    pub key_family: Option<Uuid>,
    pub account_id: Option<Uuid>,
    pub fingerprint: Option<[u8; 16]>,
    pub new_lease_ids: Option<Vec<Uuid>>,
    pub node_id: Uuid,
    pub seat_id: Option<Uuid>,
    pub wait_ms: Option<i32>,
    /// Set for a follower, to the end of its wait. Its `wait_ms` is worked out when it is sent.
    pub follows_until: Option<Instant>,
    /// The request's named fields, in the order of its SQL type. The attempts of a waiting call share them.
    pub request: Arc<Vec<(&'static str, Value)>>,
}

/// An SQL record of any type. The closure writes its members.
struct Record<F>(F);

/// A record that is a statement's parameter, and not a member of another.
struct Parameter<F>(Record<F>);

type Encoded = Result<(), BoxDynError>;

fn record<F: Fn(&mut PgRecordEncoder<'_>) -> Encoded>(write: F) -> Record<F> {
    Record(write)
}

/// The first argument of `run_group`.
pub fn group<'a>(
    calls: &[&'a Call],
    expected_time: Option<OffsetDateTime>,
) -> impl Encode<'a, Postgres> + Type<Postgres> + use<'a> {
    let member = |(index, &call): (usize, &&'a Call)| {
        let follower = calls
            .get(index + 1)
            .filter(|next| next.follows_until.is_some());
        let seat_id = call
            .seat_id
            .or(follower.and_then(|follower| follower.seat_id));
        record(move |member| call.write_member(member, seat_id, expected_time))
    };
    calls.iter().enumerate().map(member).collect::<Vec<_>>()
}

/// Rounds up, so that the result is zero only when the wait is over.
pub fn wait_ms(time_left: Duration) -> i32 {
    time_left
        .as_micros()
        .div_ceil(1000)
        .try_into()
        .unwrap_or(i32::MAX)
}

/// The SQL type `group_guard`.
pub fn group_guard<'a>(guard: &'a Guard<'_>) -> impl Encode<'a, Postgres> + Type<Postgres> {
    Parameter(record(|fields| {
        (fields.encode(guard.node_id())?)
            .encode(guard.mark.number)?
            .encode(guard.epoch)?
            .encode(&guard.mark.earlier)?
            .encode(guard.stepped)?
            .encode(guard.earliest_time)
            .map(drop)
    }))
}

impl Call {
    fn write_member(
        &self,
        member: &mut PgRecordEncoder<'_>,
        seat_id: Option<Uuid>,
        expected_time: Option<OffsetDateTime>,
    ) -> Encoded {
        member.encode(record(|call| self.write_call(call, seat_id, expected_time)))?;
        for operation in SENT_IN_BINARY {
            let request = record(|request| self.write_request(request));
            member.encode((self.operation == operation).then_some(request))?;
        }
        let is_json = !self.request.is_empty() && !SENT_IN_BINARY.contains(&self.operation);
        let json = is_json.then(|| to_json(&self.request));
        member.encode(json.transpose()?).map(drop)
    }

    fn write_call(
        &self,
        call: &mut PgRecordEncoder<'_>,
        seat_id: Option<Uuid>,
        expected_time: Option<OffsetDateTime>,
    ) -> Encoded {
        let (operation, wait_ms) = match self.follows_until {
            // At least 1 ms, since a follower's attempt must never be the waiter's last.
            Some(end) => (
                "acquire_if_woken",
                Some(wait_ms(end - Instant::now()).max(1)),
            ),
            None => (self.operation, self.wait_ms),
        };
        call.encode(operation)?
            .encode(self.project_id)?
            .encode(self.key_id)?
            .encode(self.key_family)?
            .encode(self.account_id)?
            .encode(self.fingerprint)?
            .encode(&self.new_lease_ids)?
            .encode(expected_time)?
            .encode(self.node_id)?
            .encode(seat_id)?
            .encode(wait_ms)?
            .encode(None::<bool>)
            .map(drop)
    }

    fn write_request(&self, request: &mut PgRecordEncoder<'_>) -> Encoded {
        for (_, value) in self.request.iter() {
            match value {
                Value::Absent | Value::Null => request.encode(NULL),
                Value::Flag(flag) => request.encode(flag),
                Value::Integer(number) => request.encode(i32::try_from(*number)?),
                Value::Signed(number) => request.encode(number),
                Value::Long(number) => request.encode(i64::try_from(*number)?),
                Value::Text(text) => request.encode(text),
                Value::Texts(texts) => request.encode(texts),
                Value::Uuid(id) => request.encode(id),
                Value::Uuids(ids) => request.encode(ids),
                Value::Time(time) => request.encode(time.0),
                Value::Json(json) => request.encode(json.as_str()),
            }?;
        }
        Ok(())
    }
}

type Write = fn(&mut PgRecordEncoder<'_>) -> Encoded;
const NULL: Option<Record<Write>> = None;

/// Users' JSON becomes a string, since `jsonb` would rewrite it.
fn to_json(request: &[(&'static str, Value)]) -> serde_json::Result<String> {
    let member = |(name, value): &(&'static str, Value)| match value {
        Value::Absent | Value::Null => None,
        Value::Json(json) => Some((*name, Value::Text(json.as_str().to_owned()))),
        value => Some((*name, value.clone())),
    };
    serde_json::to_string(
        &request
            .iter()
            .filter_map(member)
            .collect::<BTreeMap<_, _>>(),
    )
}

impl<F> Type<Postgres> for Record<F> {
    fn type_info() -> PgTypeInfo {
        ANY_TYPE
    }
}

impl<F> PgHasArrayType for Record<F> {
    fn array_type_info() -> PgTypeInfo {
        INFERRED_TYPE
    }
}

impl<F: Fn(&mut PgRecordEncoder<'_>) -> Encoded> Encode<'_, Postgres> for Record<F> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        let mut record = PgRecordEncoder::new(buffer);
        (self.0)(&mut record)?;
        record.finish();
        Ok(IsNull::No)
    }
}

impl<F> Type<Postgres> for Parameter<F> {
    fn type_info() -> PgTypeInfo {
        INFERRED_TYPE
    }
}

impl<F: Fn(&mut PgRecordEncoder<'_>) -> Encoded> Encode<'_, Postgres> for Parameter<F> {
    fn encode_by_ref(&self, buffer: &mut PgArgumentBuffer) -> Result<IsNull, BoxDynError> {
        self.0.encode_by_ref(buffer)
    }
}
