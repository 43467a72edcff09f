//! `admin key`.

use uuid::Uuid;

use super::Report;
use crate::cli::Failure;
use crate::cli::client::keys::{Revoke, table};
use crate::cli::text::Text;
use crate::domain::fields::Fields;
use crate::domain::wire::{Key, KeyRequest, ListKeysRequest};
use crate::hosting::Operator;

#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Make a key for a project, and print it.
    Create {
        /// The project's id or name
        project: String,
        /// reader, worker or admin
        #[arg(long, default_value = "worker")]
        role: String,
        #[arg(long)]
        name: Option<String>,
        /// Limit the key to resources whose names start with this
        #[arg(long)]
        prefix: Option<String>,
        /// An RFC 3339 time, such as 2030-01-31T12:00:00Z
        #[arg(long, value_name = "TIME")]
        expires_at: Option<String>,
    },
    /// List a project's keys, with when each was last used.
    List {
        /// The project's id or name
        project: String,
    },
    /// Revoke a key, and show its live leases and the keys that it made.
    Revoke {
        /// The project's id or name
        project: String,
        #[command(flatten)]
        revoke: Revoke,
    },
}

impl KeyCommand {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let (Self::Create { project, .. } | Self::List { project } | Self::Revoke { project, .. }) =
            &self;
        let project_id = operator.find_project(project).await?.project_id;
        match self {
            Self::Create {
                role,
                name,
                prefix,
                expires_at,
                ..
            } => {
                let mut fields = Fields::default();
                for (field, value) in [
                    ("role", Some(role)),
                    ("name", name),
                    ("prefix", prefix),
                    ("expires_at", expires_at),
                ] {
                    if let Some(value) = value {
                        fields.push_text(field, &value);
                    }
                }
                let made = operator
                    .execute(project_id, fields.parse::<KeyRequest>()?)
                    .await?;
                let text = format!(
                    "Key id: {}\nKey ({}), shown this once: {}",
                    made.key.key_id, made.key.role, made.api_key
                );
                Report::new(&made, text)
            }
            Self::List { .. } => {
                let keys = all_keys(operator, project_id).await?;
                Report::new(&keys, Text::default().table(table(&keys)).to_string())
            }
            Self::Revoke { revoke, .. } => {
                let revoked = revoke
                    .send(async |request| operator.execute(project_id, request).await)
                    .await?;
                Report::new(&revoked, revoke.describe(&revoked).to_string())
            }
        }
    }
}

async fn all_keys(operator: &Operator, project_id: Uuid) -> Result<Vec<Key>, Failure> {
    let mut keys: Vec<Key> = Vec::new();
    loop {
        let mut request = ListKeysRequest::new().limit(1_000);
        request.cursor = keys.last().map(|last| last.key_id.to_string());
        let page = operator.execute(project_id, request).await?;
        keys.extend(page.keys);
        if page.next_cursor.is_none() {
            return Ok(keys);
        }
    }
}
