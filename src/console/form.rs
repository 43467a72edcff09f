//! What was typed into a form or a query, and what was wrong with it.

use axum::http::StatusCode;
use subtle::ConstantTimeEq;

use super::failure::{Failure, http_status};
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

    /// Whether it is from a page that was served to the holder of this cookie.
    pub fn is_tied_to(&self, cookie: &Secret) -> bool {
        let sent = self.value("form_token").as_bytes();
        sent.ct_eq(cookie.form_token().as_bytes()).into()
    }

    pub fn parse<What: Input>(&self) -> Result<What> {
        self.fields::<What>().parse()
    }

    /// An error for each field that is wrong by itself. Parsing stops at the first.
    pub fn wrong_fields<What: Input>(&self) -> Vec<Error> {
        let fields = self.fields::<What>();
        let errors = What::FIELDS.iter().map(|field| fields.value(field));
        errors.filter_map(Result::err).collect()
    }

    /// Takes the fields that `What` knows. An empty one was left out.
    fn fields<What: Input>(&self) -> Fields {
        let mut fields = Fields::default();
        for (name, value) in &self.values {
            if What::has_field(name) && !value.is_empty() {
                fields.push_text(name, value);
            }
        }
        fields
    }

    /// Acts on what was typed, if it can be read.
    pub async fn submit<What: Input, T>(
        &self,
        act: impl AsyncFnOnce(What) -> Result<T>,
    ) -> Result<T> {
        let input = self.parse()?;
        act(input).await
    }

    /// The digest of the facts that a confirmation page showed. With none, no facts match.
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

    /// Notes why the form is shown again. An error that no change to the form would mend ends the
    /// request instead.
    pub fn reject(&mut self, error: Error) -> std::result::Result<(), Failure> {
        if matches!(error, Error::Unavailable { .. })
            || matches!(error.status(), Status::NotFound | Status::Unauthorized)
        {
            return Err(error.into());
        }
        self.refusals.push(error.into_refusal());
        Ok(())
    }

    /// The message for the form as a whole: one that is about none of the fields on the page.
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
        // The API's messages start with the field's name, where a page has its label.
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
