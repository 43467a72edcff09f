//! `admin backup` and `admin restore`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Report;
use super::files::{NewFile, is_stream};
use super::recover::Recover;
use crate::cli::Failure;
use crate::db::{self, BackupError, BackupReader, BackupSummary, DatabaseUrl, RestoreOptions};
use crate::hosting::operator::Recovery;

#[derive(clap::Args)]
pub struct Backup {
    /// The file to make, which must not exist, or - for standard output
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Restore {
    /// What `admin backup` made, or - for standard input
    file: PathBuf,
    /// Restore beside the tables of another application
    #[arg(long)]
    allow_other_tables: bool,
    #[command(flatten)]
    recover: Recover,
}

#[derive(Serialize)]
struct Restored {
    #[serde(flatten)]
    backup: BackupSummary,
    #[serde(flatten)]
    recovery: Recovery,
}

impl Backup {
    pub(super) fn takes_standard_output(&self) -> bool {
        is_stream(&self.file)
    }

    pub(super) async fn run(self, url: DatabaseUrl) -> Result<Report, Failure> {
        let name = self.file.display();
        let summary = match is_stream(&self.file) {
            true if io::stdout().is_terminal() => Err(BackupError::Refused(
                "standard output is a terminal; redirect it, or name a file".to_owned(),
            )),
            true => db::back_up(url, io::stdout()).await,
            false => write_file(url, &self.file).await,
        };
        let summary = summary.map_err(|cause| format!("cannot back up to {name}: {cause}"))?;
        let text = format!(
            "Backed up {} rows, as they were at {}.",
            summary.rows, summary.taken_at
        );
        Report::new(&summary, text)
    }
}

async fn write_file(url: DatabaseUrl, path: &Path) -> Result<BackupSummary, BackupError> {
    let new = NewFile::begin(path, "backup")?;
    let summary = db::back_up(url, new.file()).await?;
    new.finish()?;
    Ok(summary)
}

impl Restore {
    pub(super) fn open(&self) -> Result<BackupReader<Box<dyn Read>>, Failure> {
        let from: Box<dyn Read> = match is_stream(&self.file) {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&self.file).map_err(|cause| self.failed(cause.into()))?),
        };
        BackupReader::open(from).map_err(|cause| self.failed(cause))
    }

    pub(super) async fn run(
        self,
        backup: BackupReader<impl Read>,
        url: DatabaseUrl,
    ) -> Result<Report, Failure> {
        let options = RestoreOptions {
            pause_seconds: self.recover.pause,
            floor: self.recover.floor,
            allow_other_tables: self.allow_other_tables,
        };
        let restored = db::restore(url, backup, &db::migrations(), &options).await;
        let (backup, recovery) = restored.map_err(|cause| self.failed(cause))?;
        let text = format!(
            "Restored {} rows, as they were at {}.\n{}",
            backup.rows,
            backup.taken_at,
            self.recover.describe(&recovery)
        );
        Report::new(&Restored { backup, recovery }, text)
    }

    fn failed(&self, cause: BackupError) -> Failure {
        format!("cannot restore {}: {cause}", self.file.display()).into()
    }
}
