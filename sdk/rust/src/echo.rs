//! Checks that a reply is about what was asked. A gateway can alter a name, or mix replies up.

use std::collections::BTreeMap;

use serde::Deserialize;
use uuid::Uuid;

use crate::wire::FencingToken;
use crate::wire::fields::{FieldType, Value};

/// What a call is about. If the reply has any of these fields, they must match.
#[derive(Clone, Default)]
pub(crate) struct Subject {
    pub(crate) resources: Vec<String>,
    pub(crate) prefix: Option<String>,
    pub(crate) lease_id: Option<Uuid>,
    pub(crate) fencing_token: Option<FencingToken>,
    pub(crate) key_id: Option<Uuid>,
}

/// The fields in which a reply, or a row of it, says what it is about.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Echo {
    resource: Option<String>,
    lease_id: Option<Uuid>,
    fencing_token: Option<FencingToken>,
    key_id: Option<Uuid>,
    leases: Vec<Echo>,
    resources: Vec<Echo>,
}

impl Subject {
    pub(crate) fn of(fields: &BTreeMap<&str, Value>) -> Self {
        fn field<T: FieldType>(fields: &BTreeMap<&str, Value>, name: &str) -> Option<T> {
            T::from_value(fields.get(name)?.clone())
        }
        let resource = field(fields, "resource").map(|name| vec![name]);
        Self {
            resources: resource.or(field(fields, "resources")).unwrap_or_default(),
            prefix: field(fields, "prefix"),
            lease_id: field(fields, "lease_id"),
            fencing_token: field(fields, "fencing_token"),
            key_id: field(fields, "key_id"),
        }
    }

    /// Describes the other subject if the body is about something else. `None` if it matches.
    pub(crate) fn mismatch(&self, body: &[u8]) -> Option<String> {
        self.compare(&serde_json::from_slice(body).ok()?)
    }

    fn compare(&self, echo: &Echo) -> Option<String> {
        if let Some(name) = echo.resource.as_ref().filter(|name| !self.covers(name)) {
            return Some(format!("another resource, {name:?}"));
        }
        // A lease id gives control of its lease, so it stays out of the message.
        if differ(self.lease_id, echo.lease_id) || differ(self.fencing_token, echo.fencing_token) {
            return Some("another lease".to_owned());
        }
        if differ(self.key_id, echo.key_id) {
            return Some("another key".to_owned());
        }
        let mut rows = echo.leases.iter().chain(&echo.resources);
        rows.find_map(|row| self.compare(row))
    }

    fn covers(&self, name: &String) -> bool {
        (self.resources.is_empty() || self.resources.contains(name))
            && name.starts_with(self.prefix.as_deref().unwrap_or_default())
    }
}

fn differ<T: PartialEq>(asked: Option<T>, answered: Option<T>) -> bool {
    asked.is_some() && answered.is_some() && asked != answered
}
