//! `admin project export`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;
use uuid::Uuid;

use super::Report;
use super::files::{NewFile, is_stream};
use crate::cli::Failure;
use crate::hosting::Operator;

#[derive(clap::Args)]
pub struct Export {
    /// The project's id or name
    project: String,
    /// The file to make, which must not exist, or - for standard output
    #[arg(default_value = "-")]
    file: PathBuf,
}

impl Export {
    pub(super) fn takes_standard_output(&self) -> bool {
        is_stream(&self.file)
    }

    pub(super) async fn run(&self, operator: &Operator) -> Result<Report, Failure> {
        let project = operator.find_project(&self.project).await?;
        let lines = self.write(operator, project.project_id).await;
        let lines =
            lines.map_err(|cause| format!("cannot export to {}: {cause}", self.file.display()))?;
        let text = format!(
            "Exported {lines} records of the project {:?}.",
            project.name
        );
        Report::new(
            &json!({"project_id": project.project_id, "lines": lines}),
            text,
        )
    }

    async fn write(&self, operator: &Operator, project_id: Uuid) -> Result<usize, Failure> {
        let new = (!is_stream(&self.file))
            .then(|| NewFile::begin(&self.file, "export"))
            .transpose()?;
        let mut export = operator.export(project_id);
        while let Some(chunk) = export.next_chunk().await? {
            match &new {
                Some(new) => new.file().write_all(&chunk)?,
                None => io::stdout().write_all(&chunk)?,
            }
        }
        new.map(NewFile::finish).transpose()?;
        Ok(export.lines())
    }
}
