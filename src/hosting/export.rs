//! A project's data as JSON Lines.
//!
//! Each page is read with its own statement, so a slow reader holds no connection and no snapshot.
//! As a result, the export of a project that is in use is not a consistent snapshot.

use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{Stream, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use uuid::Uuid;

use super::{Hosting, OpenProject};
use crate::db::Db;
use crate::domain::counts::Counts;
use crate::domain::wire::{
    AuditEntry, Key, Lease, Policy, Progress, Role, Status, Timestamp, UsageRow,
};
use crate::domain::{Error, Result};

/// Limited because each export holds a page in memory.
const MAX_EXPORTS_PER_ACCOUNT: usize = 2;
/// A page that fails is read again, as one 503 would otherwise undo a long download.
const MAX_TRIES: u32 = 10;
const PAUSE_BEFORE_RETRY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Project {
    project_id: Uuid,
    name: String,
    plan: String,
    created_at: Timestamp,
    exported_at: Timestamp,
    owner: Option<String>,
    members: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
struct Member {
    email: String,
    role: Role,
    added_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Resource {
    resource: String,
    last_completed_at: Option<Timestamp>,
    policy: Option<Policy>,
}

#[derive(Serialize)]
struct End {
    /// The number of lines before this one.
    lines: usize,
}

#[derive(Deserialize)]
struct Page<Record> {
    lines: Vec<Record>,
    next: Option<String>,
}

pub struct Export {
    db: Db,
    project_id: Uuid,
    /// `None` on the command line.
    account_id: Option<Uuid>,
    part: usize,
    after: Option<String>,
    lines: usize,
}

impl Export {
    pub(super) fn new(db: Db, project_id: Uuid, account_id: Option<Uuid>) -> Self {
        Self {
            db,
            project_id,
            account_id,
            part: 0,
            after: None,
            lines: 0,
        }
    }

    /// Returns whole lines, about 1 MB at most. Returns `None` after the last line, whose type is `end`.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        let chunk = match self.part {
            0 => self.read::<Project>("project").await,
            1 => self.read::<Key>("key").await,
            2 => self.read::<Resource>("resource").await,
            3 => self.read::<Lease>("lease").await,
            4 => self.read::<Progress>("progress").await,
            5 => self.read::<AuditEntry>("audit").await,
            6 => self.read::<UsageRow>("usage").await,
            7 => {
                self.part += 1;
                to_lines("end", &[End { lines: self.lines }])
            }
            _ => return Ok(None),
        };
        chunk.map(Some)
    }

    pub fn lines(&self) -> usize {
        self.lines
    }

    async fn read<Record: Serialize + DeserializeOwned>(
        &mut self,
        part: &'static str,
    ) -> Result<Vec<u8>> {
        let mut tries = 1;
        let page: Option<Page<Record>> = loop {
            let read = self.db.project_function("export_page", self.project_id);
            let read = read.bind(self.account_id).bind(part).bind(&self.after);
            match read.listing().fetch().await {
                Ok(page) => break page,
                Err(error) if tries == MAX_TRIES => return Err(error),
                Err(_) => tries += 1,
            }
            sleep(PAUSE_BEFORE_RETRY).await;
        };
        let message = "the project was deleted or changed hands during the export";
        let page = page.ok_or_else(|| Error::refused(Status::NotFound, message))?;
        self.lines += page.lines.len();
        self.part += usize::from(page.next.is_none());
        self.after = page.next;
        to_lines(part, &page.lines)
    }
}

/// An export that counts against its account's limit until it is dropped.
struct Download {
    hosting: Hosting,
    account_id: Uuid,
    export: Export,
}

impl Drop for Download {
    fn drop(&mut self) {
        self.hosting.exports().lower(self.account_id, 1);
    }
}

impl Hosting {
    /// The caller has checked that the account owns the project.
    pub async fn export(
        &self,
        project: &OpenProject,
    ) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let (project_id, account_id) = (project.project_id, project.account_id);
        let under_way = self.exports().raise(account_id, 1);
        let download = Download {
            hosting: self.clone(),
            account_id,
            export: Export::new(self.db.clone(), project_id, Some(account_id)),
        };
        if under_way > MAX_EXPORTS_PER_ACCOUNT {
            let message =
                "this account has two exports under way; wait for one to end, or cancel it";
            return Err(Error::refused(Status::RateLimited, message));
        }
        self.engine.flush_spending(project_id).await;
        Ok(stream::try_unfold(download, |mut download| async {
            let chunk = download.export.next_chunk().await?;
            Ok(chunk.map(|chunk| (chunk, download)))
        }))
    }

    fn exports(&self) -> MutexGuard<'_, Counts<Uuid>> {
        self.exports.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn to_lines<Record: Serialize>(kind: &str, records: &[Record]) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Line<'a, Record> {
        r#type: &'a str,
        #[serde(flatten)]
        record: &'a Record,
    }
    let mut chunk = Vec::new();
    for record in records {
        // Users' JSON is stored with no white space, so no line has a break.
        serde_json::to_writer(
            &mut chunk,
            &Line {
                r#type: kind,
                record,
            },
        )
        .map_err(Error::internal)?;
        chunk.push(b'\n');
    }
    Ok(chunk)
}
