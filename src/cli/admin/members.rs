//! The commands of `admin project` that are about its members. They send no mail.

use super::Report;
use crate::cli::Failure;
use crate::cli::text::{Table, Text};
use crate::domain::fields::Fields;
use crate::hosting::Operator;
use crate::hosting::email::Email;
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
    /// Take a member out of a project. Keys that it made go on working.
    RemoveMember {
        /// The project's id or name
        project: String,
        email: String,
    },
}

impl TeamCommand {
    pub(super) async fn run(&self, operator: &Operator) -> Result<Report, Failure> {
        let (Self::Members { project }
        | Self::AddMember { project, .. }
        | Self::RemoveMember { project, .. }) = self;
        let project_id = operator.find_project(project).await?.project_id;
        match self {
            Self::Members { .. } => {}
            Self::AddMember { email, role, .. } => {
                let mut fields = Fields::default();
                fields.push_text("email", email);
                fields.push_text("role", role);
                operator.add_member(project_id, &fields.parse()?).await?;
            }
            Self::RemoveMember { email, .. } => {
                operator
                    .remove_member(project_id, &Email::parse(email)?)
                    .await?;
            }
        }
        let team = operator.team(project_id).await?;
        Report::new(&team, table(&team))
    }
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
