//! Keeps each project's plan in step with its Stripe subscription.
//!
//! A Stripe event only says which customer to check. The node then reads that customer's
//! subscriptions from Stripe, and sets the plan from them. So a repeated, late or out-of-order
//! event only causes another reading.

use std::time::Duration;

use time::OffsetDateTime;
use tokio::time::{Instant, sleep, timeout};

use super::stripe::Stripe;
use super::{Hosting, OpenProject};
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::hosting::subscription::{Reading, Subscription, customer_of_event};

/// How long a second request for a Checkout page waits for the first.
const CHECKOUT_WAIT_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Hosting {
    /// Returns the address of a Checkout page for the pro plan. Requests take turns, and each
    /// closes the previous request's page, so that only one page can be paid.
    pub async fn begin_checkout(&self, project: &OpenProject) -> Result<String> {
        self.stripe()?;
        if !project.can_upgrade() {
            let message = "only an active project on the free plan can be upgraded";
            return Err(Error::refused(Status::Forbidden, message));
        }
        let function = |name| self.db.project_function(name, project.project_id);
        let deadline = Instant::now() + CHECKOUT_WAIT_TIMEOUT;
        while !function("claim_checkout").fetch::<bool>().await? {
            if Instant::now() > deadline {
                let message = "another upgrade of this project is under way; try again in a minute";
                return Err(Error::refused(Status::RateLimited, message));
            }
            sleep(POLL_INTERVAL).await;
        }
        let url = self.replace_checkout(project).await;
        function("release_checkout").fetch::<()>().await?;
        url
    }

    async fn replace_checkout(&self, project: &OpenProject) -> Result<String> {
        let customer_id = self.customer_of(project).await?;
        // Close the open Checkout pages before checking for a subscription, so that nobody can pay twice.
        self.expire_checkouts(&customer_id).await?;
        let stripe = self.stripe()?;
        if let Some(subscription) = self.read_customer(&customer_id).await? {
            if !subscription.has_failed() {
                let message = "this project already has a subscription";
                return Err(Error::refused(Status::Forbidden, message));
            }
            // Stripe would otherwise charge for it again next month.
            stripe.cancel_now(&subscription).await?;
        }
        let (return_url, prepaid_until) = (self.return_url(project), project.prepaid_until);
        let checkout =
            stripe.create_checkout(&customer_id, &return_url, prepaid_until.map(|at| at.0));
        Ok(checkout.await?.url)
    }

    /// Returns the project's Stripe customer. It creates one if the project has none, or if it was
    /// deleted at Stripe.
    async fn customer_of(&self, project: &OpenProject) -> Result<String> {
        let stripe = self.stripe()?;
        if let Some(known) = &project.customer {
            if stripe.has_customer(&known.id).await? {
                return Ok(known.id.clone());
            }
            self.operator().forget_customer(&known.id).await?;
        }
        let made = stripe.create_customer(project).await?;
        // If a concurrent request has added a customer first, this returns that customer instead.
        let add = self.db.project_function("add_customer", project.project_id);
        let customer: Option<String> = add.bind(made).bind(project.account_id).fetch().await?;
        customer.ok_or_else(|| Error::refused(Status::Forbidden, "you no longer own this project"))
    }

    /// Returns the address of the customer portal.
    pub async fn begin_portal(&self, project: &OpenProject) -> Result<String> {
        let never_billed = || {
            Error::refused(
                Status::NotFound,
                "you have never been billed for this project",
            )
        };
        let customer = project.customer.as_ref().ok_or_else(never_billed)?;
        Ok(self
            .stripe()?
            .create_portal(&customer.id, &self.return_url(project))
            .await?
            .url)
    }

    /// Reads the subscription at once, for a user who returns from Stripe before its event arrives.
    pub async fn refresh_billing(&self, project: &OpenProject) -> Result<()> {
        match &project.customer {
            Some(customer) => self.read_customer(&customer.id).await.map(drop),
            None => Ok(()),
        }
    }

    /// After an error, Stripe sends the event again, and the background task also retries the reading.
    pub async fn receive_stripe_event(&self, body: &[u8], signature: &str) -> Result<()> {
        let secret = self.stripe()?.webhook_secret();
        match customer_of_event(body, signature, secret, OffsetDateTime::now_utc())? {
            Some(customer_id) => self.read_customer(&customer_id).await.map(drop),
            None => Ok(()),
        }
    }

    /// A wrong key or price is logged, and stops nothing: leases do not depend on Stripe.
    pub(super) async fn check_price(self) {
        if let Some(stripe) = &self.settings.stripe
            && let Err(error) = stripe.check_price().await
        {
            tracing::error!(
                "cannot confirm the price of the pro plan, so upgrades may fail: {error}"
            );
        }
    }

    /// Ends the subscriptions of deleted projects and of former owners, and makes up for lost events and failed readings.
    pub(super) async fn follow_stripe(self, interval: Duration) {
        let Some(stripe) = &self.settings.stripe else {
            return;
        };
        loop {
            match self.read_next_due().await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!("cannot bring a subscription up to date: {error}"),
            }
            let _ = timeout(interval, stripe.work.notified()).await;
        }
    }

    /// Returns whether a customer was due for a reading.
    async fn read_next_due(&self) -> Result<bool> {
        match self.claim_customer(None).await? {
            Some(reading) => self.read(reading).await.map(|_| true),
            None => Ok(false),
        }
    }

    /// Returns the subscription that decides the plan.
    async fn read_customer(&self, customer_id: &str) -> Result<Option<Subscription>> {
        match self.claim_customer(Some(customer_id)).await? {
            Some(reading) => self.read(reading).await,
            None => Ok(None),
        }
    }

    async fn read(&self, reading: Reading) -> Result<Option<Subscription>> {
        let (stripe, customer_id) = (self.stripe()?, &reading.customer_id);
        if reading.closing || reading.is_former {
            self.expire_checkouts(customer_id).await?;
        }
        let subscriptions = match reading {
            Reading { closing: true, .. } => Vec::new(),
            Reading {
                is_former: true, ..
            } => self.wind_down(customer_id).await?,
            _ => stripe.subscriptions(customer_id).await?,
        };
        let decisive = Subscription::decisive(subscriptions);
        let found = decisive.as_ref();
        (self.db.node_function("apply_reading").bind(customer_id))
            .bind(reading.number)
            .bind(found.is_some_and(Subscription::is_paid))
            .bind(found.map(|subscription| &subscription.status))
            .bind(found.and_then(Subscription::renews_at))
            .bind(found.and_then(Subscription::ends_at))
            .fetch::<()>()
            .await?;
        if found.is_none() && (reading.closing || reading.is_former) {
            stripe.delete_customer(customer_id).await?;
            self.operator().forget_customer(customer_id).await?;
        }
        Ok(decisive)
    }

    /// Cancels a former owner's subscriptions at the end of the paid period, and returns those that
    /// run until then. If there are none, the caller deletes the customer, so that Stripe stops
    /// retrying a failed payment.
    async fn wind_down(&self, customer_id: &str) -> Result<Vec<Subscription>> {
        let stripe = self.stripe()?;
        let mut running = stripe.subscriptions(customer_id).await?;
        running.retain(Subscription::is_paid_up);
        for subscription in running.iter().filter(|one| one.will_renew()) {
            stripe.cancel_at_period_end(subscription).await?;
        }
        Ok(running)
    }

    /// Begins a reading of the given customer, if the database knows it. With `None`, takes the
    /// customer that is due first.
    async fn claim_customer(&self, customer_id: Option<&str>) -> Result<Option<Reading>> {
        self.db
            .node_function("claim_customer")
            .bind(customer_id)
            .fetch()
            .await
    }

    async fn expire_checkouts(&self, customer_id: &str) -> Result<()> {
        let stripe = self.stripe()?;
        for session in stripe.open_checkouts(customer_id).await? {
            stripe.expire_checkout(&session).await?;
        }
        Ok(())
    }

    fn return_url(&self, project: &OpenProject) -> String {
        format!(
            "{}/console/projects/{}/billing/return",
            self.public_url(),
            project.project_id
        )
    }

    fn stripe(&self) -> Result<&Stripe> {
        let off = || Error::refused(Status::NotFound, "billing is off on this service");
        self.settings.stripe.as_ref().ok_or_else(off)
    }
}
