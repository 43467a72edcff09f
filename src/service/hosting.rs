//! What a node needs to serve people as well as programs.

use ipnet::IpNet;

use super::Service;
use super::smtp::Smtp;
use super::stripe::Stripe;
use crate::domain::account::Allowances;
use crate::domain::public_url::PublicUrl;
use crate::domain::{Error, Result};

pub struct Hosting {
    pub public_url: PublicUrl,
    pub trusted_proxies: Vec<IpNet>,
    pub allowances: Allowances,
    /// Without it, sign-up is off.
    pub smtp: Option<Smtp>,
    /// Without it, billing is off.
    pub stripe: Option<Stripe>,
}

impl Hosting {
    /// No sign-up and no billing.
    pub(super) fn none() -> Result<Self> {
        Ok(Self {
            public_url: "http://localhost".parse().map_err(Error::internal)?,
            trusted_proxies: Vec::new(),
            allowances: Allowances::default(),
            smtp: None,
            stripe: None,
        })
    }
}

impl Service {
    pub fn public_url(&self) -> &PublicUrl {
        &self.hosting.public_url
    }

    pub fn allowances(&self) -> Allowances {
        self.hosting.allowances
    }

    pub fn sends_mail(&self) -> bool {
        self.hosting.smtp.is_some()
    }

    /// What the pro plan costs, in words. `None` if billing is off.
    pub fn pro_price(&self) -> Option<&str> {
        self.hosting.stripe.as_ref().map(Stripe::price_label)
    }
}
