//! `admin account`.

use super::Report;
use crate::cli::Failure;
use crate::cli::text::{Table, Text, moment};
use crate::hosting::Operator;
use crate::hosting::email::Email;
use crate::hosting::operator::{AccountRow, Reason};

#[derive(clap::Subcommand)]
pub enum AccountCommand {
    /// List the accounts, with the number of their projects and those projects' units this month.
    List,
    /// Shut an account out of the console, and suspend the projects that it owns.
    Suspend {
        email: String,
        /// The reason, which is mailed to the account
        #[arg(long, value_parser = Reason::parse)]
        reason: Reason,
    },
    /// Undo an account's suspension. A project that was suspended separately stays suspended.
    Resume { email: String },
    /// Delete an account with the projects that it owns, and end their subscriptions.
    Delete {
        email: String,
        /// Confirm: this cannot be undone
        #[arg(long, required = true)]
        yes: bool,
    },
}

impl AccountCommand {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let (email, reason) = match &self {
            Self::List => {
                let accounts = operator.accounts().await?;
                let note = accounts.is_empty().then_some("There are no accounts.");
                return Report::new(&accounts, table(&accounts).note(note).to_string());
            }
            Self::Delete { email, .. } => return delete(operator, &Email::parse(email)?).await,
            Self::Suspend { email, reason } => (Email::parse(email)?, Some(reason)),
            Self::Resume { email } => (Email::parse(email)?, None),
        };
        let account_id = operator.find_account(&email).await?.account_id;
        operator.suspend_account(account_id, reason).await?;
        let account = operator.find_account(&email).await?;
        let charged = account
            .subscribed_projects
            .iter()
            .filter(|_| reason.is_some());
        let text = table(std::slice::from_ref(&account))
            .notes(charged.map(|name| subscription_goes_on(name)));
        Report::new(&account, text.to_string())
    }
}

pub fn subscription_goes_on(project: &str) -> String {
    format!(
        "The subscription of {project:?} goes on, and its owner is still charged. To end it, cancel it in Stripe."
    )
}

async fn delete(operator: &Operator, email: &Email) -> Result<Report, Failure> {
    let account = operator.find_account(email).await?;
    operator.delete_account(account.account_id).await?;
    let mut text = format!(
        "Deleted the account {}, and the projects that it owned ({}).",
        account.email, account.projects
    );
    if !account.subscribed_projects.is_empty() {
        text.push_str(" A running node with the Stripe settings will now end their subscriptions.");
    }
    Report::new(&account, text)
}

fn table(accounts: &[AccountRow]) -> Text {
    let table = Table::of(accounts)
        .column("EMAIL", |account| &account.email)
        .column("SINCE", |account| moment(account.created_at))
        .column("STATE", |account| match account.suspension_reason {
            Some(_) => "suspended",
            None => "active",
        })
        .column("PROJECTS", |account| account.projects)
        .column("UNITS", |account| account.units_used)
        .if_present("REASON", |account| account.suspension_reason.as_ref());
    Text::default().table(table)
}
