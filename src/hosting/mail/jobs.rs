//! The mails about jobs that are expected to complete at an interval.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use uuid::Uuid;

use super::moment;
use crate::domain::duration;
use crate::domain::wire::{OverdueCause, Timestamp};
use crate::hosting::public_url::PublicUrl;

const MAX_NAME_IN_SUBJECT: usize = 60;

#[derive(Debug, Deserialize)]
pub struct Job {
    project_id: Uuid,
    project_name: String,
    resource: String,
    every_seconds: u32,
    due_at: Timestamp,
    last_completed_at: Option<Timestamp>,
    cause: Option<OverdueCause>,
}

#[derive(Debug, Deserialize)]
pub struct MailLimit {
    project_id: Uuid,
    project_name: String,
    mails_per_day: u32,
    resumes_at: Timestamp,
}

impl Job {
    /// Only a plain name goes into a header, where a mail program would decode the likes of `=?…?=`.
    pub fn subject(&self, news: &str) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" -_.:/".contains(&byte);
        if self.resource.len() <= MAX_NAME_IN_SUBJECT && self.resource.bytes().all(is_plain) {
            format!("{news}: the Fencepost job {}", self.resource)
        } else {
            format!("{news}: a Fencepost job")
        }
    }

    pub fn overdue(&self, site: &PublicUrl) -> String {
        let cause = (self.cause).map(|cause| format!(", because {}", cause.explanation()));
        let news = format!(
            "A job has not completed in time{}.",
            cause.unwrap_or_default()
        );
        self.body(&news, "Was due by", site)
    }

    pub fn recovered(&self, site: &PublicUrl) -> String {
        self.body(
            "A job that was overdue is on time again.",
            "Next due by",
            site,
        )
    }

    fn body(&self, news: &str, due_label: &str, site: &PublicUrl) -> String {
        format!(
            "{news}\n\n\
             Project: {}\nJob: {}\nExpected every: {}\nLast completed: {}\n{due_label}: {}\n\n\
             Its runs: {site}/console/projects/{}/resource?resource={}\n",
            self.project_name,
            self.resource,
            duration::format(self.every_seconds),
            self.last_completed_at.map_or("never".to_owned(), moment),
            moment(self.due_at),
            self.project_id,
            utf8_percent_encode(&self.resource, NON_ALPHANUMERIC),
        )
    }
}

impl MailLimit {
    pub fn reached(&self, site: &PublicUrl) -> String {
        format!(
            "The project \"{}\" has had its {} mails a day about overdue jobs. Until {}, none is \
             sent when a job becomes overdue or recovers.\n\n\
             The jobs that are overdue: {site}/console/projects/{}?view=overdue\n",
            self.project_name,
            self.mails_per_day,
            moment(self.resumes_at),
            self.project_id
        )
    }
}
