//! The policy form. It carries the values that it was shown with, and gives only those that were
//! changed, so that saving cannot undo what someone else has set meanwhile.

use serde_json::{Value, json};

use super::form::Form;
use crate::domain::fields::Fields;
use crate::domain::wire::{Policy, PolicyUpdate};
use crate::domain::{Error, Result, duration};

pub const FIELDS: [&str; 4] = [
    "capacity",
    "max_hold_seconds",
    "lock_delay_seconds",
    "expect_every_seconds",
];
/// What each of those was when the form was shown.
pub const SHOWN_FIELDS: [&str; 4] = [
    "shown_capacity",
    "shown_max_hold_seconds",
    "shown_lock_delay_seconds",
    "shown_expect_every_seconds",
];

pub fn fill(form: &mut Form, policy: &Policy) {
    let values = [
        policy.capacity.map(|capacity| capacity.to_string()),
        policy.max_hold_seconds.map(duration::format),
        policy.lock_delay_seconds.map(duration::format),
        policy.expect_every_seconds.map(duration::format),
    ];
    for ((field, shown), value) in FIELDS.into_iter().zip(SHOWN_FIELDS).zip(values) {
        let value = value.unwrap_or_default();
        form.set(field, &value);
        form.set(shown, value);
    }
}

/// What was changed. `None` if nothing was, and an error for each field that is wrong.
pub fn changes(
    form: &Form,
    resource: &str,
) -> std::result::Result<Option<PolicyUpdate>, Vec<Error>> {
    let (mut changed, mut errors) = (json!({"resource": resource}), Vec::new());
    let mut is_changed = false;
    for (field, shown) in FIELDS.into_iter().zip(SHOWN_FIELDS) {
        let Some(typed) = form.get(field) else {
            continue;
        };
        let checked = value(field, typed)
            .and_then(|value| parse(&json!({"resource": resource, field: value})).map(|_| value));
        let shown = form.get(shown).and_then(|text| value(field, text).ok());
        match checked {
            Ok(value) if Some(&value) == shown.as_ref() => {}
            Ok(value) => (changed[field], is_changed) = (value, true),
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    is_changed
        .then(|| parse(&changed))
        .transpose()
        .map_err(|error| vec![error])
}

/// As the API takes it. `null` removes a rule.
fn value(field: &str, text: &str) -> Result<Value> {
    match text.trim() {
        "" => Ok(Value::Null),
        text if field.ends_with("_seconds") => (duration::whole_seconds(text).map(Value::from))
            .map_err(|advice| Error::invalid(field, advice)),
        text => Ok(text.into()),
    }
}

fn parse(fields: &Value) -> Result<PolicyUpdate> {
    Fields::from_json(fields.to_string().as_bytes())?.parse()
}
