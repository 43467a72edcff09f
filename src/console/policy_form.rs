//! The policy form. It carries the values that it was shown with, so that saving cannot undo what
//! has been set meanwhile.

use serde_json::{Value, json};

use super::form::Form;
use crate::domain::fields::Fields;
use crate::domain::wire::{Policy, PolicyUpdate, Refusal, Status};
use crate::domain::{Error, Result, duration};

/// Each field's name, and the name of the hidden field that holds its value from when the form was shown.
pub const FIELDS: [(&str, &str); 4] = [
    ("capacity", "shown_capacity"),
    ("max_hold_seconds", "shown_max_hold_seconds"),
    ("lock_delay_seconds", "shown_lock_delay_seconds"),
    ("expect_every_seconds", "shown_expect_every_seconds"),
];

fn texts(policy: &Policy) -> [String; 4] {
    let values = [
        policy.capacity.map(|capacity| capacity.to_string()),
        policy.max_hold_seconds.map(duration::format),
        policy.lock_delay_seconds.map(duration::format),
        policy.expect_every_seconds.map(duration::format),
    ];
    values.map(Option::unwrap_or_default)
}

pub fn fill(form: &mut Form, policy: &Policy) {
    for ((field, shown), text) in FIELDS.into_iter().zip(texts(policy)) {
        form.set(field, &text);
        form.set(shown, text);
    }
}

/// The whole policy as it was typed, or an error for each field that is wrong.
pub fn read(form: &Form, resource: &str) -> std::result::Result<PolicyUpdate, Vec<Error>> {
    let (mut typed, mut errors) = (json!({"resource": resource}), Vec::new());
    for (field, _) in FIELDS {
        let checked = value(field, form.value(field))
            .and_then(|value| parse(&json!({"resource": resource, field: value})).map(|_| value));
        match checked {
            Ok(value) => typed[field] = value,
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    parse(&typed).map_err(|error| vec![error])
}

pub fn is_touched(form: &Form) -> bool {
    FIELDS
        .iter()
        .any(|(field, shown)| !is_same(field, form.value(field), form.value(shown)))
}

/// Brings the form up to date with the stored policy, and returns an error for each field whose
/// stored value has changed since the form was shown. A field that the user edited keeps what was
/// typed. Any other gets the stored value.
pub fn catch_up(form: &mut Form, stored: &Policy) -> Vec<Error> {
    let mut errors = Vec::new();
    for ((field, shown), now) in FIELDS.into_iter().zip(texts(stored)) {
        if is_same(field, form.value(shown), &now) {
            continue;
        }
        if is_same(field, form.value(field), form.value(shown)) {
            form.set(field, &now);
        }
        let change = if now.is_empty() {
            "removed".to_owned()
        } else {
            format!("changed to {now}")
        };
        let message = format!(
            "{field} was {change} after the form was shown, so nothing was saved; check it and save again"
        );
        let mut refusal = Refusal::new(Status::Stale, message);
        refusal.field = Some(field.to_owned());
        errors.push(refusal.into());
        form.set(shown, now);
    }
    errors
}

fn is_same(field: &str, one: &str, other: &str) -> bool {
    value(field, one).ok() == value(field, other).ok()
}

/// Converts a field's text to the value that the API takes. `null` removes a rule.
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
