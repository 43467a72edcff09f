//! The mails that the service sends, in plain text.

mod jobs;
mod quota;
mod team;

use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::SiteLinks;
use super::public_url::PublicUrl;
use super::secret::Secret;
use crate::domain::wire::{Role, Timestamp};
use jobs::{Job, MailLimit};
use quota::Quota;
use team::TeamChange;

/// A mail from the outbox.
#[derive(Debug, Deserialize)]
pub struct Mail {
    pub id: Uuid,
    pub recipient: String,
    expires_at: Timestamp,
    topic: Topic,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Topic {
    SignUp {},
    SignIn {},
    Invitation {
        /// `None` for the operator.
        inviter: Option<String>,
        role: Role,
    },
    Team(TeamChange),
    /// The account was suspended or, with no reason, resumed.
    Account {
        reason: Option<String>,
        is_subscribed: bool,
    },
    Quota(Quota),
    JobOverdue(Job),
    JobRecovered(Job),
    JobMailLimit(MailLimit),
}

impl Mail {
    pub fn subject(&self) -> String {
        match &self.topic {
            Topic::SignUp {} => "Confirm your Fencepost sign-up".to_owned(),
            Topic::SignIn {} => "Sign in to Fencepost".to_owned(),
            Topic::Invitation { .. } => "You are invited to a Fencepost project".to_owned(),
            Topic::Team(change) => change.subject().to_owned(),
            Topic::Account {
                reason: Some(_), ..
            } => "Your Fencepost account is suspended".to_owned(),
            Topic::Account { .. } => "Your Fencepost account is resumed".to_owned(),
            Topic::Quota(quota) => quota.subject(),
            Topic::JobOverdue(job) => job.subject("Overdue"),
            Topic::JobRecovered(job) => job.subject("Recovered"),
            Topic::JobMailLimit(_) => "Fencepost has paused its mail about your jobs".to_owned(),
        }
    }

    /// A mail with a sign-up or sign-in link contains no text that the requester typed, because
    /// anyone can have such a mail sent to any address.
    pub fn body(
        &self,
        site: &PublicUrl,
        links: &SiteLinks,
        token: &Secret,
        lifetime: Duration,
    ) -> String {
        let link = site.link(token);
        let small_print = format!(
            "It works once, within {}. If you did not ask for it, ignore this mail.",
            span_in_words(lifetime)
        );
        match &self.topic {
            Topic::SignUp {} => format!(
                "Open this link to make your project and get its API key:\n\n{link}\n\n\
                 Or, from a terminal:\n\n\
                 curl {site}/v1/signups/confirm -d '{{\"token\":\"{}\"}}'\n\n{small_print}\n{}{}",
                token.reveal(),
                paragraph("Terms of service", links.terms.as_ref()),
                paragraph("Privacy policy", links.privacy.as_ref()),
            ),
            Topic::SignIn {} => format!("Open this link to sign in:\n\n{link}\n\n{small_print}\n"),
            Topic::Invitation { inviter, role } => format!(
                "{} invites you to join a project, with the role {role}. Open this link to see which, \
                 and to accept:\n\n{site}/invitation?token={}\n\n\
                 It works once, until {}. If you do not know the sender, ignore this mail.\n",
                inviter.as_deref().unwrap_or("The operator"),
                token.reveal(),
                moment(self.expires_at)
            ),
            Topic::Team(change) => change.body(site, links),
            Topic::Account {
                reason: Some(reason),
                is_subscribed,
            } => format!(
                "The operator has suspended your account. It cannot use the console, and the keys of the projects \
                 that it owns are refused. Nothing is deleted.\n{}",
                suspension(Some(reason), *is_subscribed, links)
            ),
            Topic::Account { .. } => {
                format!("The operator has resumed your account.\n\n{site}/console\n")
            }
            Topic::Quota(quota) => quota.body(site),
            Topic::JobOverdue(job) => job.overdue(site),
            Topic::JobRecovered(job) => job.recovered(site),
            Topic::JobMailLimit(limit) => limit.reached(site),
        }
    }
}

/// The end of a mail about a suspension.
fn suspension(reason: Option<&String>, is_subscribed: bool, links: &SiteLinks) -> String {
    let contact = (links.contact.as_deref()).map(|address| address.trim_start_matches("mailto:"));
    let billing = if is_subscribed {
        "\nA suspension does not end a subscription, so you are still charged.\n"
    } else {
        ""
    };
    paragraph("The reason", reason) + billing + &paragraph("To reach the operator", contact)
}

/// Returns an empty string if there is no text.
fn paragraph(label: &str, text: Option<impl Display>) -> String {
    text.map_or(String::new(), |text| format!("\n{label}: {text}\n"))
}

fn moment(at: Timestamp) -> String {
    let utc = at.0.to_utc();
    format!("{} {:02}:{:02} UTC", utc.date(), utc.hour(), utc.minute())
}

/// Such as `15 minutes`, rounded down.
pub fn span_in_words(span: Duration) -> String {
    let (count, unit) = match span.as_secs() {
        seconds @ ..60 => (seconds, "second"),
        seconds @ ..7_200 => (seconds / 60, "minute"),
        seconds => (seconds / 3_600, "hour"),
    };
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
