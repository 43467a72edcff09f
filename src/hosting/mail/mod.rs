//! The mails that the service sends, in plain text.

mod jobs;
mod quota;
mod team;

use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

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
            Topic::Quota(quota) => quota.subject(),
            Topic::JobOverdue(job) => job.subject("Overdue"),
            Topic::JobRecovered(job) => job.subject("Recovered"),
            Topic::JobMailLimit(_) => "Fencepost has paused its mail about your jobs".to_owned(),
        }
    }

    /// A link's mail repeats nothing that was typed, since anyone can have one sent to anyone.
    pub fn body(&self, site: &PublicUrl, token: &Secret, lifetime: Duration) -> String {
        let link = site.link(token);
        let small_print = format!(
            "It works once, within {}. If you did not ask for it, ignore this mail.",
            span_in_words(lifetime)
        );
        match &self.topic {
            Topic::SignUp {} => format!(
                "Open this link to make your project and get its API key:\n\n{link}\n\n\
                 Or, from a terminal:\n\n\
                 curl {site}/v1/signups/confirm -d '{{\"token\":\"{}\"}}'\n\n{small_print}\n",
                token.reveal()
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
            Topic::Team(change) => change.body(site),
            Topic::Quota(quota) => quota.body(site),
            Topic::JobOverdue(job) => job.overdue(site),
            Topic::JobRecovered(job) => job.recovered(site),
            Topic::JobMailLimit(limit) => limit.reached(site),
        }
    }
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
