//! What a node needs to serve people as well as programs: accounts, projects, mail and billing.
//! No lease call depends on it.

pub mod account;
mod billing;
pub mod client_address;
pub mod dashboard;
pub mod email;
pub mod export;
pub mod mail;
pub mod operator;
mod outbox;
mod projects;
pub mod public_url;
pub mod questions;
pub mod return_path;
pub mod runs;
pub mod secret;
pub mod sent_forms;
mod sign_in;
mod smtp;
mod stripe;
pub mod subscription;
pub mod team;
pub mod trees;

use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ipnet::IpNet;
use uuid::Uuid;

pub use operator::Operator;
pub use projects::OpenProject;
pub use smtp::{Smtp, SmtpSettings};
pub use stripe::{Stripe, StripeSettings};

use crate::db::Db;
use crate::domain::counts::Counts;
use crate::engine::Engine;
use account::Allowances;
use public_url::PublicUrl;

pub struct Settings {
    pub public_url: PublicUrl,
    pub trusted_proxies: Vec<IpNet>,
    pub allowances: Allowances,
    pub links: SiteLinks,
    /// Where visitors get the source, with the command line and the SDKs.
    pub source_url: Option<url::Url>,
    /// `None` turns sign-up off.
    pub smtp: Option<Smtp>,
    /// `None` turns billing off.
    pub stripe: Option<Stripe>,
}

/// What the foot of each page links to.
#[derive(Clone, Default)]
pub struct SiteLinks {
    /// A `mailto:` or web address at which people reach the operator.
    pub contact: Option<String>,
    pub terms: Option<url::Url>,
    pub privacy: Option<url::Url>,
}

#[derive(Clone)]
pub struct Hosting(Arc<State>);

pub struct State {
    db: Db,
    engine: Engine,
    settings: Settings,
    /// The exports under way, by account.
    exports: Mutex<Counts<Uuid>>,
}

impl Deref for Hosting {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Hosting {
    /// Starts the background tasks for mail and billing, which check for work at this interval.
    pub fn start(db: Db, engine: Engine, settings: Settings, interval: Duration) -> Self {
        let hosting = Self(Arc::new(State {
            db,
            engine,
            settings,
            exports: Mutex::default(),
        }));
        let engine = &hosting.engine;
        engine.spawn_until_stop(hosting.clone().deliver_mail(interval));
        engine.spawn_until_stop(hosting.clone().watch_quotas(interval));
        engine.spawn_until_stop(hosting.clone().watch_jobs(interval));
        engine.spawn_until_stop(hosting.clone().follow_stripe(interval));
        engine.spawn_until_stop(hosting.clone().check_price());
        hosting
    }

    pub fn operator(&self) -> Operator {
        Operator::new(self.db.clone())
    }

    pub fn public_url(&self) -> &PublicUrl {
        &self.settings.public_url
    }

    pub fn allowances(&self) -> Allowances {
        self.settings.allowances
    }

    pub fn links(&self) -> &SiteLinks {
        &self.settings.links
    }

    pub fn source_url(&self) -> Option<&url::Url> {
        self.settings.source_url.as_ref()
    }

    /// Call this after a change that may have queued mail or ended a subscription.
    fn wake_background_work(&self) {
        if let Some(smtp) = &self.settings.smtp {
            smtp.work.notify_one();
        }
        if let Some(stripe) = &self.settings.stripe {
            stripe.work.notify_one();
        }
    }

    pub fn sends_mail(&self) -> bool {
        self.settings.smtp.is_some()
    }

    /// What the pro plan costs, in words. `None` if billing is off.
    pub fn pro_price(&self) -> Option<&str> {
        self.settings.stripe.as_ref().map(Stripe::price_label)
    }
}
