//! The few calls of Stripe's API that billing needs.

use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use time::OffsetDateTime;
use tokio::sync::Notify;
use url::Url;

use crate::domain::{Error, Fault, Result};
use crate::hosting::account::OwnProject;
use crate::hosting::subscription::{List, Subscription};

/// Pinned, so that the shape of answers does not depend on the Stripe account's default.
const API_VERSION: &str = "2026-12-16.endive";
const TIMEOUT: Duration = Duration::from_secs(10);
/// Stripe accepts a trial of two days to two years.
const TRIAL_HOURS: Range<i64> = 49..729 * 24;
/// Stripe gives amounts in these currencies in hundredths. The unit of other currencies varies.
const CURRENCY_SYMBOLS: [(&str, &str); 3] = [("gbp", "£"), ("eur", "€"), ("usd", "$")];

pub struct StripeSettings {
    pub api_url: Url,
    pub secret_key: String,
    pub webhook_secret: String,
    pub price_id: String,
    pub price_label: Option<String>,
}

pub struct Stripe {
    http: Client,
    settings: StripeSettings,
    /// The price in words, once it has been read from Stripe.
    found_label: OnceLock<String>,
    /// Wakes the billing task when a customer may be due for a reading.
    pub(super) work: Notify,
}

#[derive(Deserialize)]
struct Made {
    id: String,
}

/// A page that Stripe hosts: Checkout or the portal.
#[derive(Deserialize)]
pub(super) struct Session {
    pub id: String,
    pub url: String,
}

impl Stripe {
    pub fn new(settings: StripeSettings) -> reqwest::Result<Self> {
        let http = Client::builder().timeout(TIMEOUT).redirect(Policy::none());
        Ok(Self {
            http: http.build()?,
            settings,
            found_label: OnceLock::new(),
            work: Notify::new(),
        })
    }

    pub(super) fn price_label(&self) -> &str {
        let label = (self.settings.price_label.as_ref()).or(self.found_label.get());
        label.map_or("priced at checkout", String::as_str)
    }

    pub(super) fn webhook_secret(&self) -> &str {
        &self.settings.webhook_secret
    }

    pub(super) async fn create_customer(&self, project: &OwnProject) -> Result<String> {
        let project_id = project.project_id.to_string();
        let mut form = vec![
            ("description", &project.name),
            ("metadata[fencepost_project_id]", &project_id),
        ];
        form.extend(project.owner.as_ref().map(|email| ("email", email)));
        let made: Made = expect(self.request(Method::POST, "customers").form(&form)).await?;
        Ok(made.id)
    }

    pub(super) async fn check_price(&self) -> Result<()> {
        let request = self.request(Method::GET, &format!("prices/{}", self.settings.price_id));
        let problem = match send::<Value>(request).await? {
            None => {
                "is unknown to it; check that --stripe-secret-key is of the same account and mode"
            }
            Some(price) if price["active"] != true => "is archived",
            Some(price) if price["type"] != "recurring" => "is not recurring",
            Some(price) => {
                if let Some(label) = price_in_words(&price) {
                    self.found_label.get_or_init(|| label);
                }
                return Ok(());
            }
        };
        Err(failure(format!("--stripe-price-id {problem}")))
    }

    /// Returns `false` if Stripe says that the customer was deleted. A customer that Stripe does
    /// not know at all is an error: it belongs to another Stripe account or mode, where it may
    /// still be paying.
    pub(super) async fn has_customer(&self, customer_id: &str) -> Result<bool> {
        let request = self.request(Method::GET, &format!("customers/{customer_id}"));
        let customer = send::<Value>(request).await?.ok_or_else(|| {
            failure(format!(
                "it does not know the customer {customer_id}; check the account and the mode of \
                 --stripe-secret-key, or run: fencepost admin forget-customer {customer_id}"
            ))
        })?;
        Ok(customer["deleted"] != true)
    }

    /// Stripe cancels the customer's subscriptions with it.
    pub(super) async fn delete_customer(&self, customer_id: &str) -> Result<()> {
        let request = self.request(Method::DELETE, &format!("customers/{customer_id}"));
        self.unless_deleted::<IgnoredAny>(customer_id, request)
            .await
            .map(drop)
    }

    /// The customer's subscriptions that are not cancelled.
    pub(super) async fn subscriptions(&self, customer_id: &str) -> Result<Vec<Subscription>> {
        let request = self.request(Method::GET, "subscriptions");
        let mut all: Vec<Subscription> = self.list(customer_id, request).await?;
        for one in all.iter_mut().filter(|one| one.needs_invoices()) {
            let invoices =
                (self.request(Method::GET, "invoices")).query(&[("subscription", &one.id)]);
            one.check_against(&self.list(customer_id, invoices).await?);
        }
        Ok(all)
    }

    pub(super) async fn cancel_at_period_end(&self, subscription: &Subscription) -> Result<()> {
        let request = self.request(Method::POST, &format!("subscriptions/{}", subscription.id));
        let request = request.form(&[("cancel_at_period_end", "true")]);
        expect::<IgnoredAny>(request).await.map(drop)
    }

    pub(super) async fn cancel_now(&self, subscription: &Subscription) -> Result<()> {
        let request = self.request(
            Method::DELETE,
            &format!("subscriptions/{}", subscription.id),
        );
        expect::<IgnoredAny>(request).await.map(drop)
    }

