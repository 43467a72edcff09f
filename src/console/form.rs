//! What was typed into a form or a query, and what was wrong with it.

use axum::http::StatusCode;
use subtle::ConstantTimeEq;

use super::page::{Failure, http_status};
use super::show::sentence;
use crate::domain::fields::{Fields, Input};
use crate::domain::wire::{Refusal, Status};
use crate::domain::{Error, Result};
use crate::hosting::questions::Shown;
use crate::hosting::secret::Secret;

/// Far more than any form has.
const MAX_VALUES: usize = 64;

#[derive(Clone, Default)]
pub struct Form {
    values: Vec<(String, String)>,
    refusals: Vec<Refusal>,
}

impl Form {
    pub fn decode(query: &str, body: &[u8]) -> Self {
        let pairs =
            url::form_urlencoded::parse(query.as_bytes()).chain(url::form_urlencoded::parse(body));
        Self {
            values: pairs
                .take(MAX_VALUES)
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            refusals: Vec::new(),
        }
    }

    /// Whether the form came from a page that was served to the holder of this cookie.
    pub fn is_tied_to(&self, cookie: &Secret) -> bool {
        let sent = self.value("form_token").as_bytes();
        sent.ct_eq(cookie.form_token().as_bytes()).into()
    }

    pub fn parse<What: Input>(&self) -> Result<What> {
        self.fields::<What>().parse()
    }

    /// Returns an error for every invalid field, whereas `parse` stops at the first.
    pub fn wrong_fields<What: Input>(&self) -> Vec<Error> {
        let fields = self.fields::<What>();
        let errors = What::FIELDS.iter().map(|field| fields.value(field));
        errors.filter_map(Result::err).collect()
    }

    /// Collects the fields that `What` defines. An empty value counts as left out.
    fn fields<What: Input>(&self) -> Fields {
        let mut fields = Fields::default();
        for (name, value) in &self.values {
            if What::has_field(name) && !value.is_empty() {
                fields.push_text(name, value);
            }
        }
        fields
    }

    /// Parses the form and, if it is valid, passes the result to `act`.
    pub async fn submit<What: Input, T>(
        &self,
        act: impl AsyncFnOnce(What) -> Result<T>,
    ) -> Result<T> {
        let input = self.parse()?;
        act(input).await
    }

    /// The digest of the facts that a confirmation page showed. A missing digest matches no facts.
    pub fn shown(&self) -> Shown {
        Shown(self.value("shown").replace('\0', ""))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.values.iter().find(|(field, _)| field == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn value(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.retain(|(field, _)| field != name);
        self.values.push((name.to_owned(), value.into()));
    }

    /// Records an error to show with the form. If changing the form could not fix the error, it is
    /// returned instead, which ends the request.
    pub fn reject(&mut self, error: Error) -> std::result::Result<(), Failure> {
        if matches!(error, Error::Unavailable { .. })
            || matches!(error.status(), Status::NotFound | Status::Unauthorized)
        {
            return Err(error.into());
        }
        self.refusals.push(error.into_refusal());
        Ok(())
    }

    /// The message for the form as a whole: an error that concerns none of the space-separated
    /// `shown_fields`.
    pub fn problem_beyond(&self, shown_fields: &str) -> Option<String> {
        let is_shown = |field: &str| shown_fields.split(' ').any(|shown| shown == field);
        let mut refusals = self.refusals.iter();
        let refusal = refusals.find(|refusal| !refusal.field.as_deref().is_some_and(is_shown))?;
        Some(sentence(&refusal.message))
    }

    /// The message to show beside a field.
    pub fn problem(&self, name: &str) -> Option<String> {
        let mut refusals = self.refusals.iter();
        let refusal = refusals.find(|refusal| refusal.field.as_deref() == Some(name))?;
        // The API's messages start with the field's name. The page already shows a label, so say
        // "this" instead.
        Some(match refusal.message.strip_prefix(&format!("{name} ")) {
            Some(rest) => sentence(&format!("this {rest}")),
            None => sentence(&refusal.message),
        })
    }

    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusals.first()
    }

    pub fn status(&self) -> StatusCode {
        self.refusal()
            .map_or(StatusCode::OK, |refusal| http_status(refusal.status))
    }
}
