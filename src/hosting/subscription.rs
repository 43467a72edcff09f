//! What Stripe's answers and events mean for a project.

use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use serde_json::Value;
use sha2::Sha256;
use time::OffsetDateTime;

use crate::domain::wire::Timestamp;
use crate::domain::{Error, Result};

/// As in Stripe's own libraries.
const SIGNATURE_TOLERANCE_SECONDS: u64 = 300;

/// Fencepost's own statuses for a subscription that has no paid invoice yet. Stripe calls it
/// `active` while a bank debit is under way, and even after the debit has failed.
const FIRST_PAYMENT_PENDING: &str = "first_payment_pending";
const FIRST_PAYMENT_FAILED: &str = "first_payment_failed";

/// A project's Stripe customer, as it was last read.
#[derive(Clone, Debug, Deserialize)]
pub struct Customer {
    pub id: String,
    /// The subscription's status. `None` if there is no subscription.
    pub status: Option<String>,
    pub renews_at: Option<Timestamp>,
    pub ends_at: Option<Timestamp>,
}

impl Customer {
    /// A customer that is not subscribed may go to Checkout.
    pub fn is_subscribed(&self) -> bool {
        (self.status.as_ref()).is_some_and(|status| status != FIRST_PAYMENT_FAILED)
    }
}

/// One fetch of a customer's subscriptions from Stripe. A reading that began later has a higher number.
#[derive(Debug, Deserialize)]
pub struct Reading {
    pub customer_id: String,
    pub number: i64,
    /// The customer's project has been deleted.
    pub closing: bool,
    /// The customer belongs to a former owner of the project.
    pub is_former: bool,
}

/// A list in Stripe's API.
#[derive(Debug, Deserialize)]
pub struct List<T> {
    pub data: Vec<T>,
}

#[derive(Debug, Deserialize)]
pub struct Subscription {
    pub id: String,
    /// Stripe's status, or else `FIRST_PAYMENT_PENDING` or `FIRST_PAYMENT_FAILED`.
    pub status: String,
    cancel_at: Option<i64>,
    cancel_at_period_end: bool,
    items: List<Item>,
}

#[derive(Debug, Deserialize)]
struct Item {
    current_period_end: i64,
}

#[derive(Debug, Deserialize)]
pub struct Invoice {
    status: Option<String>,
}

impl Subscription {
    /// Whether the invoices are needed to tell if the subscription has ever been paid.
    pub fn needs_invoices(&self) -> bool {
        matches!(&*self.status, "active" | "past_due")
    }

    pub fn check_against(&mut self, invoices: &[Invoice]) {
        let has =
            |status| (invoices.iter()).any(|invoice| invoice.status.as_deref() == Some(status));
        if has("paid") {
            return;
        }
        let is_pending = invoices.is_empty() || has("draft") || has("open");
        self.status = match self.status == "active" && is_pending {
            true => FIRST_PAYMENT_PENDING.to_owned(),
            false => FIRST_PAYMENT_FAILED.to_owned(),
        };
    }

    pub fn has_failed(&self) -> bool {
        self.status == FIRST_PAYMENT_FAILED
    }

    /// Whether the present period is paid for, or about to be.
    pub fn is_paid_up(&self) -> bool {
        matches!(&*self.status, "active" | "trialing" | FIRST_PAYMENT_PENDING)
    }

    /// Whether Stripe would charge for another period.
    pub fn will_renew(&self) -> bool {
        self.ends_at()
            .is_none_or(|end| Some(end) > self.period_end())
    }

    /// Picks the subscription that decides the plan: a paid one if there is any, and then the one
    /// that runs longest.
    pub fn decisive(all: Vec<Self>) -> Option<Self> {
        let counts = |one: &Self| {
            !matches!(
                &*one.status,
                "canceled" | "incomplete" | "incomplete_expired"
            )
        };
        all.into_iter()
            .filter(counts)
            .max_by_key(|one| (one.is_paid(), one.ends_at().is_none(), one.ends_at()))
    }

    /// The plan stays while Stripe retries a failed payment.
    pub fn is_paid(&self) -> bool {
        matches!(&*self.status, "active" | "trialing" | "past_due")
    }

    pub fn renews_at(&self) -> Option<OffsetDateTime> {
        self.period_end().filter(|_| self.is_paid())
    }

    pub fn ends_at(&self) -> Option<OffsetDateTime> {
        match self.cancel_at {
            Some(seconds) => OffsetDateTime::from_unix_timestamp(seconds).ok(),
            None => self.period_end().filter(|_| self.cancel_at_period_end),
        }
    }

    fn period_end(&self) -> Option<OffsetDateTime> {
        let ends = self.items.data.iter().map(|item| item.current_period_end);
        OffsetDateTime::from_unix_timestamp(ends.min()?).ok()
    }
}

/// Checks an event's `Stripe-Signature`, and returns the customer that it is about, if any. Nothing
/// else in an event is used, so neither its order nor its age can mislead.
pub fn customer_of_event(
    body: &[u8],
    signature: &str,
    secret: &str,
    now: OffsetDateTime,
) -> Result<Option<String>> {
    let refuse =
        |cause: &str| Error::invalid("Stripe-Signature", format!("Stripe-Signature {cause}"));
    let values = |name: &'static str| {
        let pairs = signature
            .split(',')
            .filter_map(|pair| pair.trim().split_once('='));
        pairs
            .filter(move |(key, _)| *key == name)
            .map(|(_, value)| value)
    };
    let signed_at: i64 = values("t")
        .find_map(|seconds| seconds.parse().ok())
        .ok_or_else(|| refuse("is missing or has no time"))?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(Error::internal)?;
    let mac = mac.chain_update(format!("{signed_at}.")).chain_update(body);
    // Stripe sends several signatures while the secret is being rotated.
    let mut signatures = values("v1").filter_map(|digits| hex::decode(digits).ok());
    if !signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok()) {
        return Err(refuse("does not match; check --stripe-webhook-secret"));
    }
    if now.unix_timestamp().abs_diff(signed_at) > SIGNATURE_TOLERANCE_SECONDS {
        return Err(refuse("is more than five minutes from this node's clock"));
    }
    let event: Value = serde_json::from_slice(body)
        .map_err(|_| Error::invalid("body", "the event is not JSON"))?;
    let object = &event["data"]["object"];
    let field = if object["object"] == "customer" {
        "id"
    } else {
        "customer"
    };
    Ok(object[field].as_str().map(str::to_owned))
}
