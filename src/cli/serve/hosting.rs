//! The settings of the console, sign-up and billing.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use ipnet::IpNet;
use url::Url;

use crate::cli::Failure;
use crate::cli::parsing::duration;
use crate::hosting::account::Allowances;
use crate::hosting::email::Email;
use crate::hosting::public_url::PublicUrl;
use crate::hosting::{Settings, SiteLinks, Smtp, SmtpSettings, Stripe, StripeSettings};

#[derive(clap::Args)]
#[command(next_help_heading = "Console, sign-up and billing")]
pub struct HostingArgs {
    /// Where people reach the service, for links and cookies [default: the listening address]
    #[arg(long, env = "FENCEPOST_PUBLIC_URL", value_name = "URL")]
    public_url: Option<PublicUrl>,
    /// Turns sign-up on: smtps://USER:PASSWORD@HOST, smtp://...?tls=required or smtp://HOST:PORT
    #[arg(
        long, env = "FENCEPOST_SMTP_URL", hide_env_values = true, value_name = "URL",
        requires_all = ["mail_from", "public_url"],
    )]
    smtp_url: Option<String>,
    /// The sender of mail: an address, or "Name <address>"
    #[arg(long, env = "FENCEPOST_MAIL_FROM", value_name = "ADDRESS")]
    mail_from: Option<String>,
    /// Trust the authorities in this PEM file for the SMTP server, and no others
    #[arg(
        long,
        env = "FENCEPOST_SMTP_CA_FILE",
        requires = "smtp_url",
        value_name = "FILE"
    )]
    smtp_ca_file: Option<PathBuf>,
    /// The email or web address that pages give for reaching you [default: the sender of mail]
    #[arg(long, env = "FENCEPOST_CONTACT", value_parser = contact, value_name = "ADDRESS")]
    contact: Option<String>,
    /// Your terms of service, which are linked at sign-up and at the foot of each page
    #[arg(long, env = "FENCEPOST_TERMS_URL", value_parser = web_address, value_name = "URL")]
    terms_url: Option<Url>,
    /// Your privacy policy, which is linked beside the terms
    #[arg(long, env = "FENCEPOST_PRIVACY_URL", value_parser = web_address, value_name = "URL")]
    privacy_url: Option<Url>,
    /// The git repository from which the site's manual tells visitors to get the command and the SDKs
    #[arg(long, env = "FENCEPOST_SOURCE_URL", value_parser = web_address, value_name = "URL")]
    source_url: Option<Url>,
    /// Proxies whose X-Forwarded-For is believed: addresses or networks, with commas between
    #[arg(
        long, env = "FENCEPOST_TRUSTED_PROXIES", value_delimiter = ',', value_parser = network,
        value_name = "CIDR",
    )]
    trusted_proxies: Vec<IpNet>,
    /// Most projects on the free plan for one account
    #[arg(
        long, env = "FENCEPOST_FREE_PROJECTS", default_value_t = 3, value_name = "COUNT",
        value_parser = value_parser!(i32).range(0..=1_000_000),
    )]
    free_projects: i32,
    /// Most sign-up and sign-in links an hour for one email address
    #[arg(
        long, env = "FENCEPOST_LINKS_PER_ADDRESS", default_value_t = 5, value_name = "COUNT",
        value_parser = value_parser!(i32).range(1..),
    )]
    links_per_address: i32,
    /// Most links an hour that one client may ask for
    #[arg(
        long, env = "FENCEPOST_LINKS_PER_CLIENT", default_value_t = 30, value_name = "COUNT",
        value_parser = value_parser!(i32).range(1..),
    )]
    links_per_client: i32,
    /// How long a link works
    #[arg(long, env = "FENCEPOST_LINK_LIFETIME", default_value = "15m", value_parser = duration, value_name = "TIME")]
    link_lifetime: Duration,
    /// Most mails a day about one project's overdue and recovered jobs
    #[arg(
        long, env = "FENCEPOST_JOB_MAILS_PER_DAY", default_value_t = 30, value_name = "COUNT",
        value_parser = value_parser!(i32).range(1..),
    )]
    job_mails_per_day: i32,
    /// Most invitations a day that one account may send
    #[arg(
        long, env = "FENCEPOST_INVITATIONS_PER_DAY", default_value_t = 20, value_name = "COUNT",
        value_parser = value_parser!(i32).range(1..),
    )]
    invitations_per_day: i32,

    /// Turns billing on: Stripe's secret or restricted key
    #[arg(
        long, env = "FENCEPOST_STRIPE_SECRET_KEY", hide_env_values = true, value_name = "KEY",
        requires_all = ["stripe_webhook_secret", "stripe_price_id", "public_url"],
    )]
    stripe_secret_key: Option<String>,
    /// The signing secret of the endpoint /webhooks/stripe
    #[arg(
        long,
        env = "FENCEPOST_STRIPE_WEBHOOK_SECRET",
        hide_env_values = true,
        value_name = "SECRET",
        requires = "stripe_secret_key"
    )]
    stripe_webhook_secret: Option<String>,
    /// The recurring price of the pro plan
    #[arg(
        long,
        env = "FENCEPOST_STRIPE_PRICE_ID",
        value_name = "ID",
        requires = "stripe_secret_key"
    )]
    stripe_price_id: Option<String>,
    /// That price as pages state it [default: read from Stripe]
    #[arg(long, env = "FENCEPOST_STRIPE_PRICE_LABEL", value_name = "TEXT")]
    stripe_price_label: Option<String>,
    /// Where Stripe's API is
    #[arg(
        long,
        env = "FENCEPOST_STRIPE_API_URL",
        default_value = "https://api.stripe.com",
        value_name = "URL"
    )]
    stripe_api_url: Url,
}

