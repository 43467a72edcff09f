//! The summary at the top of a resource's page, which answers an on-call engineer's first questions.

use super::show::{ShowCount, ShowHolder, ShowLease, ShowTime, span};
use crate::domain::duration;
use crate::domain::wire::{Mode, Timestamp};
use crate::hosting::dashboard::{Inspection, Takeover};
use crate::hosting::runs::RunState;

/// A stale attempt within this time is highlighted as a current problem.
const RECENT_MS: i64 = 15 * 60_000;

pub struct Answer {
    pub headline: String,
    pub detail: String,
    /// A CSS class.
    pub tone: &'static str,
}

impl Answer {
    fn new(tone: &'static str, headline: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            headline: headline.into(),
            detail: detail.into(),
            tone,
        }
    }
}

pub fn is_recent(moment: &Timestamp, now: &Timestamp) -> bool {
    moment.ms_until(now) < RECENT_MS
}

pub fn holder(resource: &Inspection) -> Answer {
    let (status, now) = (&resource.status, &resource.now);
    let waiting = match status.queued {
        0 => "Nobody is waiting.".to_owned(),
        count => format!("{} waiting.", count.grouped()),
    };
    match (
        status.holders.as_slice(),
        status.capacity,
        resource.blocked.first.first(),
    ) {
        ([_, _, ..], Some(1), _) => {
            let noun = match status.mode {
                Some(Mode::Shared) => "shared holder",
                _ => "holder",
            };
            Answer::new(
                "good",
                status.active.of(noun),
                format!("They and their paths are listed below. {waiting}"),
            )
        }
        ([holder], Some(1), _) => {
            let (token, since) = (holder.fencing_token, holder.granted_at.ago(now));
            Answer::new(
                "good",
                holder.agent_id.named(),
                format!("Token {token}, granted {since}. {waiting}"),
            )
        }
        ([_, ..], capacity, _) => {
            let headline = format!("{} of {} slots", status.active, capacity.unwrap_or(1));
            Answer::new(
                "good",
                headline,
                format!("The holders are listed below. {waiting}"),
            )
        }
        ([], _, Some(ended)) => {
            let left = ended.slot_free_at.left(now);
            Answer::new(
                "warn",
                "Nobody",
                format!("An ended lease keeps its slot empty for {left} more. {waiting}"),
            )
        }
        ([], _, None) => Answer::new("", "Nobody", waiting),
    }
}

/// For a job: how the last run ended, and when the next must have completed.
pub fn last_run(resource: &Inspection) -> Answer {
    let (status, now) = (&resource.status, &resource.now);
    let completed = match status.last_completed_at {
        Some(at) => format!("Last completed {}.", at.ago(now)),
        None => "It has never completed.".to_owned(),
    };
    let expected = resource.due_at.zip(resource.policy.expect_every_seconds);
    let due = expected.map_or(String::new(), |(due_at, seconds)| {
        let every = duration::format(seconds);
        if let Some(cause) = status.overdue_cause {
            let (due, cause) = (due_at.ago(now), cause.explanation());
            format!(" Expected every {every}, and was due {due}. It is overdue because {cause}.")
        } else {
            format!(
                " Expected every {every}, and due within {}.",
                due_at.left(now)
            )
        }
    });
    let fate = status.last.as_ref().map(|last| last.fate());
    let is_cleared = resource
        .runs
        .first()
        .is_some_and(|run| run.state == RunState::Cleared);
    let (tone, headline) = match fate {
        _ if status.overdue => ("bad", "Overdue"),
        _ if resource.progress.exhausted => ("bad", "Failed"),
        _ if is_cleared => ("", "Cleared"),
        Some("completed") => ("good", "Completed"),
        Some("failed") => ("bad", "Failed"),
        Some("expired") => ("warn", "Expired"),
        Some("revoked") => ("warn", "Revoked"),
        Some(_) => ("", "Released"),
        None => ("", "None has ended"),
    };
    Answer::new(tone, headline, completed + &due)
}

pub fn stale_attempts(resource: &Inspection) -> Answer {
    let latest = (resource.stale_leases.first())
        .and_then(|entry| Some((&entry.lease, entry.lease.recent_stale_attempts.last()?)));
    let Some((lease, attempt)) = latest else {
        let leases = if resource.has_older_leases {
            "Of the last 1,000 leases, this"
        } else {
            "This"
        };
        let detail = format!(
            "{leases} shows what holders and guards report. A late write that nobody reports is not seen."
        );
        return Answer::new("", "None reported", detail);
    };
    let at_least = if resource.has_older_leases {
        "At least "
    } else {
        ""
    };
    let (who, when) = (lease.agent_id.named(), attempt.at.ago(&resource.now));
    Answer::new(
        if is_recent(&attempt.at, &resource.now) {
            "bad"
        } else {
            ""
        },
        format!("{at_least}{} rejected", resource.stale_count.grouped()),
        format!("The last was a {} by {who}, {when}.", attempt.call),
    )
}

pub fn repeated_work(resource: &Inspection) -> Answer {
    let Some(Takeover { from, to }) = &resource.takeover else {
        return Answer::new(
            "",
            "No takeover",
            "No recent holder lost its lease to another.",
        );
    };
    let (lost, fate) = (&from.lease, from.lease.fate());
    let ended_at = lost.ended_at.unwrap_or(lost.expires_at);
    let (loser, winner) = (lost.agent_id.named(), to.lease.agent_id.named());
    let when = to.lease.granted_at.ago(&resource.now);
    let took_over = format!("{winner} took over {when} from {loser} ({fate})");
    if lost.run_id != to.lease.run_id {
        return Answer::new(
            "",
            "Another run",
            format!("{took_over}, to do a different run."),
        );
    }
    let saved_at = from.checkpointed_at.unwrap_or(lost.granted_at);
    let at_risk = span(saved_at.ms_until(&ended_at));
    let (tone, saved) = match (from.checkpointed_at, from.checkpoint_sequence) {
        (None, _) => ("warn", "left no checkpoint".to_owned()),
        (Some(_), None) => (
            "",
            format!("had saved a checkpoint {at_risk} before the end"),
        ),
        (Some(_), Some(step)) => ("", format!("had saved checkpoint {step}")),
    };
    Answer::new(
        tone,
        format!("Up to {at_risk}"),
        format!("{took_over}, which {saved}."),
    )
}
