//! `admin recover` and `admin end-pause`.

use clap::value_parser;

use super::Report;
use crate::cli::Failure;
use crate::cli::text::{Table, Text, moment};
use crate::domain::duration::whole_seconds;
use crate::domain::fields::MAX_SAFE_INTEGER;
use crate::domain::fields::common::MAX_TTL_SECONDS;
use crate::hosting::Operator;
use crate::hosting::operator::{ProjectAccess, Recovery};

/// Recovery warns if fewer tokens than this are left. Every grant uses at least one token, and the
/// floor can never be lowered again.
const COMFORTABLE_HEADROOM: i64 = 1_000_000_000_000;

#[derive(clap::Args)]
pub struct Recover {
    /// Grant nothing for this long: at least the longest TTL that your workers use. The default is
    /// the longest possible. It replaces any earlier pause, and one that the nodes have set
    #[arg(long, value_name = "SECONDS", default_value_t = MAX_TTL_SECONDS as i32, value_parser = pause)]
    pub(super) pause: i32,
    /// Make every new token higher than this, such as the highest that your guards have seen.
    /// Needed only if the database's clock is behind the lost tokens. Below 2^53
    #[arg(long, value_name = "TOKEN", value_parser = value_parser!(i64).range(0..MAX_SAFE_INTEGER))]
    pub(super) floor: Option<i64>,
}

#[derive(clap::Args)]
pub struct EndPause {
    /// The project's id or name [default: every project]
    project: Option<String>,
}

fn pause(text: &str) -> Result<i32, String> {
    match whole_seconds(text)? {
        seconds @ 0..=604_800 => Ok(seconds.cast_signed()),
        _ => Err("give at most 7d".to_owned()),
    }
}

impl Recover {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let recovery = operator.recover(self.pause, self.floor).await?;
        Report::new(&recovery, self.describe(&recovery))
    }

    pub(super) fn describe(&self, recovery: &Recovery) -> String {
        let headroom = MAX_SAFE_INTEGER - recovery.token_floor.0;
        if headroom < COMFORTABLE_HEADROOM {
            tracing::warn!(
                "only {headroom} tokens are left below 2^53; after them nothing can be granted"
            );
        }
        format!(
            "Revoked {} leases. Nothing is granted for {} s, until {}. New tokens are above {}.\n\
             Sessions, sign-in links and invitations have ended.\n\
             Keys that were revoked and members who were removed after the backup are back. Review these:\n{}",
            recovery.revoked_leases,
            self.pause,
            recovery.paused_until,
            recovery.token_floor,
            review(&recovery.review)
        )
    }
}

fn review(projects: &[ProjectAccess]) -> Text {
    let mut rows = Vec::new();
    for project in projects {
        let mut add =
            |kind, role: &str, who| rows.push((&project.name, kind, role.to_owned(), who));
        if let Some(owner) = &project.owner {
            add("member", "owner", owner.clone());
        }
        for member in &project.members {
            add("member", member.role.as_str(), member.email.clone());
        }
        for key in &project.keys {
            add(
                "key",
                key.role.as_str(),
                format!("{} {}", key.key_id, key.name),
            );
        }
    }
    let table = Table::of(&rows)
        .column("PROJECT", |row| row.0)
        .column("KIND", |row| row.1)
        .column("ROLE", |row| &row.2)
        .column("WHO", |row| &row.3);
    Text::default().table(table)
}

impl EndPause {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let project_id = match &self.project {
            Some(project) => Some(operator.find_project(project).await?.project_id),
            None => None,
        };
        let outcome = operator.end_pause(project_id).await?;
        let text = match &outcome.ended {
            None => "Grants were not paused.".to_owned(),
            Some(pause) => format!(
                "Grants go on. They were paused until {}, since {}.\n\
                 If commits were lost, a forgotten holder may work beside a new one until then. \
                 Only a guard in your store tells them apart.",
                moment(pause.until),
                pause.cause.explanation()
            ),
        };
        Report::new(&outcome, text)
    }
}