impl HostingArgs {
    pub fn build(&self, listening_url: &str) -> Result<Settings, Failure> {
        let public_url = match &self.public_url {
            Some(url) => url.clone(),
            None => listening_url
                .parse()
                .map_err(|_| "set --public-url for this --listen address")?,
        };
        let smtp = self.smtp_url.as_ref().zip(self.mail_from.as_ref());
        let smtp = smtp.map(|(url, from)| {
            Smtp::new(SmtpSettings {
                url,
                from,
                ca_file: self.smtp_ca_file.as_deref(),
                site: &public_url,
            })
        });
        let smtp = smtp.transpose()?;
        let sender = smtp
            .as_ref()
            .map(|smtp| format!("mailto:{}", smtp.sender()));
        Ok(Settings {
            source_url: self.source_url.clone(),
            links: SiteLinks {
                contact: self.contact.clone().or(sender),
                terms: self.terms_url.clone(),
                privacy: self.privacy_url.clone(),
            },
            public_url,
            trusted_proxies: self.trusted_proxies.clone(),
            allowances: Allowances {
                links_per_address: self.links_per_address,
                links_per_client: self.links_per_client,
                link_lifetime: self.link_lifetime,
                free_projects: self.free_projects,
                job_mails_per_day: self.job_mails_per_day,
                invitations_per_day: self.invitations_per_day,
            },
            smtp,
            stripe: self.stripe()?,
        })
    }

    fn stripe(&self) -> Result<Option<Stripe>, Failure> {
        if self.stripe_secret_key.is_none() {
            return Ok(None);
        }
        // Anyone could sign events with a blank secret.
        let filled = |flag: &str, value: &Option<String>| {
            let value = value
                .as_deref()
                .map(str::trim)
                .filter(|value| !value.is_empty());
            value.map(str::to_owned).ok_or(format!("{flag} is blank"))
        };
        let stripe = Stripe::new(StripeSettings {
            api_url: self.stripe_api_url.clone(),
            secret_key: filled("--stripe-secret-key", &self.stripe_secret_key)?,
            webhook_secret: filled("--stripe-webhook-secret", &self.stripe_webhook_secret)?,
            price_id: filled("--stripe-price-id", &self.stripe_price_id)?,
            price_label: self.stripe_price_label.clone(),
        });
        Ok(Some(stripe.map_err(|error| {
            format!("cannot set up HTTPS for Stripe ({error}); are CA certificates installed?")
        })?))
    }
}

fn contact(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https" | "mailto") => Ok(url.into()),
        _ => (Email::parse(text).map(|email| format!("mailto:{}", email.as_str()))).map_err(
            |_| "give an email address, or a web address such as https://example.com/help",
        ),
    }
}

/// The address is shown to everyone, so it must not contain a password.
fn web_address(text: &str) -> Result<Url, &'static str> {
    let is_public = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
    };
    (Url::parse(text.trim()).ok().filter(is_public))
        .ok_or("give a web address with no user or password, such as https://example.com/page")
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "give addresses or networks, such as 10.0.0.7,172.16.0.0/12")
}