    pub(super) async fn open_checkouts(&self, customer_id: &str) -> Result<Vec<Session>> {
        let request = self.request(Method::GET, "checkout/sessions");
        self.list(customer_id, request.query(&[("status", "open")]))
            .await
    }

    async fn list<T: DeserializeOwned>(
        &self,
        customer_id: &str,
        request: RequestBuilder,
    ) -> Result<Vec<T>> {
        let request = request.query(&[("customer", customer_id), ("limit", "100")]);
        let list: Option<List<T>> = self.unless_deleted(customer_id, request).await?;
        let rows = list.map(|list| list.data).unwrap_or_default();
        if rows.is_empty() {
            // Stripe may also return an empty list for a customer that it does not know. That must
            // be an error, and not mean "no subscriptions".
            self.has_customer(customer_id).await?;
        }
        Ok(rows)
    }

    /// `None` only if Stripe says that the customer was deleted.
    async fn unless_deleted<T: DeserializeOwned>(
        &self,
        customer_id: &str,
        request: RequestBuilder,
    ) -> Result<Option<T>> {
        let answer = send(request).await?;
        if answer.is_none() && self.has_customer(customer_id).await? {
            return Err(failure(
                "it has the customer, yet says that something is missing",
            ));
        }
        Ok(answer)
    }

    pub(super) async fn expire_checkout(&self, session: &Session) -> Result<()> {
        let path = format!("checkout/sessions/{}/expire", session.id);
        send::<IgnoredAny>(self.request(Method::POST, &path).body(""))
            .await
            .map(drop)
    }

    /// With `prepaid_until`, the first charge waits until then, if Stripe allows a trial of that length.
    pub(super) async fn create_checkout(
        &self,
        customer_id: &str,
        return_url: &str,
        prepaid_until: Option<OffsetDateTime>,
    ) -> Result<Session> {
        let trial_end = prepaid_until
            .filter(|until| {
                TRIAL_HOURS.contains(&(*until - OffsetDateTime::now_utc()).whole_hours())
            })
            .map(|until| until.unix_timestamp().to_string());
        let mut form = vec![
            ("mode", "subscription"),
            ("customer", customer_id),
            ("line_items[0][price]", &self.settings.price_id),
            ("line_items[0][quantity]", "1"),
            ("success_url", return_url),
            ("cancel_url", return_url),
        ];
        form.extend(
            trial_end
                .as_deref()
                .map(|end| ("subscription_data[trial_end]", end)),
        );
        expect(self.request(Method::POST, "checkout/sessions").form(&form)).await
    }

    pub(super) async fn create_portal(
        &self,
        customer_id: &str,
        return_url: &str,
    ) -> Result<Session> {
        let form = [("customer", customer_id), ("return_url", return_url)];
        expect(
            self.request(Method::POST, "billing_portal/sessions")
                .form(&form),
        )
        .await
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let base = self.settings.api_url.as_str().trim_end_matches('/');
        self.http
            .request(method, format!("{base}/v1/{path}"))
            .bearer_auth(&self.settings.secret_key)
            .header("Stripe-Version", API_VERSION)
    }
}

async fn expect<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let missing = || {
        failure("it lacks the customer or the price; check --stripe-price-id and the key's mode")
    };
    send(request).await?.ok_or_else(missing)
}

/// `None` if Stripe says that something named in the request does not exist.
async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<Option<T>> {
    let response = request.send().await.map_err(failure)?;
    let status = response.status();
    if status.is_success() {
        return response.json().await.map(Some).map_err(failure);
    }
    let body: Value = response.json().await.unwrap_or_default();
    let error = &body["error"];
    match status.as_u16() {
        400 | 404 if error["code"] == "resource_missing" => Ok(None),
        // Leave out Stripe's message, which quotes part of the secret key.
        401 | 403 => Err(failure(format!(
            "{status}; check --stripe-secret-key and its permissions"
        ))),
        _ => Err(failure(format!("{status}: {}", error["message"]))),
    }
}

fn failure(cause: impl std::fmt::Display) -> Error {
    Error::fault(Fault::Upstream, "the call to Stripe failed", cause)
}

/// A price for the pages that offer it, such as `£5 a month`. `None` unless it is one fixed amount
/// for one interval.
fn price_in_words(price: &Value) -> Option<String> {
    let (_, symbol) = CURRENCY_SYMBOLS
        .iter()
        .find(|(code, _)| price["currency"] == *code)?;
    let (amount, recurring) = (price["unit_amount"].as_u64()?, &price["recurring"]);
    let interval = recurring["interval"].as_str()?;
    let hundredths = match amount % 100 {
        0 => String::new(),
        rest => format!(".{rest:02}"),
    };
    (recurring["interval_count"] == 1)
        .then(|| format!("{symbol}{}{hundredths} a {interval}", amount / 100))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_price_is_stated_exactly_or_not_at_all() {
        for (currency, amount, count, words) in [
            ("gbp", Some(500), 1, Some("£5 a month")),
            ("usd", Some(1205), 1, Some("$12.05 a month")),
            ("jpy", Some(500), 1, None),
            ("eur", Some(500), 3, None),
            ("eur", None, 1, None),
        ] {
            let recurring = json!({"interval": "month", "interval_count": count});
            let price =
                json!({"currency": currency, "unit_amount": amount, "recurring": recurring});
            assert_eq!(super::price_in_words(&price).as_deref(), words);
        }
    }
}
