//! `admin project` and `admin forget-customer`.

use serde_json::json;
use uuid::Uuid;

use super::Report;
use super::accounts::subscription_goes_on;
use super::export::Export;
use super::members::TeamCommand;
use crate::cli::Failure;
use crate::cli::text::{Table, Text};
use crate::hosting::Operator;
use crate::hosting::email::Email;
use crate::hosting::operator::{Label, Project, ProjectChange, Reason};

#[derive(clap::Subcommand)]
pub enum ProjectCommand {
    /// Make a project, and print its first key, an admin key.
    Create {
        name: String,
        #[arg(long, default_value = "unlimited")]
        plan: String,
    },
    /// List the projects, with their owners and this month's units.
    List,
    /// Move a project to another plan.
    SetPlan {
        /// The project's id or name
        project: String,
        plan: String,
    },
    /// Give a project to an account, which then manages it in the console and gets its mail.
    SetOwner {
        /// The project's id or name
        project: String,
        email: String,
    },
    /// Give a project another name.
    Rename {
        /// The project's id or name
        project: String,
        name: String,
    },
    #[command(flatten)]
    Team(TeamCommand),
    /// Refuse a project's keys until it is resumed. Its leases run out.
    Suspend {
        /// The project's id or name
        project: String,
        /// The reason, which is mailed to the project's owner
        #[arg(long, value_parser = Reason::parse)]
        reason: Option<Reason>,
    },
    /// Undo a suspension.
    Resume {
        /// The project's id or name
        project: String,
    },
    /// Write a project's data as JSON Lines, with no secrets.
    Export(Export),
    /// Delete a project with its keys, leases and history, and end its subscription.
    Delete {
        /// The project's id or name
        project: String,
        /// Confirm: this cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
}

impl ProjectCommand {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let (project, change) = match &self {
            Self::Create { name, plan } => return create(operator, name, plan).await,
            Self::List => return list(operator).await,
            Self::SetOwner { project, email } => {
                return set_owner(operator, project, email).await;
            }
            Self::Rename { project, name } => return rename(operator, project, name).await,
            Self::Team(command) => return command.run(operator).await,
            Self::SetPlan { project, plan } => (project, ProjectChange::Plan(plan)),
            Self::Export(export) => return export.run(operator).await,
            Self::Suspend { project, reason } => (project, ProjectChange::Suspend(reason.as_ref())),
            Self::Resume { project } => (project, ProjectChange::Resume),
            Self::Delete { project, .. } => (project, ProjectChange::Delete),
        };
        let project = operator.find_project(project).await?;
        let subscribed = operator.has_subscription(project.project_id).await?;
        operator
            .change_project(project.project_id, change, None)
            .await?;
        if matches!(change, ProjectChange::Delete) {
            let mut text = format!("Deleted the project {:?}.", project.name);
            if subscribed {
                text.push_str(
                    " A running node with the Stripe settings will now end its subscription.",
                );
            }
            return Report::new(&project, text);
        }
        let project = operator
            .find_project(&project.project_id.to_string())
            .await?;
        let mut text = table(std::slice::from_ref(&project));
        if subscribed && project.suspended {
            text += &format!("\n{}", subscription_goes_on(&project.name));
        }
        let mut report = Report::new(&project, text)?;
        report.json["subscribed"] = subscribed.into();
        Ok(report)
    }
}

async fn create(operator: &Operator, name: &str, plan: &str) -> Result<Report, Failure> {
    let made = operator
        .create_project(&Label::parse("the name", name)?, plan)
        .await?;
    let text = format!(
        "Project: {}\nAdmin key, shown this once: {}",
        made.project_id, made.api_key
    );
    Report::new(&made, text)
}

async fn rename(operator: &Operator, project: &str, name: &str) -> Result<Report, Failure> {
    let name = Label::parse("the name", name)?;
    let mut project = operator.find_project(project).await?;
    operator.rename_project(project.project_id, &name).await?;
    name.as_str().clone_into(&mut project.name);
    Report::new(&project, table(std::slice::from_ref(&project)))
}

async fn set_owner(operator: &Operator, project: &str, email: &str) -> Result<Report, Failure> {
    let email = Email::parse(email)?;
    let project = operator.find_project(project).await?;
    let subscribed = operator.has_subscription(project.project_id).await?;
    operator.set_owner(project.project_id, &email).await?;
    let mut text = format!(
        "The project {:?} now belongs to {}.",
        project.name,
        email.as_str()
    );
    if subscribed {
        text.push_str(" A subscription of an earlier owner ends with its period.");
    }
    Report::new(&project, text)
}

async fn list(operator: &Operator) -> Result<Report, Failure> {
    let mut projects: Vec<Project> = Vec::new();
    loop {
        let page = operator
            .projects_after(projects.last().map_or(Uuid::nil(), |last| last.project_id))
            .await?;
        if page.is_empty() {
            return Report::new(&projects, table(&projects));
        }
        projects.extend(page);
    }
}

fn table(projects: &[Project]) -> String {
    let table = Table::of(projects)
        .column("ID", |project| project.project_id)
        .column("PLAN", |project| &project.plan)
        .column("STATE", |project| match project.suspended {
            true => "suspended",
            false => "active",
        })
        .column("UNITS", |project| project.units_used)
        .optional("OWNER", |project| project.owner.as_ref())
        .column("NAME", |project| &project.name);
    let note = projects.is_empty().then_some("There are no projects.");
    Text::default().table(table).note(note).to_string()
}

#[derive(clap::Args)]
pub struct ForgetCustomer {
    /// The id that the log names, such as cus_123
    customer: String,
}

impl ForgetCustomer {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let customer = self.customer.trim();
        if !operator.forget_customer(customer).await? {
            return Err(format!("no project has the Stripe customer {customer:?}").into());
        }
        let text = format!(
            "Forgot {customer}. Nothing has changed at Stripe, and its project keeps its plan until you run set-plan."
        );
        Report::new(&json!({"customer": customer}), text)
    }
}
