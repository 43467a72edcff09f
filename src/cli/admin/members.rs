//! The commands of `admin project` that are about its members.

use super::Report;
use crate::cli::Failure;
use crate::cli::text::{Table, Text};
use crate::domain::fields::Fields;
use crate::hosting::Operator;
use crate::hosting::email::Email;
use crate::hosting::questions::MadeKey;
use crate::hosting::team::Team;

#[derive(clap::Subcommand)]
pub enum TeamCommand {
    /// List a project's owner, members and invitations.
    Members {
        /// The project's id or name
        project: String,
    },
    /// Let an account use a project in the console, or change its role. `admin login-link` signs it in.
    AddMember {
        /// The project's id or name
        project: String,
        email: String,
        /// reader, worker or admin
        #[arg(long, default_value = "reader")]
        role: String,
    },
    /// Take a member out of a project. It names the keys that the member made.
    RemoveMember {
        /// The project's id or name
        project: String,
        email: String,
        /// Also revoke those keys
        #[arg(long)]
        revoke_keys: bool,
    },
}

impl TeamCommand {
    pub(super) async fn run(&self, operator: &Operator) -> Result<Report, Failure> {
        let (Self::Members { project }
        | Self::AddMember { project, .. }
        | Self::RemoveMember { project, .. }) = self;
        let project_id = operator.find_project(project).await?.project_id;
        let mut made_keys = String::new();
        match self {
            Self::Members { .. } => {}
            Self::AddMember { email, role, .. } => {
                let mut fields = Fields::default();
                fields.push_text("email", email);
                fields.push_text("role", role);
                operator.add_member(project_id, &fields.parse()?).await?;
            }
            Self::RemoveMember {
                email, revoke_keys, ..
            } => {
                let email = Email::parse(email)?;
                let keys = operator
                    .remove_member(project_id, &email, *revoke_keys)
                    .await?;
                made_keys = describe_keys(&keys, *revoke_keys);
            }
        }
        let team = operator.team(project_id).await?;
        Report::new(&team, table(&team) + &made_keys)
    }
}

fn describe_keys(keys: &[MadeKey], are_revoked: bool) -> String {
    if keys.is_empty() {
        return String::new();
    }
    let table = Table::of(keys)
        .column("KEY", |key| key.key_id)
        .column("NAME", |key| &key.name)
        .column("ROLE", |key| key.role);
    let note = match are_revoked {
        true => "The member made these keys. They are revoked.",
        false => "The member made these keys. They work until `admin key revoke` ends them.",
    };
    format!("\n\n{}", Text::default().table(table).note(Some(note)))
}

fn table(team: &Team) -> String {
    let owner = team.owner.iter().map(|email| (email, "owner".to_owned()));
    let members = (team.members.iter()).map(|member| (&member.email, member.role.to_string()));
    let invited = (team.invitations.iter())
        .map(|invited| (&invited.email, format!("{} (invited)", invited.role)));
    let people: Vec<_> = owner.chain(members).chain(invited).collect();
    let table = Table::of(&people)
        .column("EMAIL", |(email, _)| email)
        .column("ROLE", |(_, role)| role);
    let note = (team.owner.is_none()).then_some("The project has no owner but the operator.");
    Text::default().table(table).note(note).to_string()
}
